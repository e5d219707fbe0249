/* Recordings inside gzip, Zstd, bzip2 or zip. */
#ifndef FORMATS_ARCHIVE_H
#define FORMATS_ARCHIVE_H

#include "formats/decoder.h"

/* If the source is an archive, replaces it by what that holds, with the head in its window. */
bool archive_unwrap(Decoder *decoder, LoomError *error);

/* Whether the source is then not one file, but the arrays that decoder->members lists. */
bool archive_has_arrays(const Decoder *decoder);

/* The name of its kind if the source is an archive that is not read, else NULL. */
const char *archive_other_kind(const Source *source);

#endif
