/* Frames that come in, with their times: a video, a folder of timed images, or one image. */
#ifndef DATASETS_FOOTAGE_H
#define DATASETS_FOOTAGE_H

#include "picture/raster.h"

typedef struct {
    LoomSensor size;    /* as stored, but upright */
    double interval_us; /* the mean distance between frames */
} FootageFacts;

typedef struct Footage Footage;

/* Unless `rate` is 0, frames come so many to a second, whatever their times. The path must last. */
Footage *footage_open(const char *path, double rate, FootageFacts *facts, LoomError *error);

/*
 * The next frame, brought to this size by averaging areas, which lasts until the next call; NULL
 * after the last. A video's times begin at 0, and a folder's are those that it states.
 */
bool footage_next(Footage *self, LoomSensor size, const Raster **frame, int64_t *t_us,
                  LoomError *error);

/* Before the first frame: 16-bit frames use only so many bits, and are scaled to full range. */
void footage_set_bits(Footage *self, int bits);

/* After the last frame: whether 16-bit frames used at most 12 bits, and that was not set. */
bool footage_lacks_range(const Footage *self);

/* After the last frame: the sign that a video is cut short or damaged, or NULL. */
const char *footage_damage(const Footage *self);

/* NULL is harmless. */
void footage_close(Footage *self);

#endif
