#include "nn/feature_loss.h"

#include <string.h>

#include "base/cores.h"
#include "nn/kernels/products.h"

#define LEAST_VARIANCE 1e-8

/* The parts of the saved. Matrices are stored as panels. */
typedef struct {
    FeatureComparison of;
    const ProductKernels *kernels;
    size_t floats, cells; /* of a sample, and of a Gram matrix */
    float *slope;         /* the matrix that takes centred features to their gradient */
    float *products;      /* a matrix for each of the target's samples, then the features' */
    float *centred;       /* those samples */
    float *gradient;
} Style;

/* With a gap, since a product reads past its sample while another core writes the next. */
static size_t centred_pitch(const FeatureComparison *of)
{
    return of->positions * of->channels + PANEL_UNIT;
}

static Style style_of(const FeatureComparison *of)
{
    Style style = {*of, PICK_KERNELS(products), of->positions * of->channels,
                   panels_floats(of->channels, (int)of->channels), .slope = of->saved};
    style.products = style.slope + style.cells;
    style.centred = style.products + 2 * of->samples * style.cells;
    return style;
}

size_t feature_loss_bytes(const FeatureComparison *of)
{
    size_t cells = panels_floats(of->channels, (int)of->channels);
    size_t floats = cells + 2 * of->samples * (cells + centred_pitch(of));
    return of->measure == MEASURE_SQUARES ? 0 : floats * sizeof(float);
}

static size_t cell_of(size_t channels, size_t row, size_t column)
{
    size_t panel = column / PANEL;
    return panel * PANEL * channels + row * panel_width((int)channels, panel) + column % PANEL;
}

static Patches centred_sample(const Style *style, size_t index)
{
    size_t channels = style->of.channels;
    return plain_patches(style->centred + index * centred_pitch(&style->of), style->of.positions,
                         channels, channels);
}

static void multiply_sample(void *context, size_t chunk)
{
    const Style *style = context;
    const FeatureComparison of = style->of;
    const float *from =
        (chunk < of.samples ? of.target : of.features) + chunk % of.samples * style->floats;
    float *centred = style->centred + chunk * centred_pitch(&of);
    float *product = style->products + chunk * style->cells;
    float *means = memset(product, 0, of.channels * sizeof(float)); /* until it is needed */
    for (size_t i = 0; i < style->floats; i += of.channels)
        for (size_t channel = 0; channel < of.channels; channel++)
            means[channel] += from[i + channel];
    for (size_t channel = 0; channel < of.channels; channel++)
        means[channel] /= (float)of.positions;
    for (size_t i = 0; i < style->floats; i += of.channels)
        for (size_t channel = 0; channel < of.channels; channel++)
            centred[i + channel] = from[i + channel] - means[channel];
    style->kernels->correlate(&(Correlation){centred_sample(style, chunk),
                                             centred,
                                             {.pitch = of.channels},
                                             (int)of.channels,
                                             .panels = product});
}

static double sum_of_samples(const Style *style, size_t first, size_t cell)
{
    double sum = 0;
    for (size_t sample = first; sample < first + style->of.samples; sample++)
        sum += style->products[sample * style->cells + cell];
    return sum;
}

static double style_loss(const FeatureComparison *of)
{
    Style style = style_of(of);
    cores_split(2 * of->samples, multiply_sample, &style);
    double scale = 1, divisor = (double)(of->channels * of->channels);
    if (of->measure == MEASURE_GRAM) {
        scale /= (double)(of->samples * of->positions);
        double trace = 0;
        for (size_t i = 0; i < of->channels; i++)
            trace += scale * sum_of_samples(&style, 0, cell_of(of->channels, i, i));
        divisor *= trace / (double)of->channels + LEAST_VARIANCE;
    }
    double squares = 0, steepness = 4 * of->weight * scale / divisor;
    memset(style.slope, 0, style.cells * sizeof(float));
    for (size_t i = 0; i < of->channels * of->channels; i++) {
        size_t cell = cell_of(of->channels, i / of->channels, i % of->channels);
        double difference =
            scale * (sum_of_samples(&style, of->samples, cell) - sum_of_samples(&style, 0, cell));
        squares += difference * difference;
        style.slope[cell] = (float)(steepness * difference);
    }
    return of->weight * squares / divisor;
}

double feature_loss(const FeatureComparison *of)
{
    if (of->measure != MEASURE_SQUARES)
        return style_loss(of);
    size_t count = of->samples * of->positions * of->channels;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = of->features[i] - of->target[i];
        squares += difference * difference;
    }
    return of->weight * squares / (double)count;
}

static void slope_sample(void *context, size_t sample)
{
    const Style *style = context;
    style->kernels->weigh(&(Weighing){
        centred_sample(style, style->of.samples + sample), style->slope, (int)style->of.channels,
        style->gradient + sample * style->floats, .spacing.pitch = style->of.channels});
}

void feature_loss_gradient(const FeatureComparison *of, float *gradient)
{
    if (of->measure != MEASURE_SQUARES) {
        Style style = style_of(of);
        style.gradient = gradient;
        cores_split(of->samples, slope_sample, &style);
        return;
    }
    size_t count = of->samples * of->positions * of->channels;
    float steepness = (float)(2 * of->weight / (double)count);
    for (size_t i = 0; i < count; i++)
        gradient[i] = steepness * (of->features[i] - of->target[i]);
}
