/*
 * Where one object is, and where it may turn up: a Kalman filter of constant velocity on its box's
 * centre. An event camera does not see what stands still, so an object that is no longer seen may
 * have moved on or have stopped, and both are tried.
 */
#ifndef TRACK_MOTION_H
#define TRACK_MOTION_H

#include <evloom/node.h>

/* Along x or y, in pixels and seconds. */
typedef struct {
    double centre, velocity;
    double centre_variance, covariance, velocity_variance;
    double size;
    double whole_size; /* before the view's edge cut it */
    double view;
} MotionAxis;

/* As of the last box. */
typedef struct {
    MotionAxis axes[2];
    double largest; /* of its longer side, so far */
    LoomBox box;
    int64_t t;
} Motion;

/* Boxes must be finite and have an area, and times must not fall. */
Motion motion_start(const LoomBox *box, int64_t t, LoomSensor view);
void motion_update(Motion *motion, const LoomBox *box, int64_t t);

/* The negative log-likelihood of the box's place and size. About -2 is usual, and 4 far off. */
double motion_cost(const Motion *motion, const LoomBox *box, int64_t t);

/* How long it may still turn up after its last box: `rest_us` unless it seems to have left. */
int64_t motion_patience_us(const Motion *motion, int64_t window_us, int64_t rest_us);

#endif
