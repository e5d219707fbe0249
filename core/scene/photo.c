#include "scene/photo.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/luma.h"

#define SHAPE_TOLERANCE 0.03F

static bool make_image(GreyImage *image, int width, int height, LoomError *error)
{
    *image = (GreyImage){memory_new((size_t)width * height, error), width, height};
    return image->pixels;
}

static bool halve(GreyImage from, GreyImage *to, LoomError *error)
{
    if (!make_image(to, DIVIDE_UP(from.width, 2), DIVIDE_UP(from.height, 2), error))
        return false;
    for (int y = 0; y < to->height; y++) {
        const uint8_t *upper = from.pixels + (size_t)2 * y * from.width;
        const uint8_t *lower = 2 * y + 1 < from.height ? upper + from.width : upper;
        for (int x = 0; x < to->width; x++) {
            int left = 2 * x, right = MIN(left + 1, from.width - 1);
            to->pixels[y * to->width + x] =
                (uint8_t)((upper[left] + upper[right] + lower[left] + lower[right] + 2) / 4);
        }
    }
    return true;
}

static bool make_levels(GreyImage *levels, const Picture *picture, LoomError *error)
{
    if (!make_image(levels, picture->width, picture->height, error))
        return false;
    for (size_t i = 0; i < (size_t)picture->width * picture->height; i++)
        levels->pixels[i] = grey_of(&picture->pixels[i].red);
    while (MAX(levels->width, levels->height) > PHOTO_LONGEST_SIDE) {
        GreyImage large = *levels;
        bool halved = halve(large, levels, error);
        free(large.pixels);
        if (!halved)
            return false;
    }
    for (int level = 1; level < PHOTO_LEVELS; level++)
        if (!halve(levels[level - 1], &levels[level], error))
            return false;
    return true;
}

bool photo_set_pixels(Photo *photo, const Picture *picture, LoomError *error)
{
    float stretch = (float)picture->width * (float)photo->size.height /
                    ((float)picture->height * (float)photo->size.width);
    if (fabsf(stretch - 1) > SHAPE_TOLERANCE)
        return loom_fail(error, "%.800s is %dx%d, but its labels are for %dx%d", photo->path,
                         picture->width, picture->height, photo->size.width, photo->size.height);
    if (make_levels(photo->levels, picture, error))
        return true;
    photo_free_pixels(photo);
    return false;
}

void photo_free_pixels(Photo *photo)
{
    for (int level = 0; level < PHOTO_LEVELS; level++)
        free(photo->levels[level].pixels);
    memset(photo->levels, 0, sizeof photo->levels);
}

size_t photo_bytes(const Photo *photo)
{
    return (size_t)photo->levels->width * photo->levels->height * 4 / 3;
}
