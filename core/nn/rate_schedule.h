/* How the learning rate changes over a training. */
#ifndef NN_RATE_SCHEDULE_H
#define NN_RATE_SCHEDULE_H

#include <evloom/node.h>

enum {
    SCHEDULE_CONSTANT,
    SCHEDULE_LINEAR,
    SCHEDULE_COSINE,
    SCHEDULE_PLATEAU, /* constant, but for plateau_share() */
};

typedef struct {
    int shape;
    double peak;
    int64_t warmup;
    double first_share, last_share;
    int64_t patience;
} Schedule;

/* The rate for the update that follows `step` finished ones, out of `steps`. */
double schedule_rate(const Schedule *schedule, int64_t step, int64_t steps);

/*
 * The share of the rate that is left after these validations. As in PyTorch, it halves whenever
 * more than `patience` of them in a row have set no record. `sign` is 1 for a maximum, else -1.
 */
double plateau_share(const Schedule *schedule, const LoomPoint *points, size_t count, int sign);

#endif
