#include "picture/picture_file.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/extension.h"
#include "base/memory.h"
#include "base/output_file.h"
#include "base/program.h"
#include "picture/sheet.h"

enum {
    /* Players slow down a GIF whose frames are any shorter. */
    SHORTEST_FRAME_US = 20000,
    USUAL_FRAME_US = 50000,
    LONGEST_FRAME_US = 1000000,
    LONGEST_IDLE_US = 500000,
    /* A sheet of larger frames than this shows fewer, so that it can still be read on a screen. */
    WIDEST_SMALL_FRAME = 800,
};

struct PictureFile {
    OutputFile *output; /* NULL for a window */
    Program *ffmpeg;    /* or ffplay; NULL for a sheet, and once a window is closed */
    Sheet sheet;
    Picture frame;
    double frame_us, idle_us; /* of the video's time */
    Playback playback;        /* its speed is 0 unless it follows the clock */
    double owed;              /* frames, less than one */
    int64_t repeats;          /* of the frame at hand */
    int64_t t_end;            /* of the latest window */
    bool has_frames, begun;
};

/* clang-format off */
/* Players want even sides. Events are speckle, on which looking ahead only costs time. */
static const char *const mp4_arguments[] = {
    "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709", "-colorspace", "bt709",
    "-pix_fmt", "yuv420p", "-c:v", "libx264", "-preset", "veryfast", "-crf", "22",
    "-bf", "0", "-x264-params", "rc-lookahead=0:weightp=0", "-movflags", "+faststart",
    "-f", "mp4", "-y", NULL};
/* One palette for the whole video would hold every frame in memory. */
static const char *const gif_arguments[] = {
    "-vf", "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none",
    "-f", "gif", "-y", NULL};
/* ffplay would buffer frames, pace them by its own clock, and need a sound device. */
static const char *const window_arguments[] = {
    "-probesize", "32", "-max_delay", "0", "-threads", "1", "-framedrop", "-vf", "setpts=0",
    "-an", "-autoexit", "-window_title", NULL};
/* clang-format on */

/* Starts a program of FFmpeg's that reads frames, with these further arguments and a last one. */
static bool start_program(PictureFile *file, const char *name, const char *const *further,
                          const char *last, LoomError *error)
{
    char size[32], rate[32];
    snprintf(size, sizeof size, "%dx%d", file->frame.width, file->frame.height);
    snprintf(rate, sizeof rate, "%.12g", 1e6 / file->frame_us);
    const char *arguments[48] = {
        name,          "-v", "error",      "-f", "rawvideo", "-pixel_format", "rgb24",
        "-video_size", size, "-framerate", rate, "-i",       "pipe:0"};
    const char **next = arguments;
    while (*next)
        next++;
    while (*further)
        *next++ = *further++;
    *next = last;
    file->ffmpeg = program_start(arguments, error);
    return file->ffmpeg;
}

static bool start_ffmpeg(PictureFile *file, const char *const *encoding, LoomError *error)
{
    /* The prefix keeps a name from being read as an option or an address. */
    char target[PATH_MAX + 64];
    snprintf(target, sizeof target, "file:%s", output_file_working_path(file->output));
    return start_program(file, "ffmpeg", encoding, target, error) ||
           loom_fail_in(error, "cannot make a video (a .png needs no other program)");
}

static const char *const *encoding_of(const char *path)
{
    if (has_extension(path, ".mp4"))
        return mp4_arguments;
    return has_extension(path, ".gif") ? gif_arguments : NULL;
}

static double frame_us_of(int64_t window_us, Playback playback)
{
    if (playback.fps > 0)
        return 1e6 / playback.fps;
    double frame_us = (double)window_us / (playback.speed > 0 ? playback.speed : 1);
    return window_us > 0 ? fmin(fmax(frame_us, SHORTEST_FRAME_US), LONGEST_FRAME_US)
                         : USUAL_FRAME_US;
}

PictureFile *picture_file_create(const char *path, int width, int height, int64_t window_us,
                                 Playback playback, LoomError *error)
{
    if (playback.fps * SHORTEST_FRAME_US > 1e6 && has_extension(path, ".gif")) {
        loom_fail(error, "a GIF has at most 50 frames a second; an MP4 can have more");
        return NULL;
    }
    if (playback.speed == 0 && (playback.fps > 0 || playback.keeps_pauses))
        playback.speed = 1;
    PictureFile *file = memory_new(sizeof *file, error);
    if (!file)
        return NULL;
    *file = (PictureFile){.output = output_file_open(path, error),
                          .sheet.tiles = width > WIDEST_SMALL_FRAME ? 4 : SHEET_MOST_TILES,
                          .frame_us = frame_us_of(window_us, playback),
                          .playback = playback,
                          .owed = 0.5,
                          .repeats = 1};
    const char *const *encoding = encoding_of(path);
    if (file->output && picture_create(&file->frame, width, height, error) &&
        (!encoding || start_ffmpeg(file, encoding, error)))
        return file;
    picture_file_close(file);
    return NULL;
}

PictureFile *picture_file_show(const char *title, int width, int height, LoomError *error)
{
    /* Without either, ffplay would draw off the screen and say nothing. */
    if (!getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY") && !getenv("SDL_VIDEODRIVER")) {
        loom_fail(error, "there is no screen to show a window on: DISPLAY is not set");
        return NULL;
    }
    PictureFile *file = memory_new(sizeof *file, error);
    if (!file)
        return NULL;
    *file = (PictureFile){.frame_us = SHORTEST_FRAME_US, .repeats = 1};
    if (picture_create(&file->frame, width, height, error) &&
        start_program(file, "ffplay", window_arguments, title, error))
        return file;
    picture_file_close(file);
    return NULL;
}

/* A frame or a window by count stands for the time since the one before. */
static double frames_due(PictureFile *file, const LoomHeader *header)
{
    bool follows = file->begun && !(header->flags & LOOM_RESET) && header->t_end >= file->t_end;
    double span_us = (double)header->t_end - (double)(follows ? file->t_end : header->t_start);
    file->owed += span_us / file->playback.speed / file->frame_us;
    double due = fmax(floor(file->owed), !file->begun);
    file->owed -= due;
    file->t_end = header->t_end;
    file->begun = true;
    return due;
}

const Picture *picture_file_next(PictureFile *file, const LoomHeader *header, bool idle)
{
    if (!file->output)
        return file->ffmpeg ? &file->frame : NULL;
    if (!file->ffmpeg)
        return !idle && sheet_wants_next(&file->sheet) ? &file->frame : NULL;
    double frames = file->playback.speed > 0 ? frames_due(file, header) : (double)header->windows;
    if (idle && !file->playback.keeps_pauses)
        frames = fmin(frames, ceil((LONGEST_IDLE_US - file->idle_us) / file->frame_us));
    file->idle_us = idle ? file->idle_us + frames * file->frame_us : 0;
    if (frames < 1)
        return NULL;
    file->repeats = (int64_t)fmin(frames, 1e18);
    return &file->frame;
}

bool picture_file_add(PictureFile *file, LoomError *error)
{
    const Picture *frame = &file->frame;
    file->has_frames = true;
    if (!file->ffmpeg)
        return sheet_add(&file->sheet, frame, error);
    size_t bytes = (size_t)frame->width * (size_t)frame->height * sizeof(Colour);
    int64_t written = 0;
    while (written < file->repeats && program_write(file->ffmpeg, frame->pixels, bytes, error))
        written++;
    if (written == file->repeats)
        return true;
    LoomError ignored;
    if (file->output || !program_finish(file->ffmpeg, &ignored))
        return false;
    program_close(file->ffmpeg); /* the user has closed the window */
    file->ffmpeg = NULL;
    return true;
}

static bool write_sheet(PictureFile *file, LoomError *error)
{
    Picture picture;
    if (!sheet_compose(&file->sheet, &picture, error))
        return false;
    bool written = picture_write_png(&picture, file->output, error);
    picture_free(&picture);
    return written;
}

bool picture_file_commit(PictureFile *file, LoomError *error)
{
    if (!file->output)
        return true;
    if (!file->has_frames) {
        picture_text(&file->frame, (Area){8, 4, file->frame.width, 16}, "no events", COLOUR_TEXT);
        if (!picture_file_add(file, error))
            return false;
    }
    return (file->ffmpeg ? program_finish(file->ffmpeg, error) : write_sheet(file, error)) &&
           output_file_commit(file->output, error);
}

void picture_file_close(PictureFile *file)
{
    if (!file)
        return;
    program_close(file->ffmpeg);
    output_file_close(file->output);
    sheet_free(&file->sheet);
    picture_free(&file->frame);
    free(file);
}
