#include "nn/cpu/int8_calibration.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

enum {
    MOST_SAMPLES = 64
};

struct Calibration {
    size_t samples, next_update;
    float (*sorted)[MOST_SAMPLES]; /* for each channel, its mean in each sample */
    double *sums;                  /* room for one sample's */
    float *means;
};

Calibration *calibration_new(const Operation *operation, LoomNetwork *network)
{
    size_t channels = (size_t)operation->inputs[0]->extent.channels;
    Arena *arena = &network->arena;
    LoomError *error = network->error;
    Calibration *self = arena_alloc(arena, sizeof *self, error);
    bool made =
        self && (self->sorted = arena_alloc(arena, channels * sizeof *self->sorted, error)) &&
        (self->sums = arena_alloc(arena, channels * sizeof *self->sums, error)) &&
        (self->means = arena_alloc(arena, convolution_fan_in(operation) * sizeof(float), error));
    network->has_stateful_operation = true;
    return made ? self : NULL;
}

static void add_sample(Calibration *self, Extent extent, const float *value)
{
    memset(self->sums, 0, extent.channels * sizeof *self->sums);
    for (size_t left = extent_pixels(extent); left; left--)
        for (int channel = 0; channel < extent.channels; channel++)
            self->sums[channel] += *value++;
    for (int channel = 0; channel < extent.channels; channel++) {
        double sum = self->sums[channel];
        float mean = isfinite(sum) ? (float)(sum / (double)extent_pixels(extent)) : 0;
        float *first = self->sorted[channel], *place = first + self->samples;
        for (; place > first && place[-1] > mean; place--)
            *place = place[-1];
        *place = mean;
    }
    self->samples++;
}

/* The share of the outputs along an axis for which a tap lies inside the image. */
static float share_inside(LoomAxis axis, int tap, int inputs, int outputs)
{
    int inside = 0;
    for (int output = 0; output < outputs; output++) {
        int place = output * axis.stride - axis.before + tap;
        inside += place >= 0 && place < inputs;
    }
    return (float)inside / (float)outputs;
}

/* By the median sample, so that a faulty one does not spoil the rest of the run. */
static void update_means(Calibration *self, const Operation *operation)
{
    Extent from = operation->inputs[0]->extent, to = operation->output->extent;
    LoomAxis x = operation->convolution.window.x, y = operation->convolution.window.y;
    size_t taps = (size_t)x.size * y.size;
    for (int tap = 0; tap < (int)taps; tap++) {
        float share = share_inside(y, tap / x.size, from.height, to.height) *
                      share_inside(x, tap % x.size, from.width, to.width);
        for (size_t channel = 0; channel < (size_t)from.channels; channel++)
            self->means[channel * taps + tap] = share * self->sorted[channel][self->samples / 2];
    }
}

/* The means change ever more seldom, since the weights are rounded again each time. */
bool calibration_observe(Calibration *self, const Operation *operation, const OperationPass *pass)
{
    Extent extent = operation->inputs[0]->extent;
    size_t count = MIN(pass->samples, MOST_SAMPLES - self->samples);
    for (size_t sample = 0; sample < count; sample++)
        add_sample(self, extent, (const float *)pass->inputs[0] + sample * extent_floats(extent));
    if (!count || self->samples < self->next_update)
        return false;
    self->next_update = MIN(2 * self->samples + 1, MOST_SAMPLES);
    update_means(self, operation);
    return true;
}

const float *calibration_means(const Calibration *self)
{
    return self->means;
}
