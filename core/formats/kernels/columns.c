/* Tables of any types: each column is widened to 64 bits, then checked and narrowed. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/kernels/decoding.h"
#include "formats/kernels/lanes.h"

enum {
    BLOCK = 512
};

/* Beyond every valid time, yet safe to scale and to shift. */
#define HUGE_TIME (INT64_C(1) << 61)

/* Adding this to a double below 2^51 leaves the nearest integer in its low bits. */
#define ROUNDER 0x1.8p52

INLINE void widen_as(const uint8_t *restrict from, size_t stride, NumberType type, size_t count,
                     int64_t *restrict to)
{
    for (; stride == type.bytes && count >= 16; count -= 16, from += 16 * stride, to += 16) {
        fetch_ahead(from, 16 * stride);
        for (size_t i = 0; i < 16; i++)
            to[i] = stored_integer(from + i * type.bytes, type);
    }
    UNROLLED_BY(4)
    for (size_t i = 0; i < count; i++)
        to[i] = stored_integer(from + i * stride, type);
}

/* Floats become the bits of doubles. */
static void widen(Column column, size_t first, size_t count, int64_t *restrict to)
{
    const uint8_t *from = column.first + first * column.stride;
    NumberType type = column.type;
    if (type.kind == 'f' && type.bytes == 4) {
        for (size_t i = 0; i < count; i++) {
            double number = stored_number(from + i * column.stride, type);
            memcpy(&to[i], &number, sizeof number);
        }
    } else if (type.big_endian) {
        widen_as(from, column.stride, type, count, to);
    } else if (type.bytes == 8) {
        widen_as(from, column.stride, (NumberType){'i', 8, false}, count, to);
    } else if (type.bytes == 4 && type.kind == 'u') {
        widen_as(from, column.stride, (NumberType){'u', 4, false}, count, to);
    } else if (type.bytes == 4) {
        widen_as(from, column.stride, (NumberType){'i', 4, false}, count, to);
    } else if (type.bytes == 2 && type.kind == 'u') {
        widen_as(from, column.stride, (NumberType){'u', 2, false}, count, to);
    } else if (type.bytes == 2) {
        widen_as(from, column.stride, (NumberType){'i', 2, false}, count, to);
    } else if (type.kind == 'u') {
        widen_as(from, column.stride, (NumberType){'u', 1, false}, count, to);
    } else {
        widen_as(from, column.stride, (NumberType){'i', 1, false}, count, to);
    }
}

INLINE double as_double(int64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

INLINE int64_t as_bits(double number)
{
    return (int64_t)get_u64(&number);
}

/* Rounds doubles to integers, and fails unless they are all below 2^51. */
static bool make_whole(int64_t *values, size_t count, bool *rounded)
{
    int64_t large = 0, fractions = 0;
    for (size_t i = 0; i < count; i++) {
        double number = as_double(values[i]), shifted = number + ROUNDER;
        large |= !(fabs(number) < 0x1p51);
        fractions |= shifted - ROUNDER != number;
        values[i] = (int64_t)((uint64_t)as_bits(shifted) - (uint64_t)as_bits(ROUNDER));
    }
    *rounded |= fractions;
    return !large;
}

static bool round_times(const int64_t *restrict values, double scale, bool whole, size_t count,
                        int64_t *restrict t)
{
    int64_t large = 0, fractions = 0;
    for (size_t i = 0; i < count; i++) {
        double number = as_double(values[i]) * scale, shifted = number + ROUNDER;
        large |= !(fabs(number) < 0x1p51);
        fractions |= shifted - ROUNDER != number;
        t[i] = (int64_t)((uint64_t)as_bits(shifted) - (uint64_t)as_bits(ROUNDER));
    }
    if (!large)
        return !(whole && fractions);
    for (size_t i = 0; i < count; i++) {
        double number = as_double(values[i]) * scale;
        if (!(fabs(number) < (double)HUGE_TIME) || (whole && number != nearbyint(number)))
            return false;
        t[i] = llrint(number);
    }
    return true;
}

/* Halves are rounded away from zero. */
static void scale_times(TimeTick tick, size_t count, int64_t *t)
{
    int64_t factor = tick.factor, divisor = 1;
    for (int i = 0; i < abs(tick.exponent); i++)
        *(tick.exponent > 0 ? &factor : &divisor) *= 10;
    int64_t most = HUGE_TIME / factor;
    if (divisor == 1) {
        for (size_t i = 0; factor > 1 && i < count; i++)
            t[i] = MAX(-most, MIN(t[i], most)) * factor;
    } else if (factor == 1 && divisor == 1000) {
        for (size_t i = 0; i < count; i++)
            t[i] = t[i] / 1000 + t[i] % 1000 / 500;
    } else {
        for (size_t i = 0; i < count; i++) {
            __int128 exact =
                ((__int128)t[i] * factor + (t[i] < 0 ? -divisor : divisor) / 2) / divisor;
            t[i] = (int64_t)MAX(-HUGE_TIME, MIN(exact, HUGE_TIME));
        }
    }
}

static bool take_times(Column column, TimeTick tick, bool whole, size_t first, size_t count,
                       int64_t *t)
{
    if (column.type.kind != 'f') {
        widen(column, first, count, t);
        scale_times(tick, count, t);
        return true;
    }
    int64_t values[BLOCK];
    widen(column, first, count, values);
    return round_times(values, (double)tick.factor * pow(10, tick.exponent), whole, count, t);
}

static bool take_coordinates(Column column, size_t first, size_t count, uint16_t *restrict to,
                             bool *rounded)
{
    if (column.type.bytes == 2 && !column.type.big_endian) {
        const uint8_t *from = column.first + first * column.stride;
        for (; column.stride == sizeof *to && count >= 32; count -= 32, from += 64, to += 32) {
            fetch_ahead(from, 64);
            memcpy(to, from, 64);
        }
        for (size_t i = 0; i < count; i++)
            to[i] = get_u16(from + i * column.stride);
        return true;
    }
    int64_t values[BLOCK];
    widen(column, first, count, values);
    if (column.type.kind == 'f' && !make_whole(values, count, rounded))
        return false;
    for (size_t i = 0; i < count; i++)
        to[i] = (uint16_t)MIN((uint64_t)values[i], UINT16_MAX);
    return true;
}

static bool take_polarities(Column column, size_t first, size_t count, uint8_t *restrict to)
{
    if (column.stride == 1) {
        const uint8_t *from = column.first + first;
        uint8_t minus_one = column.type.kind == 'i' ? UINT8_MAX : 0, others = 0;
        fetch_ahead(from, count);
        for (size_t i = 0; i < count; i++) {
            others |= (from[i] > 1) & (from[i] != minus_one);
            to[i] = from[i] == 1;
        }
        return !others;
    }
    int64_t values[BLOCK];
    widen(column, first, count, values);
    bool rounded = false;
    if (column.type.kind == 'f' && (!make_whole(values, count, &rounded) || rounded))
        return false;
    int64_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        wrong |= (uint64_t)values[i] + 1 > 2;
        to[i] = values[i] == 1;
    }
    return !wrong;
}

bool KERNELS(decode_columns)(const Column columns[COLUMN_ROLES], TimeTick tick, bool whole_times,
                             size_t count, LoomEvents *events, bool *rounded)
{
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t rows = MIN(count - first, BLOCK), at = events->count + first;
        if (!take_times(columns[COLUMN_T], tick, whole_times, first, rows, events->t + at) ||
            !take_coordinates(columns[COLUMN_X], first, rows, events->x + at, rounded) ||
            !take_coordinates(columns[COLUMN_Y], first, rows, events->y + at, rounded) ||
            !take_polarities(columns[COLUMN_P], first, rows, events->p + at))
            return false;
    }
    events->count += count;
    return true;
}
