/* The inner loops that turn stored events into columns. All of them append to `events`. */
#ifndef FORMATS_KERNELS_DECODING_H
#define FORMATS_KERNELS_DECODING_H

#include <evloom/node.h>

#include "base/isa.h"
#include "formats/stored_number.h"

enum {
    /* What one vector of words can yield, with room to store whole vectors. */
    DECODING_MIN_ROOM = 288
};

/* The columns for a few events that are only looked at. */
typedef struct {
    int64_t t[DECODING_MIN_ROOM];
    uint16_t x[DECODING_MIN_ROOM], y[DECODING_MIN_ROOM];
    uint8_t p[DECODING_MIN_ROOM];
} DecodingRoom;

static inline LoomEvents decoding_room_events(DecodingRoom *room)
{
    return (LoomEvents){0, room->t, room->x, room->y, room->p};
}

typedef struct {
    int64_t t_min, t_max;
    uint16_t x_max, y_max;
} Bounds;

/* What an EVT stream remembers between words. It starts zeroed. */
typedef struct {
    int64_t high; /* the last TIME_HIGH, with the wraps above it */
    int64_t triggers;
    LoomTrigger *heard;   /* if not NULL, gets each trigger at the place that `triggers` counts */
    int32_t low, y, base; /* of EVT3; `base` has the polarity in bit 16 */
    bool has_time, has_y, has_base;
    bool slave;       /* EVT3's rows of the second camera are wanted, and not the first's */
    bool other_rows;  /* some of the camera that is not wanted have come */
    uint32_t vector;  /* of EVT4: the word whose mask comes next, or 0 */
    bool swapped;     /* EVT2.1's legacy order of halves */
    bool low_carries; /* a fall of EVT3's TIME_LOW moves TIME_HIGH on, as it does in no camera */
} EvtState;

/* All of the encodings have the edge in the lowest bit. */
static inline void hear_trigger(EvtState *state, int64_t t, unsigned channel, unsigned word)
{
    if (state->heard)
        state->heard[state->triggers] =
            (LoomTrigger){t, (int32_t)channel, word & 1 ? LOOM_RISING : LOOM_FALLING};
    state->triggers++;
}

/* Stops when `room` is nearly reached, and returns how many of the words it has used. */
typedef size_t EvtDecoding(EvtState *state, const uint8_t *words, size_t count, LoomEvents *events,
                           size_t room);

/*
 * Takes words for their effect on the state alone, while their events must be before `t`. Raises
 * `*latest` to those events' times, and returns how many of the words it has used.
 */
typedef size_t EvtSkimming(EvtState *state, const uint8_t *words, size_t count, int64_t t,
                           int64_t *latest);

typedef struct {
    int x_bits, y_bits;
} DatLayout;

/* So many microseconds: `factor` times ten to the `exponent`. Zeroed, it is unknown. */
typedef struct {
    int64_t factor;
    int exponent;
} TimeTick;

typedef enum {
    COLUMN_T,
    COLUMN_X,
    COLUMN_Y,
    COLUMN_P,
    COLUMN_ROLES
} ColumnRole;

typedef struct {
    const uint8_t *first;
    size_t stride;
    NumberType type;
} Column;

typedef struct {
    Bounds (*bounds)(const LoomEvents *events);
    void (*delay)(int64_t *t, size_t count, int64_t by);
    EvtDecoding *evt2, *evt21, *evt3, *evt4;
    EvtSkimming *skim_evt3;

    /* `t` is the latest time, unwrapped. */
    void (*dat)(DatLayout layout, int64_t *t, const uint8_t *records, size_t count,
                LoomEvents *events);

    /* Of i64 t, u16 x, u16 y, u8 p, perhaps padded to 16 bytes. Returns all p, or-ed together. */
    unsigned (*plain_records)(const uint8_t *records, bool padded, size_t count,
                              LoomEvents *events);

    /* The reverse, without padding. It overwrites three more bytes than the records have. */
    void (*make_records)(const LoomEvents *events, uint8_t *records);

    /*
     * Times and coordinates are rounded, and `*rounded` is set if a coordinate had a fraction.
     * Fails, appending nothing, if some value cannot be what its role says, or if `whole_times` and
     * a time has a fraction. Coordinates beyond 16 bits become 65535.
     */
    bool (*columns)(const Column columns[COLUMN_ROLES], TimeTick tick, bool whole_times,
                    size_t count, LoomEvents *events, bool *rounded);
} DecodingKernels;

DECLARE_KERNELS(DecodingKernels, decoding);

/* The parts of that table that have files of their own. */
EvtDecoding KERNELS(decode_evt2), KERNELS(decode_evt21), KERNELS(decode_evt3), KERNELS(decode_evt4);
EvtSkimming KERNELS(skim_evt3);
bool KERNELS(decode_columns)(const Column columns[COLUMN_ROLES], TimeTick tick, bool whole_times,
                             size_t count, LoomEvents *events, bool *rounded);

/* Continues a counter of `bits` bits, which has wrapped only if it falls by over half its range. */
static inline int64_t unwrap(int64_t previous, uint32_t counter, int bits)
{
    int64_t range = INT64_C(1) << bits;
    int64_t value = (previous & -range) + counter;
    return value + (previous - value > range / 2 ? range : 0);
}

static inline void append_event(LoomEvents *events, int64_t t, unsigned x, unsigned y, bool on)
{
    size_t i = events->count++;
    events->t[i] = t;
    events->x[i] = (uint16_t)x;
    events->y[i] = (uint16_t)y;
    events->p[i] = on;
}

#endif
