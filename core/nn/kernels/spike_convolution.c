#include "nn/kernels/spike_convolution.h"

#include "base/numbers.h"
#include "data/message.h"
#include "nn/kernels/membrane.h"

enum {
    MOST_VECTORS = MIN(64 / LANES, 8)
};

/* Calls a function with a slice's vectors as a constant, so that its loops over them unroll. */
#define WITH_VECTORS(function, band, ...)                                                          \
    ((band)->slice == LANES       ? function(1, band, __VA_ARGS__)                                 \
     : (band)->slice == 2 * LANES ? function(2, band, __VA_ARGS__)                                 \
     : (band)->slice == 4 * LANES ? function(4, band, __VA_ARGS__)                                 \
                                  : function(MOST_VECTORS, band, __VA_ARGS__))

#define EACH_VECTOR(i)                                                                             \
    UNROLLED                                                                                       \
    for (int(i) = 0; (i) < vectors; (i)++)

/* Where a pixel of the output finds its spikes, and the weights that they select. */
typedef struct {
    const uint32_t *entries;
    const uint32_t *starts; /* of the first bin, at the top left of the filter */
    size_t bin_step, row_step;
    ptrdiff_t shift, filter_row; /* shift + entry is a place in the slice's weights */
} Field;

static int slice_for(int outputs)
{
    int vectors = MOST_VECTORS;
    while (DIVIDE_UP(outputs, LANES) % vectors)
        vectors /= 2;
    return vectors * LANES;
}

INLINE Field field_at(const Band *band, int first_channel, int row, int column)
{
    const Geometry *shape = band->geometry;
    ptrdiff_t pixel_floats = (ptrdiff_t)shape->inputs * band->slice;
    size_t bin_step = band_line_starts(band);
    size_t row_step = bin_step * shape->bins;
    return (Field){band->entries,
                   band->starts + (row * row_step + column) * shape->stride,
                   bin_step,
                   row_step,
                   (ptrdiff_t)fan_in(shape) * first_channel - pixel_floats * column * shape->stride,
                   3 * pixel_floats};
}

/* Adds the rows that a bin's spikes select to `values`, or `values` to those rows. */
INLINE void visit_rows(int vectors, bool into_rows, Field field, int bin, float *rows,
                       Floats *values)
{
    const uint32_t *starts = field.starts + bin * field.bin_step;
    UNROLLED
    for (int y = 0; y < 3; y++, starts += field.row_step, field.shift += field.filter_row)
        for (size_t at = starts[0], end = starts[3]; at < end; at++) {
            Floats *row = (Floats *)(rows + (field.shift + field.entries[at]));
            EACH_VECTOR (i) {
                if (into_rows)
                    row[i] += values[i];
                else
                    values[i] += row[i];
            }
        }
}

INLINE void sum_rows(int vectors, Field field, int bin, const float *weights, Floats *sums)
{
    EACH_VECTOR (i)
        sums[i] = splat(0);
    visit_rows(vectors, false, field, bin, (float *)weights, sums);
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

INLINE void fire_slice(int vectors, const Band *band, int channel, const float *weights,
                       Neurons neurons, float *membranes, uint16_t *spikes)
{
    int left = neurons.channels - channel;
    int columns = output_width(band->geometry);
    Floats scale[MOST_VECTORS];
    Floats shift[MOST_VECTORS];
    load_slice(vectors, scale, neurons.scale + channel, left);
    load_slice(vectors, shift, neurons.shift + channel, left);
    size_t at = (size_t)channel;
    for (int row = 0; row < band->bottom - band->top; row++)
        for (int column = 0; column < columns; column++) {
            Field field = field_at(band, channel, row, column);
            Floats membrane[MOST_VECTORS] = {0};
            for (int bin = 0; bin < neurons.bins; bin++, at += neurons.channels) {
                Floats sums[MOST_VECTORS];
                sum_rows(vectors, field, bin, weights, sums);
                if (membranes)
                    load_slice(vectors, membrane, membranes + at, left);
                uint64_t bits = 0;
                EACH_VECTOR (i) {
                    Floats current = sums[i] * scale[i] + shift[i];
                    bits |= (uint64_t)step_membrane(&membrane[i], current, neurons.rate)
                            << i * LANES;
                }
                if (membranes)
                    store_slice(vectors, membranes + at, membrane, left);
                store_spikes(spikes, channel, vectors * LANES, bits);
                spikes += spike_words(neurons.channels);
            }
        }
}

static void fire(const Band *band, const float *weights, const Neurons *neurons, float *membranes,
                 uint16_t *spikes)
{
    for (int channel = 0; channel < neurons->channels; channel += band->slice)
        WITH_VECTORS(fire_slice, band, channel, weights, *neurons, membranes, spikes);
}

INLINE void sum_slice(int vectors, const Band *band, int channel, const float *weights, float *sums)
{
    Geometry shape = *band->geometry;
    int columns = output_width(&shape);
    size_t at = (size_t)channel;
    for (int row = 0; row < band->bottom - band->top; row++)
        for (int column = 0; column < columns; column++) {
            Field field = field_at(band, channel, row, column);
            for (int bin = 0; bin < shape.bins; bin++, at += shape.outputs) {
                Floats slice[MOST_VECTORS];
                sum_rows(vectors, field, bin, weights, slice);
                store_slice(vectors, sums + at, slice, shape.outputs - channel);
            }
        }
}

static void sum(const Band *band, const float *weights, float *sums)
{
    for (int channel = 0; channel < band->geometry->outputs; channel += band->slice)
        WITH_VECTORS(sum_slice, band, channel, weights, sums);
}

INLINE void backward_slice(int vectors, const Band *band, int channel, const Blend *blend,
                           const float *sums, float *gradient, float *weight_gradient)
{
    Geometry shape = *band->geometry;
    int left = shape.outputs - channel;
    int columns = output_width(&shape);
    Floats of_gradient[MOST_VECTORS];
    Floats of_value[MOST_VECTORS];
    Floats constant[MOST_VECTORS];
    load_slice(vectors, of_gradient, blend->of_gradient + channel, left);
    load_slice(vectors, of_value, blend->of_value + channel, left);
    load_slice(vectors, constant, blend->constant + channel, left);
    size_t at = (size_t)channel;
    for (int row = 0; row < band->bottom - band->top; row++)
        for (int column = 0; column < columns; column++) {
            Field field = field_at(band, channel, row, column);
            for (int bin = 0; bin < shape.bins; bin++, at += shape.outputs) {
                Floats back[MOST_VECTORS];
                Floats value[MOST_VECTORS];
                load_slice(vectors, back, gradient + at, left);
                load_slice(vectors, value, sums + at, left);
                EACH_VECTOR (i)
                    back[i] = back[i] * of_gradient[i] + (value[i] * of_value[i] + constant[i]);
                store_slice(vectors, gradient + at, back, left);
                if (weight_gradient)
                    visit_rows(vectors, true, field, bin, weight_gradient, back);
            }
        }
}

static void backward(const Band *band, const Blend *blend, const float *sums, float *gradient,
                     float *weight_gradient)
{
    for (int channel = 0; channel < band->geometry->outputs; channel += band->slice)
        WITH_VECTORS(backward_slice, band, channel, blend, sums, gradient, weight_gradient);
}

const SpikeConvolutionKernels KERNELS(spike_convolution) = {slice_for, fire, sum, backward};
