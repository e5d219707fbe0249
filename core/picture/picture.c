#include "picture/picture.h"

#include <png.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"

bool picture_create(Picture *picture, int width, int height, LoomError *error)
{
    size_t bytes = (size_t)width * (size_t)height * sizeof(Colour);
    *picture = (Picture){width, height, memory_new(bytes, error)};
    if (picture->pixels)
        picture_fill(picture, (Area){0, 0, width, height}, COLOUR_FRAME, 1);
    return picture->pixels;
}

void picture_free(Picture *picture)
{
    free(picture->pixels);
    *picture = (Picture){0};
}

static uint8_t mixed(int from, int to, int weight)
{
    return (uint8_t)((from * (256 - weight) + to * weight) >> 8);
}

Colour colour_mixed(Colour from, Colour to, float fraction)
{
    int weight = (int)(fraction * 256);
    return (Colour){mixed(from.red, to.red, weight), mixed(from.green, to.green, weight),
                    mixed(from.blue, to.blue, weight)};
}

void picture_fill(const Picture *picture, Area area, Colour colour, float opacity)
{
    int right = MIN(area.x + area.width, picture->width);
    int bottom = MIN(area.y + area.height, picture->height);
    for (int y = MAX(area.y, 0); y < bottom; y++) {
        Colour *row = picture->pixels + (size_t)y * (size_t)picture->width;
        for (int x = MAX(area.x, 0); x < right; x++)
            row[x] = opacity >= 1 ? colour : colour_mixed(row[x], colour, opacity);
    }
}

void *picture_png(const Picture *picture, size_t *bytes, LoomError *error)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)picture->width,
                       .height = (png_uint_32)picture->height,
                       .format = PNG_FORMAT_RGB,
                       /* Events are speckle, which filters only make harder to compress. */
                       .flags = PNG_IMAGE_FLAG_FAST};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *png = memory_new(size, error);
    if (png && !png_image_write_to_memory(&image, png, &size, 0, picture->pixels, 0, NULL)) {
        loom_fail(error, "cannot make a PNG: %s", image.message);
        free(png);
        return NULL;
    }
    *bytes = size;
    return png;
}

bool picture_write_png(const Picture *picture, OutputFile *file, LoomError *error)
{
    size_t bytes;
    void *png = picture_png(picture, &bytes, error);
    bool written = png && output_file_write(file, png, bytes, error);
    free(png);
    return written;
}
