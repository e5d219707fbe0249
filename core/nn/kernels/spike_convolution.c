#include "nn/kernels/spike_convolution.h"

#include "base/numbers.h"
#include "data/message.h"
#include "nn/kernels/membrane.h"

enum {
    MOST_VECTORS = MIN(64 / LANES, 8)
};

typedef uint32_t Unsigneds __attribute__((vector_size(sizeof(Floats))));
typedef uint16_t Shorts __attribute__((vector_size(sizeof(Floats))));

/* Calls a function with a slice's vectors as a constant, so that its loops over them unroll. */
#define WITH_VECTORS(function, band, ...)                                                          \
    ((band)->slice == LANES       ? function(1, band, __VA_ARGS__)                                 \
     : (band)->slice == 2 * LANES ? function(2, band, __VA_ARGS__)                                 \
     : (band)->slice == 4 * LANES ? function(4, band, __VA_ARGS__)                                 \
                                  : function(MOST_VECTORS, band, __VA_ARGS__))

#define EACH_VECTOR(i)                                                                             \
    UNROLLED                                                                                       \
    for (int(i) = 0; (i) < vectors; (i)++)

#define EACH_SLICE(which)                                                                          \
    UNROLLED                                                                                       \
    for (int(which) = 0; (which) <= walk->int16; (which)++)

/* Where one bin of an output pixel finds its spikes, under one row of the filter. */
typedef struct {
    const uint32_t *starts;
    ptrdiff_t shift; /* shift + entry is a place in the weights */
} Run;

/* How runs follow each other. */
typedef struct {
    const uint32_t *entries, *starts;
    int rows, columns, bins, blocks, stride;
    size_t bin_step, block_step, row_step;
    ptrdiff_t slice_shift, pixel_shift;
    bool int16;
} Walk;

static int slice_for(int outputs)
{
    int vectors = MOST_VECTORS;
    while (DIVIDE_UP(outputs, LANES) % vectors)
        vectors /= 2;
    return vectors * LANES;
}

INLINE void load_slice(int vectors, Floats *slice, const float *from, int left)
{
    EACH_VECTOR (i)
        slice[i] = load_some(from + i * LANES, i + 1 < vectors ? LANES : left - i * LANES);
}

INLINE void store_slice(int vectors, float *to, const Floats *slice, int left)
{
    EACH_VECTOR (i)
        store_some(to + i * LANES, slice[i], i + 1 < vectors ? LANES : left - i * LANES);
}

INLINE Walk walk_of(const Band *band, int first_channel, bool int16)
{
    const Geometry *shape = band->geometry;
    size_t bin_step = band_line_starts(band);
    return (Walk){band->entries,
                  band->starts,
                  band->bottom - band->top,
                  output_width(shape),
                  shape->bins,
                  band_blocks(band),
                  shape->stride,
                  bin_step,
                  bin_step * shape->bins,
                  bin_step * shape->bins * band_blocks(band),
                  (ptrdiff_t)fan_in(shape) * first_channel >> int16,
                  (ptrdiff_t)shape->inputs * band->slice,
                  int16};
}

/* The first bin's run. */
INLINE Run run_at(const Walk *walk, int row, int column, int filter_y, int block)
{
    int x = column * walk->stride;
    return (Run){walk->starts + (row * walk->stride + filter_y) * walk->row_step +
                     block * walk->block_step + x,
                 walk->slice_shift + (3 * filter_y - x) * walk->pixel_shift};
}

/* Adds the rows that a run's spikes select to `values`, or `values` to those rows. */
INLINE void visit_run(int vectors, bool into_rows, const Walk *walk, Run run, float *rows,
                      Floats *values)
{
    for (size_t at = run.starts[0], end = run.starts[3]; at < end; at++) {
        Floats *row = (Floats *)(rows + (run.shift + walk->entries[at]));
        EACH_VECTOR (i) {
            if (into_rows)
                row[i] += values[i];
            else if (walk->int16)
                values[i] = (Floats)((Shorts)values[i] + (Shorts)row[i]);
            else
                values[i] += row[i];
        }
    }
}

/* All three rows of the filter, for a band that is taken whole. `run` is the first row's. */
INLINE void visit_filter(int vectors, bool into_rows, const Walk *walk, Run run, float *rows,
                         Floats *values)
{
    UNROLLED
    for (int y = 0; y < 3; y++, run.starts += walk->row_step, run.shift += 3 * walk->pixel_shift)
        visit_run(vectors, into_rows, walk, run, rows, values);
}

/*
 * For one in parts: the whole band under one block of one row of the filter at a time, so that
 * those weights stay in the first-level cache. `values` has a slice every `pitch` floats.
 */
INLINE void visit_blocks(int vectors, bool into_rows, Walk walk, float *rows, float *values,
                         size_t pitch, int left)
{
    for (int part = 0; part < 3 * walk.blocks; part++) {
        float *cell = values;
        for (int row = 0; row < walk.rows; row++)
            for (int column = 0; column < walk.columns; column++) {
                Run run = run_at(&walk, row, column, part / walk.blocks, part % walk.blocks);
                for (int bin = 0; bin < walk.bins;
                     bin++, run.starts += walk.bin_step, cell += pitch) {
                    Floats slice[MOST_VECTORS] = {0};
                    if (into_rows || part > 0) {
                        if (run.starts[0] == run.starts[3])
                            continue;
                        load_slice(vectors, slice, cell, left);
                    }
                    visit_run(vectors, into_rows, &walk, run, rows, slice);
                    if (!into_rows)
                        store_slice(vectors, cell, slice, left);
                }
            }
    }
}

/* The sums of the first or second of the slices that they are for. */
INLINE Floats slice_sums(const Walk *walk, Floats sums, int which)
{
    Ints upper = which ? (Ints)sums : (Ints)((Unsigneds)sums << 16);
    return walk->int16 ? __builtin_convertvector(upper >> 16, Floats) : sums;
}

/* Steps one pixel's neurons through the bins. Without `ready` sums it makes its own. */
INLINE void fire_pixel(int vectors, const Walk *walk, Run run, const float *weights,
                       const float *ready, const Neurons *neurons, int channel, float *membranes,
                       uint16_t *spikes)
{
    int slice = vectors * LANES;
    int left = walk->int16 ? slice : neurons->channels - channel;
    Floats scale[2][MOST_VECTORS];
    Floats shift[2][MOST_VECTORS];
    Floats membrane[2][MOST_VECTORS] = {0};
    EACH_SLICE (which) {
        load_slice(vectors, scale[which], neurons->scale + channel + which * slice, left);
        load_slice(vectors, shift[which], neurons->shift + channel + which * slice, left);
    }
    for (int bin = 0; bin < walk->bins; bin++, run.starts += walk->bin_step) {
        Floats sums[MOST_VECTORS] = {0};
        if (ready)
            load_slice(vectors, sums, ready + bin * slice, slice);
        else
            visit_filter(vectors, false, walk, run, (float *)weights, sums);
        EACH_SLICE (which) {
            ptrdiff_t at = (ptrdiff_t)bin * neurons->channels + which * slice;
            if (membranes)
                load_slice(vectors, membrane[which], membranes + at, left);
            uint64_t bits = 0;
            EACH_VECTOR (i) {
                Floats current =
                    slice_sums(walk, sums[i], which) * scale[which][i] + shift[which][i];
                bits |= (uint64_t)step_membrane(&membrane[which][i], current, neurons->rate)
                        << i * LANES;
            }
            if (membranes)
                store_slice(vectors, membranes + at, membrane[which], left);
            store_spikes(spikes + bin * spike_words(neurons->channels), channel + which * slice,
                         slice, bits);
        }
    }
}

INLINE void fire_slice(int vectors, const Band *band, bool int16, int channel, const float *weights,
                       Neurons neurons, float *membranes, uint16_t *spikes)
{
    Walk walk = walk_of(band, channel, int16);
    int slice = vectors * LANES;
    float *ready = band_in_parts(band) ? band->partial_sums : NULL;
    if (ready)
        visit_blocks(vectors, false, walk, (float *)weights, ready, slice, slice);
    size_t cell = 0;
    for (int row = 0; row < walk.rows; row++)
        for (int column = 0; column < walk.columns; column++, cell += walk.bins) {
            Run run = run_at(&walk, row, column, 0, 0);
            uint16_t *words = spikes + cell * spike_words(neurons.channels);
            /* The usual case of the largest layers gets code of its own, without the branches. */
            if (!ready && !membranes)
                fire_pixel(vectors, &walk, run, weights, NULL, &neurons, channel, NULL, words);
            else
                fire_pixel(vectors, &walk, run, weights, ready ? ready + cell * slice : NULL,
                           &neurons, channel,
                           membranes ? membranes + cell * neurons.channels + channel : NULL, words);
        }
}

static void fire(const Band *band, const float *weights, const Neurons *neurons, float *membranes,
                 uint16_t *spikes)
{
    for (int channel = 0; channel < neurons->channels; channel += band->slice << band->int16)
        if (band->int16)
            WITH_VECTORS(fire_slice, band, true, channel, weights, *neurons, membranes, spikes);
        else
            WITH_VECTORS(fire_slice, band, false, channel, weights, *neurons, membranes, spikes);
}

/* Sets a slice of `values` to its sums of rows, or adds it to those rows. */
INLINE void visit_slice(int vectors, const Band *band, bool into_rows, int channel, float *rows,
                        float *values)
{
    Walk walk = walk_of(band, channel, false);
    int channels = band->geometry->outputs;
    float *cell = values + channel;
    if (band_in_parts(band)) {
        visit_blocks(vectors, into_rows, walk, rows, cell, channels, channels - channel);
        return;
    }
    for (int row = 0; row < walk.rows; row++)
        for (int column = 0; column < walk.columns; column++) {
            Run run = run_at(&walk, row, column, 0, 0);
            for (int bin = 0; bin < walk.bins;
                 bin++, run.starts += walk.bin_step, cell += channels) {
                Floats slice[MOST_VECTORS] = {0};
                if (into_rows)
                    load_slice(vectors, slice, cell, channels - channel);
                visit_filter(vectors, into_rows, &walk, run, rows, slice);
                if (!into_rows)
                    store_slice(vectors, cell, slice, channels - channel);
            }
        }
}

static void sum(const Band *band, const float *weights, float *sums)
{
    for (int channel = 0; channel < band->geometry->outputs; channel += band->slice)
        WITH_VECTORS(visit_slice, band, false, channel, (float *)weights, sums);
}

static void backward(const Band *band, const float *gradient, float *weight_gradient)
{
    for (int channel = 0; channel < band->geometry->outputs; channel += band->slice)
        WITH_VECTORS(visit_slice, band, true, channel, weight_gradient, (float *)gradient);
}

const SpikeConvolutionKernels KERNELS(spike_convolution) = {slice_for, fire, sum, backward};
