/*
 * A sequence of frames in a file. By its extension, that is a GIF or MP4 made by the ffmpeg
 * program, or else a PNG with a contact sheet: up to nine frames, spread over the whole sequence.
 */
#ifndef PICTURE_PICTURE_FILE_H
#define PICTURE_PICTURE_FILE_H

#include "picture/picture.h"

#define PICTURE_EXTENSIONS ".png|.gif|.mp4"

typedef struct PictureFile PictureFile;

/*
 * Zeroed, a video has one frame for each window, which lasts as long, but from 20 ms to 1 s.
 * Otherwise it follows the stream's clock, and repeats or skips windows to do so.
 */
typedef struct {
    double fps, speed;
    int keeps_pauses;
} Playback;

/* Rows of an option table, for a state whose Playback is named `playback`. */
#define PLAYBACK_OPTIONS(State)                                                                    \
    LOOM_NUMBER(State, playback.fps, "fps", "",                                                    \
                "a video's frames a second; windows are repeated or skipped to keep the speed",    \
                .min = 0.1, .max = 1000),                                                          \
        LOOM_NUMBER(State, playback.speed, "speed", "", "1 is real time, and 0.1 slow motion",     \
                    .min = 1e-6, .max = 1e6),                                                      \
        LOOM_CHOICE(State, playback.keeps_pauses, "pauses", "shorten",                             \
                    "shorten cuts a silence to half a second of video", .choices = "shorten|keep")

PictureFile *picture_file_create(const char *path, int width, int height, int64_t window_us,
                                 Playback playback, LoomError *error);

/* No file, but a window on the screen, in which ffplay shows each frame as it is added. */
PictureFile *picture_file_show(const char *title, int width, int height, LoomError *error);

/*
 * The picture to draw a message's windows on, and then to add. NULL if the file would not show it:
 * a sheet takes few, a video may skip some, above all `idle` ones, and the screen takes none once
 * the user has closed it.
 */
const Picture *picture_file_next(PictureFile *file, const LoomHeader *header, bool idle);

bool picture_file_add(PictureFile *file, LoomError *error);

/* A file without frames gets one that says so. */
bool picture_file_commit(PictureFile *file, LoomError *error);

/* NULL is harmless. */
void picture_file_close(PictureFile *file);

#endif
