#include "picture/image.h"

#include <stb_image.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <turbojpeg.h>

#include "base/error.h"
#include "base/extension.h"
#include "base/numbers.h"
#include "base/text_file.h"

enum {
    MOST_IMAGE_BYTES = 1 << 29
};

bool is_image_path(const char *path)
{
    return has_extension(path, ".jpg|.jpeg|.png|.bmp");
}

bool image_check_size(const char *path, long width, long height, LoomError *error)
{
    return (MIN(width, height) > 0 && MAX(width, height) <= LOOM_MAX_SIDE) ||
           loom_fail(error, "%s: a picture of %ldx%ld is outside the limit of %d a side", path,
                     width, height, LOOM_MAX_SIDE);
}

/* By libjpeg, whose pixels are OpenCV's: a detector's near ties then fall the same way. */
static bool decode_jpeg(const char *path, const uint8_t *bytes, size_t count, Picture *picture,
                        LoomError *error)
{
    tjhandle decoder = tjInitDecompress();
    int width = 0, height = 0, sampling, colours;
    bool whole = decoder &&
                 !tjDecompressHeader3(decoder, bytes, count, &width, &height, &sampling, &colours);
    bool made = !whole || (image_check_size(path, width, height, error) &&
                           picture_create(picture, width, height, error));
    whole = whole && made &&
            !tjDecompress2(decoder, bytes, count, (uint8_t *)picture->pixels, width, 0, height,
                           TJPF_RGB, TJFLAG_LIMITSCANS);
    if (made && !whole)
        loom_fail(error, "%s is not a whole JPEG image: %s", path, tjGetErrorStr2(decoder));
    tjDestroy(decoder);
    return whole;
}

static bool decode_other(const char *path, const uint8_t *bytes, int count, Picture *picture,
                         LoomError *error)
{
    int width, height, channels;
    if (stbi_info_from_memory(bytes, count, &width, &height, &channels)) {
        /* A BMP that is stored from the top has a negative height. */
        if (!image_check_size(path, width, labs(height), error))
            return false;
        picture->pixels = (Colour *)stbi_load_from_memory(
            bytes, count, &picture->width, &picture->height, &channels, sizeof(Colour));
    }
    return picture->pixels || loom_fail(error, "%s is not a whole JPEG, PNG or BMP image", path);
}

bool image_read(const char *path, Picture *picture, LoomError *error)
{
    *picture = (Picture){0};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (facts.st_size > MOST_IMAGE_BYTES)
        return loom_fail(error, "%s: too large; an image may have %d bytes", path,
                         MOST_IMAGE_BYTES);
    size_t count;
    uint8_t *bytes = (uint8_t *)whole_file_read(path, (size_t)facts.st_size, &count, error);
    bool read = bytes && (bytes[0] == 0xFF ? decode_jpeg(path, bytes, count, picture, error)
                                           : decode_other(path, bytes, (int)count, picture, error));
    free(bytes);
    if (!read)
        picture_free(picture);
    return read;
}
