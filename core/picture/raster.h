/* RGB pixels as a decoder gives them, with 8 or 16 bits to a colour. */
#ifndef PICTURE_RASTER_H
#define PICTURE_RASTER_H

#include "picture/picture.h"

/* Zeroed, it is empty. */
typedef struct {
    LoomSensor size;
    bool deep;    /* colours are uint16_t, and else uint8_t */
    void *pixels; /* row by row, with some spare bytes after them; for free() */
} Raster;

/* How stored pixels are turned upright: x and y are swapped first, and then mirrored. */
typedef struct {
    bool transposed, mirror_x, mirror_y;
} Orientation;

/* Fails for a size that a stream cannot have. */
bool raster_check_size(const char *path, long width, long height, LoomError *error);

size_t raster_row_bytes(const Raster *raster);

/* Makes room for such pixels, unless the raster has it. What it held is lost. */
bool raster_reshape(Raster *raster, LoomSensor size, bool deep, LoomError *error);

LoomSensor oriented_size(LoomSensor size, Orientation orientation);

/* Turns the pixels. The two rasters may swap their memory; free both. */
bool raster_orient(Raster *raster, Raster *spare, Orientation orientation, LoomError *error);

/* Its pixels, rounded to 8 bits. `colours` may be the raster's own memory. */
void raster_colours(const Raster *raster, Colour *colours);

/* A deep raster's luma, from 0 to 1. */
void raster_luma(const Raster *raster, float *luma);

/* A deep raster's highest value in any colour. */
unsigned raster_brightest(const Raster *raster);

/* Scales a deep raster's values, none of which is over `white`, so that this becomes 65535. */
void raster_stretch(Raster *raster, unsigned white);

void raster_free(Raster *raster);

#endif
