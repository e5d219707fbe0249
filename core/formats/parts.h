/* The files that a recording consists of: one, or those in the folder of a ROS 2 bag. */
#ifndef FORMATS_PARTS_H
#define FORMATS_PARTS_H

#include "formats/decoder.h"

#define BAG_METADATA "metadata.yaml"

/* Opens the recording's first file as the source, and reads nothing. */
bool parts_open_first(Decoder *decoder, LoomError *error);

/* Then unpacks it, and puts its head in the window. */
bool parts_read_head(Decoder *decoder, LoomError *error);

/* Closes the source, and does both for one of decoder->parts. */
bool parts_open(Decoder *decoder, size_t part, LoomError *error);

#endif
