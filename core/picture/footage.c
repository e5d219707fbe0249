#include "picture/footage.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/extension.h"
#include "base/memory.h"
#include "base/program.h"
#include "picture/image.h"

struct Footage {
    const char *path;
    bool still; /* an image that needs no ffmpeg */
    Program *ffmpeg;
    Picture frame;
    long frames_in, seconds; /* its rate */
    int64_t frames;
};

bool is_video_path(const char *path)
{
    return has_extension(path, ".mp4|.m4v|.mov|.mkv|.avi|.webm|.mpg|.gif|.y4m");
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
    return image_check_size(self->path, width, height, error);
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
