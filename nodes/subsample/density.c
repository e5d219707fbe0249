/* Favours events with many recent neighbours of their own polarity. */
#include <evloom/numbers.h>

#include <math.h>

#include "kernels/density.h"
#include "setting.h"

typedef struct {
    int64_t size, tau_us;
    const DensityKernels *kernels;
    DensityField *field;
} Density;

static const LoomOption options[] = {
    LOOM_INTEGER(Density, size, "size", "7", "the odd side of the neighbourhood, in pixels",
                 .min = 1, .max = DENSITY_MAX_SIZE),
    LOOM_DURATION(Density, tau_us, "tau", "30ms", "the time in which a neighbour fades to 1/e",
                  .min = 1, .max = 100e6),
    {0},
};

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    (void)node;
    Density *self = state;
    self->kernels = PICK_KERNELS(density);
    plan->warm_up_us = self->tau_us;
    return require_odd(self->size, error) && require_setting(plan, "theta", plan->theta > 0, error);
}

/* A Gaussian of sigma size / 5, cut at four sigma, with its tails mirrored back into the window. */
static void find_taps(DensityField *field)
{
    const int size = field->size;
    const double sigma = size / 5.0;
    const int reach = (int)lround(4 * sigma);
    double taps[DENSITY_MAX_SIZE] = {0}, sum = 0;
    for (int offset = -reach; offset <= reach; offset++) {
        int at = (size / 2 + offset + 2 * size) % (2 * size);
        double weight = exp(-0.5 * offset * offset / (sigma * sigma));
        taps[MIN(at, 2 * size - 1 - at)] += weight;
        sum += weight;
    }
    for (int i = 0; i < size; i++) {
        field->taps[i] = (float)(taps[i] / sum);
        for (int shift = 0; shift < DENSITY_STRIP; shift++)
            field->spread[shift][shift + i] = field->taps[i];
    }
}

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    Density *self = state;
    DensityField *field = self->field = loom_subsampler_alloc(sizeof *field, error);
    if (!field)
        return false;
    field->size = (int)self->size;
    field->tau_us = self->tau_us;
    find_taps(field);
    field->polarity_cells = (sensor.height + field->size) * DENSITY_STRIP;
    field->strip_cells = 2 * field->polarity_cells;
    int strips = sensor.width / DENSITY_STRIP + density_strips(field->size) + 1;
    field->pages = DIVIDE_UP((size_t)strips * (size_t)field->strip_cells, DENSITY_PAGE);
    field->cells = loom_subsampler_alloc(field->pages * DENSITY_PAGE * sizeof(float), error);
    field->written = loom_subsampler_alloc(field->pages, error);
    return field->cells && field->written;
}

static void score(void *state, const LoomEvents *events, float *scores)
{
    Density *self = state;
    self->kernels->score(self->field, events, scores);
}

LOOM_SUBSAMPLER(subsample_density, Density,
                .about = "Favours events with many recent neighbours of their own polarity.",
                .options = options, .prepare = prepare, .start = start, .score = score);
