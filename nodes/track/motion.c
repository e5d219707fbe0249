#include "motion.h"

#include <math.h>

#include "base/numbers.h"

/* Lengths here are in the object's own sizes, so that no setting depends on the sensor. */
#define BOX_NOISE 0.08    /* the standard deviation of a detector's centres */
#define SIZE_NOISE 0.17   /* and of the logarithm of its sides */
#define ACCELERATION 3.0  /* the variance that velocity gains in a second */
#define FIRST_SPEED 12.0  /* the standard deviation of a new object's velocity */
#define REST_NOISE 0.2    /* that of the place where a stopped object is seen again */
#define REST_COST 1.0     /* of having stopped at all */
#define FASTEST_STOP 6.0  /* nothing stops dead from this speed */
#define LEAVING_SPEED 0.4 /* outwards, at the view's edge */
#define CUT_SHARE 0.7     /* with less than this in view, an outbound object has left */
#define SIZE_GAIN 0.4     /* of each box, in the running size */
#define NEAR_PIXELS 0.5   /* added to the noise, for tiny boxes */
#define FARTHEST_BOX 8.0  /* in standard deviations */

enum {
    COAST_US = 1500000, /* an unseen object is taken to move on for this long */
    GONE_US = 250000,
};

static double centre_of(const LoomBox *box, int axis)
{
    return axis ? box->y + box->h / 2.0 : box->x + box->w / 2.0;
}

static double size_of(const LoomBox *box, int axis)
{
    return axis ? box->h : box->w;
}

static double square(double value)
{
    return value * value;
}

/* The unit of length along an axis. A thin object moves sideways by more than its width says. */
static double unit_of(const Motion *motion, int axis)
{
    double own = motion->axes[axis].size, other = motion->axes[!axis].size;
    return sqrt(own * sqrt(own * other));
}

static double box_variance(double unit)
{
    return square(BOX_NOISE * unit + NEAR_PIXELS);
}

static double seconds_since(const Motion *motion, int64_t t)
{
    return (double)(t - motion->t) * 1e-6;
}

static double speed_of(const Motion *motion)
{
    const MotionAxis *x = &motion->axes[0], *y = &motion->axes[1];
    return hypot(x->velocity, y->velocity) / MAX(x->size, y->size);
}

Motion motion_start(const LoomBox *box, int64_t t, LoomSensor view)
{
    Motion motion = {.largest = MAX(box->w, box->h), .box = *box, .t = t};
    for (int i = 0; i < 2; i++)
        motion.axes[i] = (MotionAxis){.centre = centre_of(box, i),
                                      .size = size_of(box, i),
                                      .whole_size = size_of(box, i),
                                      .view = i ? view.height : view.width};
    for (int i = 0; i < 2; i++) {
        double unit = unit_of(&motion, i);
        motion.axes[i].centre_variance = box_variance(unit);
        motion.axes[i].velocity_variance =
            square(MIN(FIRST_SPEED * unit, MAX(view.width, view.height)));
    }
    return motion;
}

static MotionAxis predicted(MotionAxis axis, double unit, double seconds)
{
    double gained = ACCELERATION * square(unit) * seconds;
    axis.centre += axis.velocity * seconds;
    axis.centre_variance +=
        seconds * (2 * axis.covariance + seconds * (axis.velocity_variance + gained / 3));
    axis.covariance += seconds * (axis.velocity_variance + gained / 2);
    axis.velocity_variance += gained;
    return axis;
}

/* Of two errors under Student's t with 4 degrees of freedom: a shaken camera makes boxes jump. */
static double surprise(double squared_errors)
{
    return 3 * log1p(squared_errors / 4);
}

static double cost_of_moving(const Motion *motion, const LoomBox *box, int64_t t)
{
    double errors = 0, spread = 1;
    for (int i = 0; i < 2; i++) {
        double unit = unit_of(motion, i);
        MotionAxis axis = predicted(motion->axes[i], unit, seconds_since(motion, t));
        double variance = axis.centre_variance + box_variance(unit);
        errors += square(centre_of(box, i) - axis.centre) / variance;
        spread *= variance / square(unit);
    }
    bool possible = t - motion->t <= COAST_US && errors < square(FARTHEST_BOX);
    return possible ? surprise(errors) + log(spread) / 2 : INFINITY;
}

static double cost_of_resting(const Motion *motion, const LoomBox *box)
{
    double errors = 0;
    for (int i = 0; i < 2; i++)
        errors += square((centre_of(box, i) - centre_of(&motion->box, i)) /
                         (REST_NOISE * unit_of(motion, i)));
    bool possible = errors < square(FARTHEST_BOX) && speed_of(motion) < FASTEST_STOP;
    return possible ? surprise(errors) + 2 * log(REST_NOISE) + REST_COST : INFINITY;
}

double motion_cost(const Motion *motion, const LoomBox *box, int64_t t)
{
    double place = fmin(cost_of_moving(motion, box, t), cost_of_resting(motion, box));
    if (place == INFINITY)
        return place;
    double errors =
        square(log(box->w / motion->axes[0].size)) + square(log(box->h / motion->axes[1].size));
    return place + surprise(errors / square(SIZE_NOISE));
}

/* Whether the last box, moved by `travel`, reaches the edge at 0 (side -1) or the other (1). */
static bool reaches_edge(const Motion *motion, int i, int side, double travel)
{
    double view = motion->axes[i].view, size = size_of(&motion->box, i);
    double outwards = side * (centre_of(&motion->box, i) + travel - view / 2);
    return outwards + size / 2 + 2 * sqrt(box_variance(size)) >= view / 2;
}

static void correct(MotionAxis *axis, double centre, double noise)
{
    double variance = axis->centre_variance + noise, error = centre - axis->centre;
    axis->centre += axis->centre_variance / variance * error;
    axis->velocity += axis->covariance / variance * error;
    axis->velocity_variance -= square(axis->covariance) / variance;
    axis->centre_variance *= noise / variance;
    axis->covariance *= noise / variance;
}

void motion_update(Motion *motion, const LoomBox *box, int64_t t)
{
    bool rested = cost_of_resting(motion, box) < cost_of_moving(motion, box, t);
    double seconds = seconds_since(motion, t);
    const double units[] = {unit_of(motion, 0), unit_of(motion, 1)};
    motion->box = *box;
    motion->t = t;
    for (int i = 0; i < 2; i++) {
        MotionAxis *axis = &motion->axes[i];
        if (rested) {
            /* It may go on as it came, or any other way. */
            axis->centre = centre_of(box, i);
            axis->centre_variance = box_variance(units[i]);
            axis->covariance = 0;
            axis->velocity_variance = square(axis->velocity) + square(2 * units[i]);
            axis->velocity = 0;
        } else {
            *axis = predicted(*axis, units[i], seconds);
            correct(axis, centre_of(box, i), box_variance(units[i]));
        }
        axis->size += SIZE_GAIN * (size_of(box, i) - axis->size);
        bool cut = reaches_edge(motion, i, -1, 0) || reaches_edge(motion, i, 1, 0);
        axis->whole_size = cut ? MAX(axis->whole_size, axis->size) : axis->size;
        motion->largest = MAX(motion->largest, axis->size);
    }
}

/* It has shrunk to half, and is now a speck. */
static bool has_receded(const Motion *motion)
{
    const MotionAxis *x = &motion->axes[0], *y = &motion->axes[1];
    return MAX(x->size, y->size) < MIN(motion->largest / 2, MAX(x->view, y->view) / 20);
}

int64_t motion_patience_us(const Motion *motion, int64_t window_us, int64_t rest_us)
{
    bool too_fast = speed_of(motion) >= FASTEST_STOP;
    int64_t patience_us = too_fast || has_receded(motion) ? COAST_US : rest_us;
    for (int i = 0; i < 2; i++) {
        const MotionAxis *axis = &motion->axes[i];
        int side = axis->velocity < 0 ? -1 : 1;
        if (!reaches_edge(motion, i, side, axis->velocity * 2e-6 * (double)window_us) ||
            reaches_edge(motion, i, -side, 0))
            continue;
        double speed = fabs(axis->velocity) / axis->size, size = size_of(&motion->box, i);
        double room = axis->view / 2 - side * (centre_of(&motion->box, i) - axis->view / 2);
        bool cut = MIN(size, room + size / 2) < CUT_SHARE * axis->whole_size;
        if (speed >= FASTEST_STOP || (cut && speed > LEAVING_SPEED / 4))
            patience_us = GONE_US;
        else if (speed > LEAVING_SPEED)
            patience_us = MIN(patience_us, COAST_US);
    }
    return MIN(patience_us, rest_us);
}
