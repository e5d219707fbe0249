#include "picture/raster.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/luma.h"

enum {
    COLOURS = sizeof(Colour),
    SLACK_BYTES = 128, /* libswscale writes whole vectors */
    DEEP_PER_LEVEL = UINT16_MAX / UINT8_MAX,
};

bool raster_check_size(const char *path, long width, long height, LoomError *error)
{
    return (MIN(width, height) > 0 && MAX(width, height) <= LOOM_MAX_SIDE) ||
           loom_fail(error, "%s: a picture of %ldx%ld is outside the limit of %d a side", path,
                     width, height, LOOM_MAX_SIDE);
}

static size_t pixel_count(const Raster *raster)
{
    return (size_t)raster->size.width * (size_t)raster->size.height;
}

size_t raster_row_bytes(const Raster *raster)
{
    return (size_t)raster->size.width * COLOURS << raster->deep;
}

bool raster_reshape(Raster *raster, LoomSensor size, bool deep, LoomError *error)
{
    size_t before = raster_row_bytes(raster) * raster->size.height;
    raster->size = size;
    raster->deep = deep;
    size_t bytes = raster_row_bytes(raster) * size.height;
    if (!raster->pixels || bytes != before) {
        free(raster->pixels);
        raster->pixels = memory_new(bytes + SLACK_BYTES, error);
    }
    return raster->pixels;
}

LoomSensor oriented_size(LoomSensor size, Orientation orientation)
{
    return orientation.transposed ? (LoomSensor){size.height, size.width} : size;
}

static inline void turn(const Raster *from, const Raster *to, Orientation how, size_t pixel_bytes)
{
    char *next = to->pixels;
    for (int y = 0; y < to->size.height; y++) {
        size_t row = (size_t)(how.mirror_y ? to->size.height - 1 - y : y);
        for (int x = 0; x < to->size.width; x++, next += pixel_bytes) {
            size_t column = (size_t)(how.mirror_x ? to->size.width - 1 - x : x);
            size_t stored =
                how.transposed ? column * from->size.width + row : row * from->size.width + column;
            memcpy(next, (const char *)from->pixels + stored * pixel_bytes, pixel_bytes);
        }
    }
}

bool raster_orient(Raster *raster, Raster *spare, Orientation orientation, LoomError *error)
{
    if (!orientation.transposed && !orientation.mirror_x && !orientation.mirror_y)
        return true;
    if (!raster_reshape(spare, oriented_size(raster->size, orientation), raster->deep, error))
        return false;
    if (raster->deep)
        turn(raster, spare, orientation, COLOURS * sizeof(uint16_t));
    else
        turn(raster, spare, orientation, COLOURS);
    Raster stored = *raster;
    *raster = *spare;
    *spare = stored;
    return true;
}

void raster_colours(const Raster *raster, Colour *colours)
{
    size_t count = pixel_count(raster) * COLOURS;
    const uint16_t *deep = raster->pixels;
    if (!raster->deep)
        memmove(colours, raster->pixels, count);
    for (size_t i = 0; raster->deep && i < count; i++)
        ((uint8_t *)colours)[i] = (uint8_t)((deep[i] + DEEP_PER_LEVEL / 2) / DEEP_PER_LEVEL);
}

void raster_luma(const Raster *raster, float *luma)
{
    const uint16_t *rgb = raster->pixels;
    for (size_t i = 0, count = pixel_count(raster); i < count; i++, rgb += COLOURS)
        luma[i] = (float)(luma_of_colours(rgb[0], rgb[1], rgb[2]) / (1.0 * LUMA_UNIT * UINT16_MAX));
}

unsigned raster_brightest(const Raster *raster)
{
    const uint16_t *values = raster->pixels;
    uint16_t brightest = 0;
    for (size_t i = 0, count = pixel_count(raster) * COLOURS; i < count; i++)
        brightest = MAX(brightest, values[i]);
    return brightest;
}

void raster_stretch(Raster *raster, unsigned white)
{
    uint16_t *values = raster->pixels;
    float factor = (float)UINT16_MAX / (float)white;
    for (size_t i = 0, count = pixel_count(raster) * COLOURS; i < count; i++)
        values[i] = (uint16_t)lrintf((float)values[i] * factor);
}

void raster_free(Raster *raster)
{
    free(raster->pixels);
    *raster = (Raster){0};
}
