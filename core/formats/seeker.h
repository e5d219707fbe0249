/*
 * Finding a time in a recording: by bisection where the format can jump and its times are in
 * order, else by decoding onwards from the nearest place that has been passed before.
 */
#ifndef FORMATS_SEEKER_H
#define FORMATS_SEEKER_H

#include "formats/decoder.h"

enum {
    SEEKER_PROBES = 16,
    /* A longer step back in time, in microseconds, is a reset of the clock. */
    SEEKER_DISORDER = 5000,
    /* A file up to this size is read whole to learn whether its times are in order. */
    SEEKER_SCANNED_BYTES = 32 << 20,
};

/* Zero all but the first three fields. */
typedef struct {
    Decoder *decoder;
    const RecordingFormat *format;
    int64_t watched; /* the latest time since a jump or a reset; at first -EVENT_MAX_TIME */
    bool surveyed, ordered;
    bool may_fall; /* so that a span may have more events after any time has passed */
    int64_t probes[SEEKER_PROBES]; /* times at even fractions of the file */
    struct Bookmark *bookmarks;
    size_t bookmark_count;
    int64_t latest; /* of all the times from the file's start to the decoder's place */
} Seeker;

/*
 * Puts the decoder where no event from the time `from` on has been passed, given that times step
 * back by at most `disorder`. `scratch` has room for DECODING_MIN_ROOM events.
 */
bool seeker_go(Seeker *seeker, int64_t from, int64_t to, int64_t disorder, LoomEvents scratch,
               LoomError *error);

/* Looks for a reset of the clock in the next piece, and notes it in the facts. */
void seeker_watch(Seeker *seeker, const LoomEvents *piece, Bounds bounds);

/* To be told of the latest time in each piece that the decoder gives. */
void seeker_passed(Seeker *seeker, int64_t t_max);

#endif
