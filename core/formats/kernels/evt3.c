/* EVT3, in which most words set a part of the state and the others give events. */
#include "formats/kernels/decoding.h"
#include "formats/kernels/lanes.h"

enum {
    ADDR_Y = 0,
    ADDR_X = 2,
    VECT_BASE_X = 3,
    VECT_12 = 4,
    VECT_8 = 5,
    TIME_LOW = 6,
    TIME_HIGH = 8,
    TRIGGER = 10,
    /* Vectors without a new base move it on for ever, so it is held here, outside every sensor. */
    FAR_BASE = 0x4000,
};

INLINE void take_mask(EvtState *state, unsigned mask, int width, LoomEvents *events)
{
    int64_t t = state->high * 4096 + state->low;
    unsigned x = state->base & 0xFFFF;
    for (mask = state->has_y && state->has_base ? mask : 0; mask; mask &= mask - 1)
        append_event(events, t, x + (unsigned)__builtin_ctz(mask), (unsigned)state->y,
                     state->base >> 16);
    state->base += x < FAR_BASE ? width : 0;
}

INLINE void take_word(EvtState *state, unsigned word, LoomEvents *events)
{
    unsigned type = word >> 12, value = word & 4095;
    if (!state->has_time && type != TIME_HIGH)
        return;
    if (type == ADDR_X) {
        if (state->has_y)
            append_event(events, state->high * 4096 + state->low, value & 2047, (unsigned)state->y,
                         value >> 11);
    } else if (type == ADDR_Y) {
        state->y = (int32_t)(value & 2047);
        state->has_y = true;
    } else if (type == TIME_LOW) {
        state->low = (int32_t)value;
    } else if (type == VECT_12 || type == VECT_8) {
        take_mask(state, type == VECT_12 ? value : value & 255, type == VECT_12 ? 12 : 8, events);
    } else if (type == VECT_BASE_X) {
        state->base = (int32_t)((value & 2047) | value >> 11 << 16);
        state->has_base = true;
    } else if (type == TIME_HIGH) {
        int64_t fall = (state->high & 4095) - value;
        state->low = fall ? 0 : state->low;
        state->high += (fall >= 2048 ? 4096 : 0) - fall;
        state->has_time = true;
    } else {
        state->triggers += type == TRIGGER;
    }
}

#if LANES >= 8

enum {
    RUN_EVENTS = 512,
    MOST_FROM_VECTOR = 13 * LANES,
};

/* Events under one TIME_HIGH, on their way to the columns, and the state in every lane. */
typedef struct {
    Words low, y, base;
    size_t count;
    uint32_t *places; /* x, with the polarity in bit 16 */
    uint32_t *rows;   /* y, with TIME_LOW in the upper half */
} Run;

INLINE void add_to_run(Run *run, Words places, Words rows, LaneBits chosen)
{
    places = compress_lanes(places, chosen);
    rows = compress_lanes(rows, chosen);
    memcpy(run->places + run->count, &places, sizeof places);
    memcpy(run->rows + run->count, &rows, sizeof rows);
    run->count += (size_t)__builtin_popcount(chosen);
}

/* Adds the single events and, in their turn, those of the vector words. */
INLINE void add_with_masks(Run *run, const uint8_t *from, Words words, Words places, Words rows)
{
    Words types = words >> 12;
    Words widths = ((Words)(types == VECT_12) & 12) | ((Words)(types == VECT_8) & 8);
    Words sums = running_sums(widths);
    Words ends = latest_lanes(places - sums, lanes_equal(types, VECT_BASE_X), run->base) + sums;
    run->base = spread_lane(ends, LANES - 1);
    LaneBits singles = lanes_equal(types, ADDR_X);
    Words masks = words & ((((Words){0} + 1) << widths) - 1);
    for (LaneBits left = lanes_equal(masks, 0) ^ ((1U << LANES) - 1); left; left &= left - 1) {
        unsigned lane = (unsigned)__builtin_ctz(left), before = (1U << lane) - 1;
        add_to_run(run, places, rows, singles & before);
        singles &= ~before;
        unsigned word = get_u16(from + (size_t)2 * lane);
        unsigned mask = word & (word >> 12 == VECT_12 ? 4095 : 255);
        Words pixels = spread_lane(ends - widths, lane) + (Words)lane_numbers();
        add_to_run(run, pixels, spread_lane(rows, lane), mask & ((1U << LANES) - 1));
        if (LANES < 12)
            add_to_run(run, pixels + LANES, spread_lane(rows, lane), mask >> LANES);
    }
    add_to_run(run, places, rows, singles);
}

/* Takes a vector of words, unless it changes TIME_HIGH or its masks have no proper base. */
INLINE bool take_vector(EvtState *state, Run *run, const uint8_t *from)
{
    Words words = load_half_words(from);
    Words types = words >> 12;
    uint32_t same_high = TIME_HIGH << 12 | (uint32_t)(state->high & 4095);
    bool masks = lanes_equal(types >> 1, VECT_12 >> 1) | lanes_equal(types, VECT_BASE_X);
    if (lanes_equal(types, TIME_HIGH) != lanes_equal(words, same_high) ||
        (masks & (!state->has_base | ((run->base[0] & 0xFFFF) >= FAR_BASE - MOST_FROM_VECTOR))))
        return false;
    state->triggers += __builtin_popcount(lanes_equal(types, TRIGGER));
    Words low = latest_lanes(words & 4095, lanes_equal(types, TIME_LOW), run->low);
    Words y = latest_lanes(words & 2047, lanes_equal(types, ADDR_Y), run->y);
    run->low = spread_lane(low, LANES - 1);
    run->y = spread_lane(y, LANES - 1);
    Words places = (words & 2047) | (words & 2048) << 5, rows = y | low << 16;
    if (masks)
        add_with_masks(run, from, words, places, rows);
    else
        add_to_run(run, places, rows, lanes_equal(types, ADDR_X));
    return true;
}

/* Takes vectors of words while it can, and returns how many words that was. */
INLINE size_t take_run(EvtState *state, const uint8_t *words, size_t count, LoomEvents *events,
                       size_t room)
{
    uint32_t places[RUN_EVENTS + MOST_FROM_VECTOR], rows[RUN_EVENTS + MOST_FROM_VECTOR];
    Words zero = {0};
    Run run = {zero + (uint32_t)state->low,
               zero + (uint32_t)state->y,
               zero + (uint32_t)state->base,
               0,
               places,
               rows};
    size_t most = room - events->count - MOST_FROM_VECTOR, used = 0;
    most = most < RUN_EVENTS ? most : RUN_EVENTS;
    while (used + LANES <= count && run.count <= most && take_vector(state, &run, words + 2 * used))
        used += LANES;
    for (size_t i = 0, at = events->count; i < run.count; i += LANES, at += LANES) {
        store_times(events->t + at, state->high * 4096, load_words(rows + i) >> 16);
        store_half_words(events->x + at, load_words(places + i) & 0xFFFF);
        store_half_words(events->y + at, load_words(rows + i) & 0xFFFF);
        store_bytes(events->p + at, load_words(places + i) >> 16);
    }
    events->count += run.count;
    state->low = (int32_t)run.low[0];
    state->y = (int32_t)run.y[0];
    state->base = (int32_t)run.base[0];
    return used;
}

#endif

size_t KERNELS(decode_evt3)(EvtState *state, const uint8_t *words, size_t count, LoomEvents *events,
                            size_t room)
{
    EvtState now = *state;
    LoomEvents out = *events;
    size_t i = 0;
    while (i < count && out.count + DECODING_MIN_ROOM <= room) {
#if LANES >= 8
        size_t used = now.has_y ? take_run(&now, words + 2 * i, count - i, &out, room) : 0;
        i += used;
        if (used)
            continue;
#endif
        for (size_t end = i + 16 < count ? i + 16 : count; i < end; i++)
            take_word(&now, get_u16(words + 2 * i), &out);
    }
    *state = now;
    *events = out;
    return i;
}
