/* A frame of Blosc 2 with one chunk, as its HDF5 filter stores them. Blosc 1 has the same codecs.
 */
#ifndef FORMATS_BLOSC2_H
#define FORMATS_BLOSC2_H

#include "formats/bytes.h"

/* Fails unless the frame unpacks to just so many bytes. Lossy and delta filters are not known. */
bool blosc2_unpack_frame(Bytes frame, uint8_t *into, size_t bytes);

#endif
