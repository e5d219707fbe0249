/* Reading a video in any container and codec that FFmpeg's libraries know. */
#ifndef PICTURE_VIDEO_H
#define PICTURE_VIDEO_H

#include "picture/raster.h"

/* Whether the file's contents are a video's. */
bool video_probe(const char *path);

typedef struct Video Video;

typedef struct {
    LoomSensor size;    /* upright */
    double interval_us; /* the mean distance between frames */
} VideoFacts;

/* Opens its first video stream. Only local files are ever read. The path must last. */
Video *video_open(const char *path, VideoFacts *facts, LoomError *error);

/*
 * The next frame, upright and of this size, and its time since the first. After the last it
 * empties the raster.
 */
bool video_next(Video *self, LoomSensor size, Raster *frame, int64_t *t_us, LoomError *error);

/* After the last frame: the sign that the file is cut short or damaged, or NULL. */
const char *video_damage(const Video *self);

/* NULL is harmless. */
void video_close(Video *self);

#endif
