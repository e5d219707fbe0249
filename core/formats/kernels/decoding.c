/* Records of a fixed size, and the table of all the decoding kernels. */
#include "formats/kernels/decoding.h"

#include "base/numbers.h"
#include "formats/kernels/lanes.h"

/* Records are split in groups, between which those far ahead are fetched. */
#define GROUP ((size_t)64)

static Bounds bounds(const LoomEvents *events)
{
    int64_t t_min = INT64_MAX, t_max = INT64_MIN;
    uint16_t x_max = 0, y_max = 0;
    /* Both halves at once, so that no comparison waits for the last. */
    size_t second = events->count / 2, half = events->count - second;
    for (size_t i = 0; i < half; i++) {
        t_min = MIN(t_min, MIN(events->t[i], events->t[second + i]));
        t_max = MAX(t_max, MAX(events->t[i], events->t[second + i]));
    }
    for (size_t i = 0; i < events->count; i++) {
        x_max = MAX(x_max, events->x[i]);
        y_max = MAX(y_max, events->y[i]);
    }
    return (Bounds){t_min, t_max, x_max, y_max};
}

static void delay(int64_t *t, size_t count, int64_t by)
{
    for (size_t i = 0; i < count; i++)
        t[i] = (int64_t)((uint64_t)t[i] + (uint64_t)by);
}

/* Returns the bits in which any counter differs from `counter`. */
INLINE uint32_t split_dat(DatLayout layout, int64_t wraps, uint32_t counter,
                          const uint8_t *restrict records, size_t count, int64_t *restrict t,
                          uint16_t *restrict x, uint16_t *restrict y, uint8_t *restrict p)
{
    uint32_t changes = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t time = get_u32(records + 8 * i), address = get_u32(records + 8 * i + 4);
        changes |= time ^ counter;
        t[i] = wraps + time;
        x[i] = (uint16_t)(address & ((1U << layout.x_bits) - 1));
        y[i] = (uint16_t)(address >> layout.x_bits & ((1U << layout.y_bits) - 1));
        p[i] = address >> (layout.x_bits + layout.y_bits) & 1;
    }
    return changes;
}

static void dat(DatLayout layout, int64_t *t, const uint8_t *records, size_t count,
                LoomEvents *events)
{
    size_t at = events->count;
    uint32_t changes = 0;
    for (size_t i = 0; i < count; i += GROUP) {
        fetch_ahead(records + 8 * i, 8 * GROUP);
        changes |= split_dat(layout, *t - (uint32_t)*t, (uint32_t)*t, records + 8 * i,
                             MIN(count - i, GROUP), events->t + at + i, events->x + at + i,
                             events->y + at + i, events->p + at + i);
    }
    /* A wrap changes the top bit. */
    for (size_t i = 0; changes >> 31 && i < count; i++)
        *t = events->t[at + i] = unwrap(*t, get_u32(records + 8 * i), 32);
    events->count += count;
    *t = count ? events->t[at + count - 1] : *t;
}

INLINE unsigned split_records(const uint8_t *records, size_t stride, size_t count,
                              const LoomEvents out)
{
    unsigned seen = 0;
    size_t i = 0;
#if LANES >= 8
    Words seen_in_lanes = {0};
    /* A vector reads 16 bytes of each record. */
    for (; stride * (i + LANES - 1) + 16 <= stride * count; i += LANES) {
        const uint8_t *from = records + stride * i;
        fetch_ahead(from, stride * LANES);
        Words first = split_halves(from, stride, out.t + i);
        Words second = split_halves(from + stride * LANES / 2, stride, out.t + i + LANES / 2);
        Words places = alternate_lanes(first, second, 0),
              on = alternate_lanes(first, second, 1) & 255;
        store_half_words(out.x + i, places & 0xFFFF);
        store_half_words(out.y + i, places >> 16);
        store_bytes(out.p + i, (Words)(on != 0) & 1);
        seen_in_lanes |= on;
    }
    for (int lane = 0; lane < LANES; lane++)
        seen |= seen_in_lanes[lane];
#endif
    for (; i < count; i++) {
        const uint8_t *record = records + stride * i;
        out.t[i] = (int64_t)get_u64(record);
        out.x[i] = get_u16(record + 8);
        out.y[i] = get_u16(record + 10);
        out.p[i] = record[12] != 0;
        seen |= record[12];
    }
    return seen;
}

static unsigned plain_records(const uint8_t *records, bool padded, size_t count, LoomEvents *events)
{
    size_t at = events->count;
    LoomEvents out = {count, events->t + at, events->x + at, events->y + at, events->p + at};
    events->count += count;
    return padded ? split_records(records, 16, count, out) : split_records(records, 13, count, out);
}

/* Vectors make padded records, and each is then stored over the padding of the last. */
static void make_records(const LoomEvents *events, uint8_t *restrict records)
{
    const LoomEvents in = *events;
    for (size_t first = 0; first < in.count; first += GROUP) {
        size_t count = MIN(in.count - first, GROUP);
        uint64_t padded[GROUP][2];
        for (size_t i = 0, at = first; i < count; i++, at++) {
            padded[i][0] = (uint64_t)in.t[at];
            padded[i][1] = (uint64_t)in.p[at] << 32 | ((uint32_t)in.y[at] << 16 | in.x[at]);
        }
        UNROLLED_BY(8)
        for (size_t i = 0; i < count; i++)
            memcpy(records + 13 * (first + i), padded[i], sizeof *padded);
    }
}

const DecodingKernels KERNELS(decoding) = {
    .bounds = bounds,
    .delay = delay,
    .evt2 = KERNELS(decode_evt2),
    .evt21 = KERNELS(decode_evt21),
    .evt3 = KERNELS(decode_evt3),
    .evt4 = KERNELS(decode_evt4),
    .skim_evt3 = KERNELS(skim_evt3),
    .dat = dat,
    .plain_records = plain_records,
    .make_records = make_records,
    .columns = KERNELS(decode_columns),
};
