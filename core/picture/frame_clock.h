/* From a video's time stamps to microseconds since its first frame. */
#ifndef PICTURE_FRAME_CLOCK_H
#define PICTURE_FRAME_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* Set the first two, and zero the rest. */
typedef struct {
    double tick_us, interval_us; /* a stamp's unit, and the stated distance between frames */
    int64_t frames;
    double origin_us, last_us;
    bool uneven;    /* a frame has strayed from the stated rate */
    bool went_back; /* as in files that were joined; such a frame follows the one before it */
} FrameClock;

/*
 * The next frame's time, which never falls. A frame without a stamp has NAN. While the stamps are
 * the stated rate's, rounded to their ticks, the times are that rate's own.
 */
int64_t frame_clock_next(FrameClock *clock, double stamp);

#endif
