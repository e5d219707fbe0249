/*
 * A sequence of frames in a file. By its extension, that is a GIF or MP4 made by the ffmpeg
 * program, or else a PNG with a contact sheet: up to nine frames, spread over the whole sequence.
 */
#ifndef PICTURE_PICTURE_FILE_H
#define PICTURE_PICTURE_FILE_H

#include "picture/picture.h"

#define PICTURE_EXTENSIONS ".png|.gif|.mp4"

typedef struct PictureFile PictureFile;

/* A video shows each frame for its stream's `window_us`, but for 20 ms to 1 s. */
PictureFile *picture_file_create(const char *path, int width, int height, int64_t window_us,
                                 LoomError *error);

/* No file, but a window on the screen, in which ffplay shows each frame as it is added. */
PictureFile *picture_file_show(const char *title, int width, int height, LoomError *error);

/*
 * The picture to draw the next frame on, and then to add. NULL if the file would not show it: a
 * sheet takes few, a video only half a second's worth of `idle` ones in a row, and a window none
 * once the user has closed it.
 */
const Picture *picture_file_next(PictureFile *file, bool idle);

bool picture_file_add(PictureFile *file, LoomError *error);

/* A file without frames gets one that says so. */
bool picture_file_commit(PictureFile *file, LoomError *error);

/* NULL is harmless. */
void picture_file_close(PictureFile *file);

#endif
