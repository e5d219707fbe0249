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

void loom_adam_step(const LoomParameter *parameter, float *moments, int64_t step, double rate)
{
    size_t count = parameter->count;
    optimiser_update(
        &(OptimiserSettings){OPTIMISER_ADAM, .momentum = 0.9},
        &(Update){.number = step, .rate = rate, .scale = 1},
        &(Trainable){count, parameter->values, parameter->gradient, moments, moments + count});
}

double squared_norm(const float *values, size_t count)
{
    return PICK_KERNELS(optimiser)->squared_norm(values, count);
}

void accumulate_floats(float *sums, const float *terms, size_t count)
{
    PICK_KERNELS(channelwise)->add(count, terms, sums);
}
