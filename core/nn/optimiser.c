#include "nn/optimiser.h"

#include <math.h>

#include "nn/kernels/channelwise.h"
#include "nn/kernels/optimiser.h"

void optimiser_update(const OptimiserSettings *settings, const Update *update,
                      const Trainable *trainable)
{
    bool decoupled = settings->method == OPTIMISER_ADAMW;
    Coefficients by = {
        .scale = (float)update->scale,
        .clip = settings->clip_value > 0 ? (float)settings->clip_value : INFINITY,
        .coupled_decay = decoupled ? 0 : (float)settings->weight_decay,
        .kept = decoupled ? (float)(1 - update->rate * settings->weight_decay) : 1,
        .momentum = (float)settings->momentum,
        .fresh_share = (float)(1 - settings->momentum),
        .rate = (float)update->rate,
    };
    if (settings->method == OPTIMISER_SGD) {
        PICK_KERNELS(optimiser)->sgd(by, trainable);
        return;
    }
    by.rate = (float)(update->rate / (1 - pow(settings->momentum, (double)update->number)));
    by.square_correction = (float)(1 / sqrt(1 - pow(ADAM_BETA2, (double)update->number)));
    PICK_KERNELS(optimiser)->adam(by, trainable);
}

double squared_norm(const float *values, size_t count)
{
    return PICK_KERNELS(optimiser)->squared_norm(values, count);
}

void accumulate_floats(float *sums, const float *terms, size_t count)
{
    PICK_KERNELS(channelwise)->add(count, terms, sums);
}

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
