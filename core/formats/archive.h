/* Recordings inside gzip, Zstd, bzip2 or zip. */
#ifndef FORMATS_ARCHIVE_H
#define FORMATS_ARCHIVE_H

#include "formats/decoder.h"

/*
 * If the source is an archive, replaces it by what that holds, with the head in its window. The
 * arrays of a .npz then follow one another, and are listed in decoder->members.
 */
bool archive_unwrap(Decoder *decoder, LoomError *error);

#endif
