/*
 * Finding a time in a recording: by bisection where the format can jump and its times are in
 * order, else by decoding onwards from the nearest place that has been passed before.
 */
#ifndef FORMATS_SEEKER_H
#define FORMATS_SEEKER_H

#include "formats/decoder.h"

enum {
    SEEKER_PROBES = 16
};

/* Zero all but the first two fields. */
typedef struct {
    Decoder *decoder;
    const RecordingFormat *format;
    bool surveyed, ordered;
    int64_t probes[SEEKER_PROBES]; /* times at even shares of the file */
    struct Bookmark *bookmarks;
    size_t bookmark_count;
    int64_t latest; /* of all the times from the file's start to the decoder's place */
} Seeker;

/*
 * Puts the decoder where no event from time `t` on has been passed, given that times step back by
 * at most `disorder`. `scratch` has room for DECODING_MIN_ROOM events.
 */
bool seeker_go(Seeker *seeker, int64_t t, int64_t disorder, LoomEvents scratch, LoomError *error);

/* To be told of the latest time in each piece that the decoder gives. */
void seeker_passed(Seeker *seeker, int64_t t_max);

#endif
