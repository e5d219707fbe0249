/* The header of "% key value" lines that Prophesee's RAW and DAT files share. */
#ifndef FORMATS_PROPHESEE_H
#define FORMATS_PROPHESEE_H

#include "formats/decoder.h"

/* Empty or zero where the header is silent. */
typedef struct {
    bool present;
    char encoding[32], endianness[16], date[16], firmware[16];
    int64_t width, height, system_id, version;
    int64_t t0; /* what the times count from */
} PropheseeHeader;

/* Leaves the source at the first byte after the header. */
bool prophesee_read_header(Source *source, PropheseeHeader *header, LoomError *error);

/* Takes the sensor and the origin of time. */
bool prophesee_apply_header(Decoder *decoder, const PropheseeHeader *header, LoomError *error);

/* Whether the window begins with a header that has a line with this key, in any letter case. */
bool prophesee_has_key(const Source *source, const char *key);

#endif
