/* Frames that come in: a JPEG, PNG or BMP image, or any video that the ffmpeg program reads. */
#ifndef PICTURE_FOOTAGE_H
#define PICTURE_FOOTAGE_H

#include "picture/picture.h"

/* Whether the path's extension is a video's. Graphs that take one repeat the list. */
bool is_video_path(const char *path);

typedef struct {
    LoomSensor size, stored_size;
    double frames_per_second; /* a video of varying rate repeats or skips frames to keep this one */
} FootageFacts;

typedef struct Footage Footage;

/* Unless `size` is zero, frames are brought to it by averaging areas. The path must last. */
Footage *footage_open(const char *path, LoomSensor size, FootageFacts *facts, LoomError *error);

/* Gives a video another size, before its first frame. */
bool footage_resize(Footage *footage, LoomSensor size, LoomError *error);

/* The next frame, which lasts until the next call, and its time from 0; NULL after the last. */
bool footage_next(Footage *footage, const Picture **frame, int64_t *t_us, LoomError *error);

/* NULL is harmless. */
void footage_close(Footage *footage);

#endif
