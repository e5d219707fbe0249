/* Tables of any types: each column is widened to 64 bits, then checked and narrowed. */
#include <math.h>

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

/* Turns doubles into integers, and fails unless they are all whole and below 2^51. */
static bool make_whole(int64_t *values, size_t count)
{
    int64_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        double number = as_double(values[i]), shifted = number + ROUNDER;
        wrong |= (shifted - ROUNDER != number) | !(fabs(number) < 0x1p51);
        values[i] = (int64_t)((uint64_t)as_bits(shifted) - (uint64_t)as_bits(ROUNDER));
    }
    return !wrong;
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

static void scale_times(int exponent, size_t count, int64_t *t)
{
    int64_t factor = exponent == 6 ? 1000000 : 1000, most = HUGE_TIME / factor;
    for (size_t i = 0; exponent > 0 && i < count; i++)
        t[i] = MAX(-most, MIN(t[i], most)) * factor;
    for (size_t i = 0; exponent < 0 && i < count; i++)
        t[i] = t[i] / 1000 + t[i] % 1000 / 500;
}

static bool take_times(Column column, int exponent, bool whole, size_t first, size_t count,
                       int64_t *t)
{
    if (column.type.kind != 'f') {
        widen(column, first, count, t);
        scale_times(exponent, count, t);
        return true;
    }
    int64_t values[BLOCK];
    widen(column, first, count, values);
    static const double scales[] = {1e-3, 1, 1e3, 1e6};
    return round_times(values, scales[exponent / 3 + 1], whole, count, t);
}

static bool take_coordinates(Column column, size_t first, size_t count, uint16_t *restrict to)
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
    if (column.type.kind == 'f' && !make_whole(values, count))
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
    if (column.type.kind == 'f' && !make_whole(values, count))
        return false;
    int64_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        wrong |= (uint64_t)values[i] + 1 > 2;
        to[i] = values[i] == 1;
    }
    return !wrong;
}

bool KERNELS(decode_columns)(const Column columns[COLUMN_ROLES], int exponent, bool whole_times,
                             size_t count, LoomEvents *events)
{
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t rows = MIN(count - first, BLOCK), at = events->count + first;
        if (!take_times(columns[COLUMN_T], exponent, whole_times, first, rows, events->t + at) ||
            !take_coordinates(columns[COLUMN_X], first, rows, events->x + at) ||
            !take_coordinates(columns[COLUMN_Y], first, rows, events->y + at) ||
            !take_polarities(columns[COLUMN_P], first, rows, events->p + at))
            return false;
    }
    events->count += count;
    return true;
}
