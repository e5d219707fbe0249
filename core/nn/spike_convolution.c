#include "nn/spike_convolution.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "data/message.h"

enum {
    MOST_BAND_ROWS = 4,
    CACHED_PIXELS = 160,
    GRADIENT_PARTS = 8,
    INT16_UNIT = 32,              /* channels that fill the widest vector */
    MOST_INT16_WEIGHTS = 9 * 256, /* of a channel; more would leave each under seven bits */
};

typedef struct Job {
    const SpikeConvolution *convolution;
    const SpikeListKernels *lists;
    const SpikeConvolutionKernels *kernels;
    const uint8_t *input;
    size_t bands, chunks;
    /* `cell` counts the pixels' bins before the band, through the batch. */
    void (*work)(const struct Job *job, const Band *band, size_t chunk, size_t cell);
    atomic_bool failed;

    const Neurons *neurons;
    const Blend *blend;
    float *membranes, *sums, *gradient, *partial_gradients;
    uint16_t *spikes;
} Job;

static int slice_of(const Geometry *geometry)
{
    return PICK_KERNELS(spike_convolution)->slice_for(geometry->outputs);
}

static Band band_of(const SpikeConvolution *convolution, int top, int bottom)
{
    Geometry floats = convolution->geometry;
    floats.outputs >>= convolution->int16;
    return (Band){&convolution->geometry, convolution->counts,        top, bottom,
                  slice_of(&floats),      .int16 = convolution->int16};
}

static size_t sliced_floats(const Geometry *geometry)
{
    int slice = slice_of(geometry);
    return fan_in(geometry) * ROUND_UP(geometry->outputs, slice);
}

/* The geometry of the one slice that begins at this channel. */
static Geometry slice_at(const Geometry *geometry, int channel)
{
    Geometry part = *geometry;
    int slice = slice_of(geometry);
    part.outputs = MIN(slice, geometry->outputs - channel);
    return part;
}

bool spike_convolution_prepare(SpikeConvolution *convolution, const float *weights,
                               LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    size_t bytes = sliced_floats(geometry) * sizeof(float);
    float *sliced = workspace_reserve(&convolution->weights, bytes, error);
    if (!sliced)
        return false;
    memset(sliced, 0, bytes);
    for (int channel = 0; channel < geometry->outputs; channel += slice_of(geometry)) {
        Geometry part = slice_at(geometry, channel);
        size_t at = channel * fan_in(geometry);
        weights_to_matrix(&part, weights + at, sliced + at, slice_of(geometry));
    }
    return true;
}

/* Rounding may add half a unit to each weight. */
static double unit_for(const float *filter, size_t count)
{
    double above = 0, below = 0;
    for (size_t i = 0; i < count; i++) {
        above += fmaxf(filter[i], 0);
        below += fmaxf(-filter[i], 0);
    }
    return fmax(fmax(above, below), FLT_MIN) / (INT16_MAX - (double)count / 2);
}

bool spike_convolution_prepare_int16(SpikeConvolution *convolution, const float *weights,
                                     float *scale, LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    size_t count = fan_in(geometry), inputs = (size_t)geometry->inputs, taps = count / inputs;
    convolution->int16 =
        !convolution->counts && geometry->outputs % INT16_UNIT == 0 && count <= MOST_INT16_WEIGHTS;
    if (!convolution->int16)
        return spike_convolution_prepare(convolution, weights, error);
    size_t slice = (size_t)band_of(convolution, 0, 0).slice;
    int16_t *units =
        workspace_reserve(&convolution->weights, count * geometry->outputs * sizeof *units, error);
    for (size_t channel = 0; units && channel < (size_t)geometry->outputs; channel++) {
        const float *filter = weights + channel * count;
        double unit = unit_for(filter, count);
        int16_t *column = units + channel / (2 * slice) * 2 * slice * count + channel % slice * 2 +
                          channel / slice % 2;
        for (size_t input = 0; input < inputs; input++)
            for (size_t tap = 0; tap < taps; tap++)
                column[(tap * inputs + input) * 2 * slice] = (int16_t)lrint(*filter++ / unit);
        scale[channel] *= (float)unit;
    }
    return units;
}

/* Partial sums must stay in the second-level cache. */
static int band_rows(const SpikeConvolution *convolution)
{
    const Geometry *geometry = &convolution->geometry;
    Band band = band_of(convolution, 0, 0);
    int cached = MAX(CACHED_PIXELS / output_width(geometry), 1);
    return band_in_parts(&band) ? MIN(cached, MOST_BAND_ROWS) : MOST_BAND_ROWS;
}

static size_t cells_of(const Band *band)
{
    return (size_t)(band->bottom - band->top) * output_width(band->geometry) * band->geometry->bins;
}

static bool list_band(const Job *job, size_t sample, Band *band)
{
    const Geometry *shape = band->geometry;
    const uint8_t *input =
        job->input + sample * shape->height * input_row_bytes(shape, band->counts);
    size_t sums = job->neurons && !neurons_are_plain(job->neurons) ? cells_of(band) * shape->outputs
                  : band_in_parts(band)                            ? cells_of(band) * band->slice
                                                                   : 0;
    size_t starts =
        band_line_starts(band) * shape->bins * band_blocks(band) * band_input_rows(band);
    size_t entries = job->lists->count(band, input);
    band->partial_sums =
        cores_scratch(sums * sizeof(float) + (starts + entries) * sizeof(uint32_t));
    if (!band->partial_sums)
        return false;
    band->starts = (uint32_t *)(band->partial_sums + sums);
    band->entries = band->starts + starts;
    job->lists->list(band, input);
    return true;
}

static void run_chunk(void *context, size_t chunk)
{
    Job *job = context;
    const Geometry *geometry = &job->convolution->geometry;
    int height = output_height(geometry);
    int rows = band_rows(job->convolution);
    size_t sample_bands = DIVIDE_UP(height, rows);
    size_t end = job->bands * (chunk + 1) / job->chunks;
    for (size_t index = job->bands * chunk / job->chunks; index < end; index++) {
        size_t sample = index / sample_bands;
        int top = (int)(index % sample_bands) * rows;
        Band band = band_of(job->convolution, top, MIN(top + rows, height));
        size_t cell = (sample * height + top) * output_width(geometry) * geometry->bins;
        if (list_band(job, sample, &band))
            job->work(job, &band, chunk, cell);
        else
            job->failed = true;
    }
}

static bool run(Job *job, size_t samples, const void *input, LoomError *error)
{
    job->lists = PICK_KERNELS(spike_lists);
    job->kernels = PICK_KERNELS(spike_convolution);
    job->input = input;
    int rows = band_rows(job->convolution);
    job->bands = samples * DIVIDE_UP(output_height(&job->convolution->geometry), rows);
    job->chunks = job->chunks ? job->chunks : job->bands;
    cores_split(job->chunks, run_chunk, job);
    return !job->failed || loom_fail(error, "out of memory for the list of spikes");
}

static void fire_band(const Job *job, const Band *band, size_t chunk, size_t cell)
{
    (void)chunk;
    int outputs = band->geometry->outputs;
    const float *weights = job->convolution->weights.data;
    float *membranes = job->membranes ? job->membranes + cell * outputs : NULL;
    uint16_t *spikes = job->spikes + cell * spike_words(outputs);
    if (neurons_are_plain(job->neurons)) {
        job->kernels->fire(band, weights, job->neurons, membranes, spikes);
        return;
    }
    job->kernels->sum(band, weights, band->partial_sums);
    PICK_KERNELS(neuron)->fire(job->neurons, cells_of(band) / band->geometry->bins,
                               band->partial_sums, membranes, spikes);
}

bool spike_convolution_fire(const SpikeConvolution *convolution, size_t samples, const void *input,
                            const Neurons *neurons, float *membranes, uint16_t *spikes,
                            LoomError *error)
{
    Job job = {convolution, .work = fire_band, .neurons = neurons, .membranes = membranes,
               .spikes = spikes};
    return run(&job, samples, input, error);
}

static void sum_band(const Job *job, const Band *band, size_t chunk, size_t cell)
{
    (void)chunk;
    job->kernels->sum(band, job->convolution->weights.data,
                      job->sums + cell * band->geometry->outputs);
}

bool spike_convolution_sum(const SpikeConvolution *convolution, size_t samples, const void *input,
                           float *sums, LoomError *error)
{
    Job job = {convolution, .work = sum_band, .sums = sums};
    return run(&job, samples, input, error);
}

static void backward_band(const Job *job, const Band *band, size_t chunk, size_t cell)
{
    size_t at = cell * band->geometry->outputs;
    int outputs = band->geometry->outputs;
    PICK_KERNELS(channelwise)
        ->blend((Rows){cells_of(band), outputs, .pitch = outputs}, job->blend, job->sums + at,
                job->gradient + at, job->gradient + at);
    if (job->partial_gradients)
        job->kernels->backward(band, job->gradient + at,
                               job->partial_gradients + chunk * sliced_floats(band->geometry));
}

bool spike_convolution_backward(SpikeConvolution *convolution, size_t samples, const void *input,
                                const Blend *blend, const float *sums, float *gradient,
                                float *weight_gradient, LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    Job job = {convolution, .work = backward_band, .blend = blend, .sums = (float *)sums,
               .gradient = gradient};
    if (!weight_gradient)
        return run(&job, samples, input, error);

    size_t floats = sliced_floats(geometry);
    size_t bytes = GRADIENT_PARTS * floats * sizeof(float);
    float *partials = workspace_reserve(&convolution->partial_gradients, bytes, error);
    if (!partials)
        return false;
    job.partial_gradients = memset(partials, 0, bytes);
    job.chunks = GRADIENT_PARTS;
    if (!run(&job, samples, input, error))
        return false;
    for (size_t part = 1; part < GRADIENT_PARTS; part++)
        PICK_KERNELS(channelwise)->add(floats, partials + part * floats, partials);
    for (int channel = 0; channel < geometry->outputs; channel += slice_of(geometry)) {
        Geometry part = slice_at(geometry, channel);
        size_t at = channel * fan_in(geometry);
        weights_add_matrix(&part, weight_gradient + at, partials + at, slice_of(geometry));
    }
    return true;
}

void spike_convolution_free(SpikeConvolution *convolution)
{
    free(convolution->weights.data);
    free(convolution->partial_gradients.data);
}
