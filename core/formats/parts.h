/* The files that a recording consists of: one, or those in the folder of a ROS 2 bag. */
#ifndef FORMATS_PARTS_H
#define FORMATS_PARTS_H

#include "formats/decoder.h"

/* Opens the recording's first file as the source, unpacked, with the head in its window. */
bool parts_open_first(Decoder *decoder, LoomError *error);

/* Closes the source, and opens one of decoder->parts in its place. */
bool parts_open(Decoder *decoder, size_t part, LoomError *error);

#endif
