#include "nn/rate_schedule.h"

#include <math.h>

static double between(double from, double to, double share)
{
    return from + (to - from) * share;
}

double schedule_rate(const Schedule *schedule, int64_t step, int64_t steps)
{
    int64_t warmup = schedule->warmup;
    if (step < warmup)
        return schedule->peak * between(schedule->first_share, 1, (double)step / (double)warmup);
    double gone = (double)(step - warmup) / (double)(steps - warmup);
    double fall = schedule->shape == SCHEDULE_LINEAR   ? gone
                  : schedule->shape == SCHEDULE_COSINE ? (1 - cos(M_PI * gone)) / 2
                                                       : 0;
    return schedule->peak * between(1, schedule->last_share, fall);
}

double plateau_share(const Schedule *schedule, const LoomPoint *points, size_t count, int sign)
{
    const double least_gain = 1e-4;
    double share = 1, record = NAN;
    int64_t waited = 0;
    for (size_t i = 0; i < count; i++) {
        double value = sign * points[i].value;
        if (isnan(record) || value > record + least_gain * fabs(record)) {
            record = value;
            waited = 0;
        } else if (++waited > schedule->patience) {
            share /= 2;
            waited = 0;
        }
    }
    return fmax(share, schedule->last_share);
}
