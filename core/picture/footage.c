#include "picture/footage.h"

#include <limits.h>
#include <math.h>
#include <stb_image.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <turbojpeg.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/program.h"
#include "base/text_file.h"

enum {
    MOST_IMAGE_BYTES = 1 << 29
};

struct Footage {
    const char *path;
    bool still; /* an image that needs no ffmpeg */
    Program *ffmpeg;
    Picture frame;
    long frames_in, seconds; /* its rate */
    int64_t frames;
};

static bool ends_in(const char *path, const char *const *extensions)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && extensions[i]; i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}

bool is_image_path(const char *path)
{
    return ends_in(path, (const char *[]){".jpg", ".jpeg", ".png", ".bmp", NULL});
}

bool is_video_path(const char *path)
{
    return ends_in(path, (const char *[]){".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg",
                                          ".gif", ".y4m", NULL});
}

static bool size_check(const char *path, long width, long height, LoomError *error)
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
    bool made = !whole || (size_check(path, width, height, error) &&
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
        if (!size_check(path, width, labs(height), error))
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

/* `output` ends with NULL. Whatever the file refers to, ffmpeg may open only local files. */
static bool start_ffmpeg(Footage *self, const char *const *output, LoomError *error)
{
    char source[PATH_MAX + 8];
    snprintf(source, sizeof source, "file:%s", self->path);
    const char *arguments[32] = {"ffmpeg", "-nostdin", "-v",   "error", "-protocol_whitelist",
                                 "file",   "-i",       source, "-map",  "0:V:0"};
    const char **next = arguments;
    while (*next)
        next++;
    while (*output)
        *next++ = *output++;
    *next = "pipe:1";
    self->ffmpeg = program_start_reading(arguments, error);
    return self->ffmpeg || loom_fail_in(error, "cannot read the video %s", self->path);
}

static long number_after(const char *header, const char *mark)
{
    const char *found = strstr(header, mark);
    return found ? strtol(found + strlen(mark), NULL, 10) : 0;
}

/* A YUV4MPEG header gives the size and rate as ffmpeg will deliver them, turned upright. */
static bool probe(Footage *self, LoomSensor *size, LoomError *error)
{
    if (access(self->path, R_OK) != 0)
        return fail_errno(error, "cannot read %s", self->path);
    const char *const output[] = {"-frames:v", "1", "-pix_fmt", "gray", "-f", "yuv4mpegpipe", NULL};
    if (!start_ffmpeg(self, output, error))
        return false;
    char header[64] = "";
    bool came = program_read(self->ffmpeg, header, sizeof header - 1) ||
                program_finish(self->ffmpeg, error);
    program_close(self->ffmpeg);
    self->ffmpeg = NULL;
    if (!came)
        return loom_fail_in(error, "%s is no video that can be read", self->path);
    long width = number_after(header, " W"), height = number_after(header, " H");
    self->frames_in = number_after(header, " F");
    self->seconds = number_after(header, ":");
    if (self->frames_in <= 0 || self->seconds <= 0)
        return loom_fail(error, "%s has no frames", self->path);
    *size = (LoomSensor){(int32_t)width, (int32_t)height};
    return size_check(self->path, width, height, error);
}

Footage *footage_open(const char *path, LoomSensor size, FootageFacts *facts, LoomError *error)
{
    Footage *self = memory_new(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (Footage){path, is_image_path(path) && !size.width, .frames_in = 1, .seconds = 1};
    LoomSensor stored = {0};
    bool opened = self->still ? image_read(path, &self->frame, error) : probe(self, &stored, error);
    if (self->still)
        stored = (LoomSensor){self->frame.width, self->frame.height};
    size = size.width ? size : stored;
    *facts = (FootageFacts){size, stored, (double)self->frames_in / (double)self->seconds};
    if (opened && (self->still || footage_resize(self, size, error)))
        return self;
    footage_close(self);
    return NULL;
}

bool footage_resize(Footage *footage, LoomSensor size, LoomError *error)
{
    picture_free(&footage->frame);
    return picture_create(&footage->frame, size.width, size.height, error);
}

static bool start_decoding(Footage *self, LoomError *error)
{
    char scale[96], rate[48];
    snprintf(scale, sizeof scale, "scale=%d:%d:flags=area+accurate_rnd+full_chroma_int",
             self->frame.width, self->frame.height);
    snprintf(rate, sizeof rate, "%ld/%ld", self->frames_in, self->seconds);
    return start_ffmpeg(
        self,
        (const char *[]){"-vf", scale, "-r", rate, "-pix_fmt", "rgb24", "-f", "rawvideo", NULL},
        error);
}

bool footage_next(Footage *footage, const Picture **frame, int64_t *t_us, LoomError *error)
{
    *t_us = llround((double)footage->frames * 1e6 * (double)footage->seconds /
                    (double)footage->frames_in);
    *frame = footage->still && footage->frames ? NULL : &footage->frame;
    footage->frames++;
    if (footage->still)
        return true;
    if (!footage->ffmpeg && !start_decoding(footage, error))
        return false;
    size_t bytes = (size_t)footage->frame.width * footage->frame.height * sizeof(Colour);
    if (program_read(footage->ffmpeg, footage->frame.pixels, bytes) == bytes)
        return true;
    *frame = NULL;
    return program_finish(footage->ffmpeg, error) || loom_fail_in(error, "%s", footage->path);
}

void footage_close(Footage *footage)
{
    if (!footage)
        return;
    program_close(footage->ffmpeg);
    picture_free(&footage->frame);
    free(footage);
}
