#include "picture/image.h"

#include <stb_image.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <turbojpeg.h>

#include "base/error.h"
#include "base/extension.h"
#include "base/text_file.h"
#include "picture/exif.h"
#include "picture/video.h"

#define OWN_EXTENSIONS ".jpg|.jpeg|.png|.bmp"

enum {
    MOST_IMAGE_BYTES = 1 << 29
};

bool is_image_path(const char *path)
{
    return has_extension(path, OWN_EXTENSIONS "|.tif|.tiff|.webp|.pgm|.ppm");
}

/* By libjpeg, whose pixels are OpenCV's: a detector's near ties then fall the same way. */
static bool decode_jpeg(const char *path, const uint8_t *bytes, size_t count, Raster *raster,
                        LoomError *error)
{
    tjhandle decoder = tjInitDecompress();
    int width = 0, height = 0, sampling, colours;
    bool whole = decoder &&
                 !tjDecompressHeader3(decoder, bytes, count, &width, &height, &sampling, &colours);
    bool made = !whole || (raster_check_size(path, width, height, error) &&
                           raster_reshape(raster, (LoomSensor){width, height}, false, error));
    whole = whole && made &&
            !tjDecompress2(decoder, bytes, count, raster->pixels, width, 0, height, TJPF_RGB,
                           TJFLAG_LIMITSCANS);
    if (made && !whole)
        loom_fail(error, "%s is not a whole JPEG image: %s", path, tjGetErrorStr2(decoder));
    tjDestroy(decoder);
    return whole;
}

static bool decode_other(const char *path, const uint8_t *bytes, int count, Raster *raster,
                         LoomError *error)
{
    int width, height, channels;
    void *pixels = NULL;
    bool deep = stbi_is_16_bit_from_memory(bytes, count);
    if (stbi_info_from_memory(bytes, count, &width, &height, &channels)) {
        /* A BMP that is stored from the top has a negative height. */
        if (!raster_check_size(path, width, labs(height), error))
            return false;
        if (deep)
            pixels = stbi_load_16_from_memory(bytes, count, &width, &height, &channels, STBI_rgb);
        else
            pixels = stbi_load_from_memory(bytes, count, &width, &height, &channels, STBI_rgb);
    }
    if (!pixels)
        return loom_fail(error, "%s is not a whole JPEG, PNG or BMP image", path);
    bool made = raster_reshape(raster, (LoomSensor){width, height}, deep, error);
    if (made)
        memcpy(raster->pixels, pixels, raster_row_bytes(raster) * (size_t)height);
    stbi_image_free(pixels);
    return made;
}

static bool decode_own(const char *path, Raster *raster, LoomError *error)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (facts.st_size > MOST_IMAGE_BYTES)
        return loom_fail(error, "%s: too large; an image may have %d bytes", path,
                         MOST_IMAGE_BYTES);
    size_t count;
    uint8_t *bytes = (uint8_t *)whole_file_read(path, (size_t)facts.st_size, &count, error);
    Raster spare = {0};
    bool read = bytes &&
                (bytes[0] == 0xFF ? decode_jpeg(path, bytes, count, raster, error)
                                  : decode_other(path, bytes, (int)count, raster, error)) &&
                raster_orient(raster, &spare, exif_orientation(bytes, count), error);
    raster_free(&spare);
    free(bytes);
    return read;
}

static bool decode_as_video(const char *path, Raster *raster, LoomError *error)
{
    VideoFacts facts;
    int64_t t;
    Video *video = video_open(path, &facts, error);
    bool read = video && video_next(video, facts.size, raster, &t, error) &&
                (!video_damage(video) ||
                 loom_fail(error, "%s is not a whole image: %s", path, video_damage(video)));
    video_close(video);
    return read;
}

bool image_decode(const char *path, Raster *raster, LoomError *error)
{
    *raster = (Raster){0};
    bool own = has_extension(path, OWN_EXTENSIONS) || !is_image_path(path);
    bool read = (own ? decode_own : decode_as_video)(path, raster, error);
    if (!read)
        raster_free(raster);
    return read;
}

bool image_read(const char *path, Picture *picture, LoomError *error)
{
    Raster raster;
    bool read = image_decode(path, &raster, error);
    if (raster.deep)
        raster_colours(&raster, raster.pixels);
    *picture = (Picture){raster.size.width, raster.size.height, raster.pixels};
    return read;
}
