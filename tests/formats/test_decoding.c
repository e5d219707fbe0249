/* The vector decoders against plain loops, on random words cut into random pieces. */
#include "base/numbers.h"
#include "formats/kernels/decoding.h"
#include "support/suite.h"

enum {
    WORDS = 30000,
    MOST_EVENTS = 12 * WORDS,
};

typedef struct {
    int64_t t;
    int x, y, p;
} Event;

typedef struct {
    Event events[MOST_EVENTS];
    size_t count;
    int64_t triggers;
} Decoded;

static void plain_evt2(const uint32_t *words, Decoded *out)
{
    int64_t wraps = 0, high = -1;
    for (const uint32_t *word = words; word < words + WORDS; word++) {
        int type = (int)(*word >> 28);
        if (type == 8) {
            wraps += high - (*word & 0xFFFFFFF) > 1 << 27;
            high = *word & 0xFFFFFFF;
        }
        out->triggers += type == 10 && high >= 0;
        if (type <= 1 && high >= 0)
            out->events[out->count++] =
                (Event){(wraps << 34) + (high << 6) + (*word >> 22 & 63), (int)(*word >> 11 & 2047),
                        (int)(*word & 2047), type};
    }
}

static void plain_evt3(const uint16_t *words, Decoded *out)
{
    int64_t wraps = 0;
    int high = -1, low = 0, y = -1, base = -1, on = 0;
    for (const uint16_t *word = words; word < words + WORDS; word++) {
        int type = *word >> 12, value = *word & 4095;
        if (type == 8) {
            wraps += high - value >= 2048;
            low = value == high ? low : 0;
            high = value;
        }
        if (high < 0)
            continue;
        low = type == 6 ? value : low;
        y = type != 0 ? y : value >> 11 ? -1 : value;
        base = type == 3 ? value & 2047 : base;
        on = type == 3 ? value >> 11 : on;
        out->triggers += type == 10;
        int64_t t = (wraps << 24) + (high << 12) + low;
        if (type == 2 && y >= 0)
            out->events[out->count++] = (Event){t, value & 2047, y, value >> 11};
        for (int bit = 0; base >= 0 && bit < (type == 4 ? 12 : type == 5 ? 8 : 0); bit++, base++) {
            if (value >> bit & 1 && y >= 0)
                out->events[out->count++] = (Event){t, base, y, on};
        }
    }
}

static void compare(EvtDecoding *decode, const void *words, size_t word_bytes,
                    const Decoded *expected, uint64_t seed)
{
    enum {
        ROOM = 3 * DECODING_MIN_ROOM
    };
    int64_t t[ROOM];
    uint16_t x[ROOM], y[ROOM];
    uint8_t p[ROOM];
    EvtState state = {0};
    size_t seen = 0, wrong = 0;
    for (size_t at = 0; at < WORDS;) {
        size_t count = 1 + loom_random(seed, at) % MIN(WORDS - at, 700);
        LoomEvents events = {loom_random(seed, ~at) % (ROOM - DECODING_MIN_ROOM + 1), t, x, y, p};
        size_t first = events.count;
        at += decode(&state, (const uint8_t *)words + at * word_bytes, count, &events, ROOM);
        REQUIRE(seen + events.count - first <= expected->count);
        for (size_t i = first; i < events.count; i++) {
            Event event = expected->events[seen++];
            wrong += t[i] != event.t || x[i] != event.x || y[i] != event.y || p[i] != event.p;
        }
    }
    CU_ASSERT(seen == expected->count && seen > WORDS / 10);
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT_EQUAL(state.triggers, expected->triggers);
}

static Decoded expected;

TEST(evt2_equals_a_plain_loop)
{
    static uint32_t words[WORDS];
    for (uint64_t seed = 0; seed < 8; seed++) {
        uint32_t high = 0xFFFF000;
        for (size_t i = 0; i < WORDS; i++) {
            uint64_t bits = loom_random(seed, i), choice = bits >> 32 & 63;
            high += choice ? (uint32_t)(bits & 7) - (seed & 1) : (uint32_t)bits * (seed > 5);
            words[i] = choice < 2 * seed + 1 ? 8U << 28 | (high & 0xFFFFFFF)
                                             : (uint32_t)bits >> (choice < 60 ? 3 : 0);
        }
        expected.count = 0;
        expected.triggers = 0;
        plain_evt2(words, &expected);
        compare(PICK_KERNELS(decoding)->evt2, words, sizeof *words, &expected, seed);
    }
}

/* Wherever skimming stops, it has the state that decoding has there, and has passed nothing late.
 */
static void check_skimming(const uint16_t *words, uint64_t seed)
{
    const DecodingKernels *kernels = PICK_KERNELS(decoding);
    int64_t t[DECODING_MIN_ROOM], until = expected.events[expected.count * 3 / 4].t;
    uint16_t x[DECODING_MIN_ROOM], y[DECODING_MIN_ROOM];
    uint8_t p[DECODING_MIN_ROOM];
    EvtState a = {0}, b = {0};
    int64_t latest = INT64_MIN;
    size_t at = 0, decoded = 0, wrong = 0;
    for (size_t used = 1; used && at < WORDS;) {
        size_t count = 1 + loom_random(seed, at) % MIN(WORDS - at, 2000);
        used = kernels->skim_evt3(&a, (const uint8_t *)(words + at), count, until, &latest);
        for (at += used; decoded < at;) {
            LoomEvents events = {0, t, x, y, p};
            decoded += kernels->evt3(&b, (const uint8_t *)(words + decoded), at - decoded, &events,
                                     DECODING_MIN_ROOM);
            wrong += events.count && kernels->bounds(&events).t_max > latest;
        }
        wrong += a.high != b.high || a.low != b.low || a.y != b.y || a.base != b.base ||
                 a.has_y != b.has_y || a.has_base != b.has_base;
    }
    CU_ASSERT(wrong == 0 && latest < until && at > WORDS / 2);
}

TEST(evt3_equals_a_plain_loop)
{
    static const char *const mixes[] = {"0226", "02234456", "3444444445",
                                        "0222222222222226788ae4f3"};
    static uint16_t words[WORDS];
    for (uint64_t seed = 0; seed < 2 * COUNT_OF(mixes); seed++) {
        const char *mix = mixes[seed / 2];
        unsigned high = 0;
        for (size_t i = 0; i < WORDS; i++) {
            uint64_t bits = loom_random(seed, i);
            char digit =
                bits >> 56 < 3 ? "08"[bits >> 56 & 1] : mix[(bits >> 16 & 0xFFFF) % strlen(mix)];
            unsigned type = (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
            unsigned value = (unsigned)bits | (seed & 1 && type == 4 ? 4095 : 0);
            value &= type == 0 && bits >> 40 & 31 ? 2047 : 4095; /* few rows are the slave's */
            high = bits >> 56 == 1 ? value : high;
            words[i] = (uint16_t)(type << 12 | ((type == 8 ? high : value) & 4095));
        }
        expected.count = 0;
        expected.triggers = 0;
        plain_evt3(words, &expected);
        compare(PICK_KERNELS(decoding)->evt3, words, sizeof *words, &expected, seed);
        check_skimming(words, seed);
    }
}

TEST(records_equal_a_plain_loop)
{
    enum {
        MOST = 70
    };
    int64_t t[MOST + 1];
    uint16_t x[MOST + 1], y[MOST + 1];
    uint8_t p[MOST + 1], bytes[16 * MOST];
    for (size_t round = 0; round < (size_t)2 * MOST; round++) {
        size_t count = round / 2, stride = round % 2 ? 16 : 13, wrong = 0;
        uint8_t *records = bytes + sizeof bytes - count * stride;
        for (size_t i = 0; i < count * stride; i++)
            records[i] = (uint8_t)(loom_random(round, i) & (i % stride == 12 ? round & 5 : 255));
        LoomEvents events = {1, t, x, y, p};
        unsigned seen =
            PICK_KERNELS(decoding)->plain_records(records, stride == 16, count, &events);
        unsigned polarities = 0;
        for (size_t i = 1; i <= count; i++, records += stride) {
            wrong += t[i] != (int64_t)get_u64(records) || x[i] != get_u16(records + 8) ||
                     y[i] != get_u16(records + 10) || p[i] != (records[12] != 0);
            polarities |= records[12];
        }
        CU_ASSERT(wrong == 0 && seen == polarities && events.count == count + 1);
    }
}
