/* The orientation that a camera notes in a photo's Exif data. */
#ifndef PICTURE_EXIF_H
#define PICTURE_EXIF_H

#include "picture/raster.h"

/* Of the bytes of a JPEG or PNG file. Without a sound note the pixels are upright as they are. */
Orientation exif_orientation(const uint8_t *file, size_t count);

#endif
