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
        state->has_y = value >> 11 == state->slave;
        state->other_rows |= !state->has_y;
    } else if (type == TIME_LOW) {
        state->high += state->low_carries && (int32_t)value < state->low;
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
    } else if (type == TRIGGER) {
        hear_trigger(state, state->high * 4096 + state->low, value >> 8, value);
    }
}

#if LANES >= 8

enum {
    RUN_WORDS = 768,
    MOST_FROM_VECTOR = 13 * LANES,
    FURTHER_SHIFT = 17,
};

typedef struct {
    size_t count;
    uint32_t *items;
} List;

/*
 * Words under one TIME_HIGH, on their way to the columns. Each that gives events is a group: its
 * first event, and a mask of any further ones. Masks are few and unpredictable, so they are set
 * aside and worked out together, and no branch need look at each word.
 */
typedef struct {
    Words low, y;   /* the state, in every lane */
    List places;    /* of each group: x, the polarity in bit 16, and above it the further pixels */
    uint32_t *rows; /* of each group: y, with TIME_LOW in the upper half */
    List aside;     /* bases and masks */
    List mask_groups; /* the groups that are masks; later, those that have further pixels */
} Run;

INLINE void add_lanes(List *list, Words values, LaneBits chosen)
{
    store_words(list->items + list->count, compress_lanes(values, chosen));
    list->count += (size_t)__builtin_popcount(chosen);
}

INLINE Words address_of(Words words)
{
    return (words & 2047) | (words & 2048) << 5;
}

/* Takes a vector of words, unless it changes TIME_HIGH or the camera, or has unexpected masks. */
INLINE bool take_vector(EvtState *state, Run *run, bool with_masks, const uint8_t *from)
{
    fetch_ahead(from, 1);
    Words words = load_half_words(from);
    Words types = words >> 12;
    uint32_t same_high = TIME_HIGH << 12 | (uint32_t)(state->high & 4095);
    LaneBits wide = lanes_equal(types, VECT_12), narrow = lanes_equal(types, VECT_8);
    LaneBits aside = wide | narrow | lanes_equal(types, VECT_BASE_X);
    if (lanes_equal(types, TIME_HIGH) != lanes_equal(words, same_high) || (aside && !with_masks) ||
        lanes_equal(words >> 11, !state->slave))
        return false;
    LaneBits triggers = lanes_equal(types, TRIGGER);
    if (triggers && state->heard)
        return false;
    state->triggers += __builtin_popcount(triggers);
    Words low = latest_lanes(words, lanes_equal(types, TIME_LOW), run->low);
    Words y = latest_lanes(words, lanes_equal(types, ADDR_Y), run->y);
    run->low = spread_lane(low, LANES - 1);
    run->y = spread_lane(y, LANES - 1);
    LaneBits groups = lanes_equal(types, ADDR_X);
    if (with_masks) {
        LaneBits masks =
            (wide & ~lanes_equal(words << 20, 0)) | (narrow & ~lanes_equal(words << 24, 0));
        groups |= masks;
        add_lanes(&run->aside, words, aside);
        add_lanes(&run->mask_groups, (Words)lane_numbers() + (uint32_t)run->places.count,
                  _pext_u32(masks, groups));
    }
    store_words(run->rows + run->places.count, compress_lanes(y | low << 16, groups));
    add_lanes(&run->places, address_of(words), groups);
    return true;
}

/* Puts the masks' places among the others, and returns the base that follows them. */
INLINE int32_t place_masks(Run *run, int32_t first_base)
{
    Words base = (Words){0} + (uint32_t)first_base;
    uint32_t places[RUN_WORDS + LANES];
    List found = {0, places};
    store_words(run->aside.items + run->aside.count, (Words){0});
    for (size_t i = 0; i < run->aside.count; i += LANES) {
        Words words = load_words(run->aside.items + i), types = words >> 12;
        Words widths = ((Words)(types == VECT_12) & 12) | ((Words)(types == VECT_8) & 8);
        Words sums = running_sums(widths);
        Words ends =
            latest_lanes(address_of(words) - sums, lanes_equal(types, VECT_BASE_X), base) + sums;
        base = spread_lane(ends, LANES - 1);
        Words masks = words & ((((Words){0} + 1) << widths) - 1);
        Words first = highest_bits(masks & -masks) & 15;
        add_lanes(&found, ends - widths + first + (masks >> first >> 1 << FURTHER_SHIFT),
                  lanes_equal(masks, 0) ^ ALL_LANES);
    }
    List *groups = &run->mask_groups;
    groups->count = 0;
    for (size_t i = 0; i < found.count; i++) {
        run->places.items[groups->items[i]] = places[i];
        groups->items[groups->count] = groups->items[i];
        groups->count += places[i] >> FURTHER_SHIFT != 0;
    }
    return (int32_t)base[0];
}

INLINE void store_events(const LoomEvents *events, size_t at, int64_t base, Words places,
                         Words rows)
{
    store_times(events->t + at, base, rows >> 16 & 4095);
    store_half_words(events->x + at, places & 0xFFFF);
    store_half_words(events->y + at, rows & 2047);
    store_bytes(events->p + at, places >> 16 & 1);
}

INLINE void give_groups(const Run *run, size_t first, size_t end, int64_t base, LoomEvents *events)
{
    for (size_t at = first; at < end; at += LANES)
        store_events(events, events->count + at - first, base, load_words(run->places.items + at),
                     load_words(run->rows + at));
    events->count += end - first;
}

INLINE void give_run(const Run *run, int64_t base, LoomEvents *events)
{
    size_t first = 0;
    for (size_t i = 0; i < run->mask_groups.count; i++) {
        size_t group = run->mask_groups.items[i];
        give_groups(run, first, group + 1, base, events);
        first = group + 1;
        uint32_t place = run->places.items[group];
        for (unsigned lane = 0; lane < 11; lane += LANES) {
            LaneBits further = place >> (FURTHER_SHIFT + lane) & ALL_LANES;
            Words places = compress_lanes((Words)lane_numbers() + place + 1 + lane, further);
            store_events(events, events->count, base, places, (Words){0} + run->rows[group]);
            events->count += (size_t)__builtin_popcount(further);
        }
    }
    give_groups(run, first, run->places.count, base, events);
}

/* Takes vectors of words while it can, and returns how many words that was. */
INLINE size_t take_run(EvtState *state, bool with_masks, const uint8_t *words, size_t count,
                       LoomEvents *events, size_t room)
{
    uint32_t lists[4][RUN_WORDS + LANES];
    Run run = {.low = (Words){0} + (uint32_t)state->low,
               .y = (Words){0} + (uint32_t)state->y,
               .places.items = lists[0],
               .rows = lists[1],
               .aside.items = lists[2],
               .mask_groups.items = lists[3]};
    size_t most = room - events->count - MOST_FROM_VECTOR, used = 0;
    while (used + LANES <= MIN(count, RUN_WORDS) &&
           run.places.count + 11 * run.mask_groups.count <= most &&
           take_vector(state, &run, with_masks, words + 2 * used))
        used += LANES;
    if (with_masks)
        state->base = place_masks(&run, state->base);
    give_run(&run, state->high * 4096, events);
    state->low = (int32_t)(run.low[0] & 4095);
    state->y = (int32_t)(run.y[0] & 2047);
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
        bool with_masks = now.has_base && (now.base & 0xFFFF) < FAR_BASE - 12 * RUN_WORDS;
        size_t used = !now.has_y || now.low_carries ? 0
                      : with_masks ? take_run(&now, true, words + 2 * i, count - i, &out, room)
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

/* Passes over whole blocks that keep TIME_HIGH as it is, and notes if they have bases or masks. */
INLINE size_t pass_blocks(const uint8_t *words, size_t at, size_t count, size_t block,
                          uint16_t same_high, bool *vectors)
{
    for (; at + block <= count; at += block) {
        uint16_t seen = 0;
        for (size_t i = 0; i < block; i++) {
            uint16_t word = get_u16(words + 2 * (at + i)), type = word >> 12;
            seen |= (uint16_t)(((type == TIME_HIGH) & (word != same_high)) << 1 |
                               ((uint16_t)(type - VECT_BASE_X) <= VECT_8 - VECT_BASE_X));
        }
        if (seen > 1)
            break;
        *vectors |= seen;
    }
    return at;
}

size_t KERNELS(skim_evt3)(EvtState *state, const uint8_t *words, size_t count, int64_t t,
                          int64_t *latest)
{
    int64_t times[12];
    uint16_t xs[12], ys[12];
    uint8_t polarities[12];
    size_t at = 0;
    while (at < count && state->high * 4096 + 4095 < t) {
        *latest = MAX(*latest, state->high * 4096 + 4095);
        uint16_t same_high = state->has_time ? TIME_HIGH << 12 | (state->high & 4095) : 0;
        bool vectors = false;
        size_t end = pass_blocks(words, at, count, 512, same_high, &vectors);
        end = pass_blocks(words, end, count, 32, same_high, &vectors);
        end = pass_blocks(words, end, count, 1, same_high, &vectors);
        /* Of these words, only those from the last row, TIME_LOW and base on leave a trace. */
        size_t first = end;
        for (unsigned missing = 1U << ADDR_Y | 1U << TIME_LOW | (unsigned)vectors << VECT_BASE_X;
             missing && first > at;)
            missing &= ~(1U << (get_u16(words + 2 * --first) >> 12));
        for (at = MIN(end + 1, count); first < at; first++)
            take_word(state, get_u16(words + 2 * first),
                      &(LoomEvents){0, times, xs, ys, polarities});
    }
    return at;
}
