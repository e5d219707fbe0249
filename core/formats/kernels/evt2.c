/* EVT2; EVT2.1, whose words are EVT2's with a mask of 32 pixels; and EVT4, which has both. */
#include "base/numbers.h"
#include "formats/kernels/decoding.h"
#include "formats/kernels/lanes.h"

enum {
    TYPE_ON = 1,
    TYPE_TIME_HIGH = 8,
    TYPE_TRIGGER = 10,
    HIGH_BITS = 28,
    HIGH_MASK = (1 << HIGH_BITS) - 1,
};

/* Takes a word; an event stands for the pixels from its x on that `mask` has. */
INLINE void take_word(EvtState *state, uint32_t word, uint32_t mask, LoomEvents *events)
{
    uint32_t type = word >> 28;
    if (type <= TYPE_ON && state->has_time) {
        int64_t t = state->high * 64 + (word >> 22 & 63);
        for (; mask; mask &= mask - 1)
            append_event(events, t, (word >> 11 & 2047) + (unsigned)__builtin_ctz(mask),
                         word & 2047, type);
    } else if (type == TYPE_TIME_HIGH) {
        state->high = unwrap(state->high, word & HIGH_MASK, HIGH_BITS);
        state->has_time = true;
    } else if (type == TYPE_TRIGGER && state->has_time) {
        hear_trigger(state, state->high * 64 + (word >> 22 & 63), word >> 8 & 31, word);
    }
}

#if LANES >= 8
/* Takes a vector of words, unless their time leaps or wraps, or a trigger is to be heard. */
INLINE bool take_vector(EvtState *state, const uint8_t *from, LoomEvents *events)
{
    fetch_ahead(from, 1);
    Words words = load_words(from);
    LaneBits highs = lanes_equal(words >> 28, TYPE_TIME_HIGH);
    LaneBits triggers = lanes_equal(words >> 28, TYPE_TRIGGER);
    if (triggers && state->heard)
        return false;
    Words offsets = words >> 22 & 63;
    int64_t base = state->high * 64;
    if (highs) {
        Words rises = (words & HIGH_MASK) - (uint32_t)(state->high & HIGH_MASK);
        if (highs & ~lanes_equal(rises >> 24, 0))
            return false;
        offsets += latest_lanes(rises, highs, (Words){0}) << 6;
        uint32_t last = get_u32(from + sizeof last * (size_t)(31 - __builtin_clz(highs)));
        state->high = (state->high & ~(int64_t)HIGH_MASK) | (last & HIGH_MASK);
    }
    state->triggers += __builtin_popcount(triggers);
    LaneBits chosen = lanes_equal(words >> 29, 0);
    words = compress_lanes(words, chosen);
    size_t at = events->count;
    store_times(events->t + at, base, compress_lanes(offsets, chosen));
    store_half_words(events->x + at, words >> 11 & 2047);
    store_half_words(events->y + at, words & 2047);
    store_bytes(events->p + at, words >> 28);
    events->count += (size_t)__builtin_popcount(chosen);
    return true;
}
#endif

size_t KERNELS(decode_evt2)(EvtState *state, const uint8_t *words, size_t count, LoomEvents *events,
                            size_t room)
{
    /* Copies stay in registers; the originals might be changed by any store of a polarity. */
    EvtState now = *state;
    LoomEvents out = *events;
    count = MIN(count, room - out.count);
    for (size_t i = 0; i < count;) {
#if LANES >= 8
        while (i + LANES <= count && now.has_time && take_vector(&now, words + 4 * i, &out))
            i += LANES;
        if (i == count)
            break;
#endif
        take_word(&now, get_u32(words + 4 * i++), 1, &out);
    }
    *state = now;
    *events = out;
    return count;
}

size_t KERNELS(decode_evt21)(EvtState *state, const uint8_t *words, size_t count,
                             LoomEvents *events, size_t room)
{
    EvtState now = *state;
    LoomEvents out = *events;
    size_t word_at = now.swapped ? 0 : 4, i = 0;
    for (; i < count && out.count + 32 <= room; i++)
        take_word(&now, get_u32(words + 8 * i + word_at), get_u32(words + 8 * i + 4 - word_at),
                  &out);
    *state = now;
    *events = out;
    return i;
}

/* EVT4's words are laid out as EVT2's, with other types. */
size_t KERNELS(decode_evt4)(EvtState *state, const uint8_t *words, size_t count, LoomEvents *events,
                            size_t room)
{
    enum {
        TRIGGER = 9,
        OFF,
        ON,
        VECTOR_OFF,
        VECTOR_ON,
        TIME_HIGH,
    };
    EvtState now = *state;
    LoomEvents out = *events;
    size_t i = 0;
    for (; i < count && out.count + 32 <= room; i++) {
        uint32_t word = get_u32(words + 4 * i), type = word >> 28, rest = word & HIGH_MASK;
        if (now.vector) {
            take_word(&now, now.vector & ~(UINT32_C(14) << 28), word, &out);
            now.vector = 0;
        } else if (type == OFF || type == ON) {
            take_word(&now, (type & 1) << 28 | rest, 1, &out);
        } else if (type == VECTOR_OFF || type == VECTOR_ON) {
            now.vector = word;
        } else if (type == TIME_HIGH || type == TRIGGER) {
            take_word(&now,
                      (uint32_t)(type == TRIGGER ? TYPE_TRIGGER : TYPE_TIME_HIGH) << 28 | rest, 0,
                      &out);
        }
    }
    *state = now;
    *events = out;
    return i;
}
