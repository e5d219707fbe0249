#include "formats/ecf.h"

#include "base/numbers.h"
#include "formats/stored_number.h"

enum {
    PACKED_COLUMNS = 1,
    PACKED_ADDRESSES = 2,
    /* Runs are filled in groups of so many, which spares most of them a loop's misprediction. */
    GROUP = 8,
};

/* A run's length is in `count`, unless that is its largest value: then it follows. */
static inline size_t run_length(Bytes *chunk, size_t count, size_t largest, size_t left)
{
    count = count == largest ? bytes_take_number(chunk, sizeof(uint16_t)) : count;
    return MIN(count, left);
}

static void take_times(Bytes *chunk, uint64_t t, const LoomEvents events)
{
    int shift = 0;
    for (size_t at = 0; at < events.count && chunk->at;) {
        uint64_t byte = bytes_take_number(chunk, 1);
        if (byte >> 4 == 15) {
            t += shift < 64 ? (byte & 15) << shift : 0;
            shift = MIN(shift + 4, 64);
            continue;
        }
        shift = 0;
        t += byte >> 4;
        size_t end = at + run_length(chunk, byte & 15, 15, events.count - at);
        for (; at < end; at += GROUP) {
            for (size_t i = 0; i < GROUP; i++)
                events.t[at + i] = (int64_t)t;
        }
        at = end;
    }
}

static inline void put_address(const LoomEvents *events, size_t at, uint32_t address)
{
    events->y[at] = address >> 12 & 2047;
    events->x[at] = address >> 1 & 2047;
    events->p[at] = address & 1;
}

static void take_packed_addresses(Bytes *chunk, const LoomEvents events)
{
    const uint8_t *group = bytes_take(chunk, DIVIDE_UP(events.count, 4) * 12).at;
    for (size_t at = 0; group && at < events.count; at += 4, group += 12) {
        uint32_t a = get_u32(group), b = get_u32(group + 4), c = get_u32(group + 8);
        put_address(&events, at, a >> 8);
        put_address(&events, at + 1, (a & 255) | b >> 16 << 8);
        put_address(&events, at + 2, (b & 65535) | c >> 24 << 16);
        put_address(&events, at + 3, c);
    }
}

static void take_rows(Bytes *chunk, const LoomEvents events)
{
    for (size_t at = 0; at < events.count && chunk->at;) {
        uint64_t word = bytes_take_number(chunk, sizeof(uint16_t));
        size_t end = at + run_length(chunk, word & 31, 31, events.count - at);
        for (; at < end; at += GROUP) {
            for (size_t i = 0; i < GROUP; i++)
                events.y[at + i] = (uint16_t)(word >> 5);
        }
        at = end;
    }
}

static void take_packed_columns(Bytes *chunk, const LoomEvents events)
{
    const uint8_t *group = bytes_take(chunk, DIVIDE_UP(events.count, 4) * 6).at;
    for (size_t at = 0; group && at < events.count; at += 4, group += 6) {
        unsigned a = get_u16(group), b = get_u16(group + 2), c = get_u16(group + 4);
        unsigned values[] = {a >> 4, (a & 15) | b >> 8 << 4, (b & 255) | c >> 12 << 8, c & 4095};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            events.x[at + i] = (uint16_t)(values[i] >> 1);
            events.p[at + i] = values[i] & 1;
        }
    }
}

static void take_masked_columns(Bytes *chunk, const LoomEvents events)
{
    for (size_t at = 0; at < events.count && chunk->at;) {
        uint64_t word = bytes_take_number(chunk, sizeof(uint16_t));
        events.x[at++] = (uint16_t)(word >> 5);
        for (unsigned step = 1; step <= 5; step++) {
            events.x[at] = (uint16_t)((word >> 5) + step);
            at += word >> (5 - step) & 1;
        }
    }
    for (size_t at = 0; at < events.count && chunk->at;) {
        uint64_t byte = bytes_take_number(chunk, 1);
        size_t end = at + run_length(chunk, byte & 127, 127, events.count - at);
        for (; at < end; at += GROUP)
            memset(events.p + at, (int)(byte >> 7), GROUP);
        at = end;
    }
}

bool ecf_decode(Bytes chunk, LoomEvents *events, LoomError *error)
{
    uint64_t header = bytes_take_number(&chunk, sizeof(uint32_t));
    uint64_t t = bytes_take_number(&chunk, sizeof(uint64_t));
    events->count = header >> 2;
    if (events->count > ECF_MAX_EVENTS)
        return loom_fail(error, "an ECF chunk claims %zu events; the limit is %d", events->count,
                         ECF_MAX_EVENTS);
    take_times(&chunk, t, *events);
    if (header & PACKED_ADDRESSES) {
        take_packed_addresses(&chunk, *events);
    } else {
        take_rows(&chunk, *events);
        if (header & PACKED_COLUMNS)
            take_packed_columns(&chunk, *events);
        else
            take_masked_columns(&chunk, *events);
    }
    return chunk.at || loom_fail(error, "an ECF chunk is damaged");
}
