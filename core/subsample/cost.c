#include "subsample/cost.h"

#include <math.h>

#include "base/numbers.h"

enum {
    REMEMBERED = 192, /* windows */
    LEVEL_REMEMBERED = 6,
    FEWEST_TO_JUDGE = 4,
};

/* No event has a negative cost, and neither has an empty window. */
static double within_reason(const Cost *cost, double slope)
{
    return fmax(0, fmin(slope, cost->seconds / fmax(cost->events, 1)));
}

static double raw_slope(const Cost *cost)
{
    return cost->events_spread > 0 ? cost->covariance / cost->events_spread : 0;
}

static double slope_error(const Cost *cost)
{
    if (cost->samples < FEWEST_TO_JUDGE || cost->events_spread <= 0)
        return INFINITY;
    double unexplained = cost->seconds_spread - raw_slope(cost) * cost->covariance;
    unexplained = fmax(unexplained, pow(0.02 * cost->seconds, 2));
    return sqrt(unexplained / cost->events_spread / (double)MIN(cost->samples - 2, REMEMBERED));
}

static double on_line(const Cost *cost, double events)
{
    return cost->seconds + within_reason(cost, raw_slope(cost)) * (events - cost->events);
}

void cost_learn(Cost *cost, double events, double seconds)
{
    double expected = on_line(cost, events);
    if (expected > 0) {
        /* One stall of the machine must not bend the line. */
        seconds = fmin(seconds, 10 * cost->seconds * fmax(events / fmax(cost->events, 1), 1));
        cost->level += (fmin(seconds / expected, 5) - cost->level) / LEVEL_REMEMBERED;
    } else {
        cost->level = 1;
    }
    cost->samples++;
    double weight = 1 / (double)MIN(cost->samples, REMEMBERED);
    double more = events - cost->events, longer = seconds - cost->seconds;
    cost->events += weight * more;
    cost->seconds += weight * longer;
    cost->events_spread = (1 - weight) * (cost->events_spread + weight * more * more);
    cost->seconds_spread = (1 - weight) * (cost->seconds_spread + weight * longer * longer);
    cost->covariance = (1 - weight) * (cost->covariance + weight * more * longer);
}

double cost_seconds(const Cost *cost, double events)
{
    return cost->level * on_line(cost, events);
}

double cost_events(const Cost *cost, double seconds)
{
    double slope = cost->level * within_reason(cost, raw_slope(cost));
    double spare = seconds - cost_seconds(cost, 0);
    return slope > 0 ? spare / slope : copysign(INFINITY, spare);
}

double cost_least_events(const Cost *cost, double hope)
{
    double slope = within_reason(cost, raw_slope(cost) + hope * slope_error(cost));
    return slope > 0 ? (cost->seconds / slope - cost->events) / 2 : INFINITY;
}
