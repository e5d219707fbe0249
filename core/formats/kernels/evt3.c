/* EVT3, in which most words set a part of the state and the others give events. */
#include "base/numbers.h"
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
    RUN_GROUPS = 1024,
    MOST_FROM_VECTOR = 13 * LANES,
    FURTHER_SHIFT = 17,
};

/*
 * Words under one TIME_HIGH, on their way to the columns. Each that gives events is a group: its
 * first event, and a mask of any further ones. Few have those, so that no branch need look at each.
 */
typedef struct {
    Words low, y, base; /* the state, in every lane */
    size_t count, several_count;
    uint32_t *places;  /* x, the polarity in bit 16, and above it the further pixels */
    uint32_t *rows;    /* y, with TIME_LOW in the upper half */
    uint32_t *several; /* the groups that have further pixels */
} Run;

/* Gives the places of the events that masks begin with, and sets `masks`, zero in other lanes. */
INLINE Words place_masks(Run *run, Words words, Words addresses, Words *masks)
{
    Words types = words >> 12;
    Words widths = ((Words)(types == VECT_12) & 12) | ((Words)(types == VECT_8) & 8);
    Words sums = running_sums(widths);
    Words ends = latest_lanes(addresses - sums, lanes_equal(types, VECT_BASE_X), run->base) + sums;
    run->base = spread_lane(ends, LANES - 1);
    *masks = words & ((((Words){0} + 1) << widths) - 1);
    Words first = highest_bits(*masks & -*masks) & 15;
    return ends - widths + first + (*masks >> first >> 1 << FURTHER_SHIFT);
}

/* Takes a vector of words, unless it changes TIME_HIGH or its masks have no proper base. */
INLINE bool take_vector(EvtState *state, Run *run, bool with_masks, const uint8_t *from)
{
    Words words = load_half_words(from);
    Words types = words >> 12;
    uint32_t same_high = TIME_HIGH << 12 | (uint32_t)(state->high & 4095);
    if (lanes_equal(types, TIME_HIGH) != lanes_equal(words, same_high) ||
        (with_masks ? (run->base[0] & 0xFFFF) >= FAR_BASE - MOST_FROM_VECTOR
                    : lanes_equal(types >> 1, VECT_12 >> 1) | lanes_equal(types, VECT_BASE_X)))
        return false;
    state->triggers += __builtin_popcount(lanes_equal(types, TRIGGER));
    Words low = latest_lanes(words & 4095, lanes_equal(types, TIME_LOW), run->low);
    Words y = latest_lanes(words & 2047, lanes_equal(types, ADDR_Y), run->y);
    run->low = spread_lane(low, LANES - 1);
    run->y = spread_lane(y, LANES - 1);
    Words places = (words & 2047) | (words & 2048) << 5, masks = {0};
    if (with_masks) {
        Words mask_places = place_masks(run, words, places, &masks);
        places = (Words)choose(masks == 0, (Floats)places, (Floats)mask_places);
    }
    LaneBits chosen = lanes_equal(types, ADDR_X) | (lanes_equal(masks, 0) ^ ALL_LANES);
    store_words(run->places + run->count, compress_lanes(places, chosen));
    store_words(run->rows + run->count, compress_lanes(y | low << 16, chosen));
    if (with_masks) {
        LaneBits several = _pext_u32(~lanes_equal(places >> FURTHER_SHIFT, 0), chosen);
        store_words(run->several + run->several_count,
                    compress_lanes((Words)lane_numbers() + (uint32_t)run->count, several));
        run->several_count += (size_t)__builtin_popcount(several);
    }
    run->count += (size_t)__builtin_popcount(chosen);
    return true;
}

INLINE void store_events(const LoomEvents *events, size_t at, int64_t base, Words places,
                         Words rows)
{
    store_times(events->t + at, base, rows >> 16);
    store_half_words(events->x + at, places & 0xFFFF);
    store_half_words(events->y + at, rows & 0xFFFF);
    store_bytes(events->p + at, places >> 16 & 1);
}

INLINE void give_run(const Run *run, int64_t base, LoomEvents *events)
{
    for (size_t i = 0, first = 0; i <= run->several_count; i++) {
        size_t end = i < run->several_count ? run->several[i] + 1 : run->count;
        for (size_t at = first; at < end; at += LANES)
            store_events(events, events->count + at - first, base, load_words(run->places + at),
                         load_words(run->rows + at));
        events->count += end - first;
        first = end;
        for (unsigned lane = 0; i < run->several_count && lane < 11; lane += LANES) {
            LaneBits further = run->places[end - 1] >> (FURTHER_SHIFT + lane) & ALL_LANES;
            Words places = (Words)lane_numbers() + run->places[end - 1] + 1 + lane;
            store_events(events, events->count, base, compress_lanes(places, further),
                         (Words){0} + run->rows[end - 1]);
            events->count += (size_t)__builtin_popcount(further);
        }
    }
}

/* Takes vectors of words while it can, and returns how many words that was. */
INLINE size_t take_run(EvtState *state, bool with_masks, const uint8_t *words, size_t count,
                       LoomEvents *events, size_t room)
{
    uint32_t places[RUN_GROUPS + 2 * LANES], rows[RUN_GROUPS + 2 * LANES], several[RUN_GROUPS];
    Run run = {.places = places, .rows = rows, .several = several};
    run.low += (uint32_t)state->low;
    run.y += (uint32_t)state->y;
    run.base += (uint32_t)state->base;
    size_t most = MIN(room - events->count - MOST_FROM_VECTOR, RUN_GROUPS), used = 0;
    while (used + LANES <= count && run.count + 11 * run.several_count <= most &&
           take_vector(state, &run, with_masks, words + 2 * used))
        used += LANES;
    give_run(&run, state->high * 4096, events);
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
        /* Some cameras never send masks, and are spared the work. */
        size_t used = !now.has_y     ? 0
                      : now.has_base ? take_run(&now, true, words + 2 * i, count - i, &out, room)
                                     : take_run(&now, false, words + 2 * i, count - i, &out, room);
        i += used;
        if (used)
            continue;
#endif
        for (size_t end = MIN(i + 16, count); i < end; i++)
            take_word(&now, get_u16(words + 2 * i), &out);
    }
    *state = now;
    *events = out;
    return i;
}
