#include "nn/separable.h"

#include <string.h>

#include "base/cores.h"
#include "nn/kernels/depthwise.h"
#include "nn/kernels/products.h"

enum {
    POINTWISE_FLOATS = 3 << 11, /* in a band, of input and output together */
    POINTWISE_PIXELS = 2 * PRODUCT_ROWS,
    FEW_PIXELS = 16 * PRODUCT_ROWS, /* below which bands are measured more finely */
    HEAVY_WEIGHTS = 1 << 14,        /* above which twice the pixels share each reading of them */
    DEPTHWISE_FLOATS = 1 << 15,
    DEPTHWISE_ROWS = 8,
    CHUNK_BANDS = 8,
    FEWEST_CHUNKS = 4,
    /* With fewer products than this, a job is done before it could reach another core. */
    SPLIT_PRODUCTS = 1 << 16,
};

/*
 * Nearly equal runs of lines in each image, which begin at multiples of `unit`. Pointwise, the
 * batch is one image and a pixel is a line.
 */
typedef struct {
    size_t images, lines, line_pixels, unit;
    size_t bands, band_lines; /* in an image, and in the longest band */
} Banding;

typedef struct {
    size_t image;
    int top, bottom;
    size_t first, pixels; /* counted through the batch */
    bool last;            /* of its chunk; what follows may be another core's, and is not fetched */
} Band;

typedef struct {
    const Separable *separable;
    const Geometry *geometry;
    Banding banding;
    const Finish *finish;
    Operand output;
    const Moments *moments;
    const SeparableGradients *gradients;
    size_t parts;
    float *partials;
} Job;

/* An even number of bands, so that two cores can each keep one half of every tensor. */
static Banding in_bands(Banding banding, size_t usual_lines)
{
    size_t units = DIVIDE_UP(banding.lines, banding.unit);
    banding.bands = MIN(2 * MAX(DIVIDE_UP(banding.lines, usual_lines) / 2, 1), units);
    banding.band_lines = DIVIDE_UP(units, MAX(banding.bands, 1)) * banding.unit;
    return banding;
}

/* Forward, bands are of the output; backward, of the input. */
static Banding banding_of(const Separable *separable, bool forward)
{
    const Geometry *geometry = &separable->convolution->geometry;
    if (!separable->depthwise) {
        size_t lines = separable->samples * geometry->width * geometry->height;
        size_t pixels = POINTWISE_FLOATS / (geometry->inputs + geometry->outputs);
        size_t fewest = POINTWISE_PIXELS << (geometry->inputs * geometry->outputs > HEAVY_WEIGHTS);
        return in_bands(
            (Banding){1, lines, 1, .unit = lines < FEW_PIXELS ? TILE_ROWS : PRODUCT_ROWS},
            ROUND_UP(MAX(pixels, fewest), PRODUCT_ROWS));
    }
    size_t lines = (size_t)(forward ? output_height(geometry) : geometry->height);
    size_t line_pixels = (size_t)(forward ? output_width(geometry) : geometry->width);
    size_t line_floats =
        (size_t)geometry->width * geometry->outputs * (forward ? geometry->stride : 1);
    return in_bands((Banding){separable->samples, lines, line_pixels, .unit = 1},
                    MAX(DEPTHWISE_FLOATS / line_floats, DEPTHWISE_ROWS));
}

static size_t band_count(Banding banding)
{
    return banding.images * banding.bands;
}

static size_t band_top(Banding banding, size_t band)
{
    size_t units = DIVIDE_UP(banding.lines, banding.unit);
    return MIN(units * band / banding.bands * banding.unit, banding.lines);
}

static Band band_at(Banding banding, size_t index)
{
    size_t image = index / banding.bands;
    size_t top = band_top(banding, index % banding.bands);
    size_t bottom = band_top(banding, index % banding.bands + 1);
    return (Band){image, (int)top, (int)bottom, (image * banding.lines + top) * banding.line_pixels,
                  .pixels = (bottom - top) * banding.line_pixels};
}

size_t separable_forward_bands(const Separable *separable)
{
    return band_count(banding_of(separable, true));
}

size_t separable_backward_bands(const Separable *separable)
{
    return band_count(banding_of(separable, false));
}

/* Room for a band's pixels, and for what a kernel reads past them. */
static size_t band_floats(const Job *job, int channels)
{
    return ROUND_UP(job->banding.band_lines * job->banding.line_pixels * channels, PANEL_UNIT) +
           PANEL_UNIT;
}

/* Room for the padded rows that a depthwise band reads. */
static size_t padded_floats(const Job *job)
{
    const Geometry *geometry = job->geometry;
    return (job->banding.band_lines * geometry->stride + geometry->size + 1) *
           (geometry->width + 2 * geometry->size) * geometry->outputs;
}

/* Some pixels of an array that has an operand's layout, if there is such an array. */
static Foresight pixels_of(const Operand *layout, const float *values, size_t first, size_t count)
{
    size_t floats = (size_t)layout->channels >> layout->bfloat16;
    return (Foresight){values ? values + first * floats : NULL, count * floats};
}

static Foresight after_band(const Operand *layout, const float *values, Band band)
{
    return pixels_of(layout, values, band.first + band.pixels, band.pixels);
}

static Foresight row_of(const Operand *layout, const float *values, size_t image, int y)
{
    size_t width = (size_t)layout->width;
    return pixels_of(layout, values, (image * layout->height + MAX(y, 0)) * width, width);
}

/* A band's pixels as those weights take them. */
static Patches patches_for(const PreparedWeights *weights, const Operand *operand, Band band,
                           float *scratch)
{
    size_t floats = (size_t)operand->channels >> weights->bfloat16;
    const float *pixels = (weights->bfloat16 ? operand_bfloat16_pixels : operand_pixels)(
        operand, band.first, band.pixels, scratch);
    return plain_patches(pixels, band.pixels, floats, floats);
}

static void forward_pointwise(const Job *job, Band band, float *output, float *scratch)
{
    const Operand *input = &job->separable->input;
    const PreparedWeights *weights = &job->separable->convolution->forward;
    size_t inputs = (size_t)job->geometry->inputs;
    size_t outputs = (size_t)job->geometry->outputs;
    Weighing product = {patches_for(weights, input, band, scratch),
                        weights->panels.data,
                        (int)outputs,
                        output,
                        {.pitch = outputs},
                        .finish = finish_from(*job->finish, band.first * outputs, 0),
                        .bfloat16 = weights->bfloat16};
    if (job->banding.lines > inputs && !band.last) {
        product.next[0] = after_band(input, input->values, band);
        product.next[1] = after_band(&job->output, job->output.values, band);
    }
    PICK_KERNELS(products)->weigh(&product);
}

static void forward_depthwise(const Job *job, Band band, float *output, float *scratch)
{
    const Geometry *geometry = job->geometry;
    const Operand *input = &job->separable->input;
    int stride = geometry->stride;
    int width = (output_width(geometry) - 1) * stride + geometry->size;
    DepthwiseRow row = {geometry, job->separable->convolution->forward.panels.data, scratch,
                        .pitch = (size_t)width * geometry->outputs};
    size_t line = job->banding.line_pixels * geometry->outputs;
    int staged = band.top * stride - padding(geometry);
    for (int y = band.top; y < band.bottom; y++, output += line) {
        for (; staged < y * stride - padding(geometry) + geometry->size;
             staged++, scratch += row.pitch)
            operand_row(input, band.image, -padding(geometry), staged, width, scratch);
        row.next[0] =
            row_of(&job->output, job->output.values, band.image, y + !job->output.bfloat16);
        row.next[1] = row_of(input, input->values, band.image, staged);
        if (stride > 1)
            row.next[2] = row_of(input, input->values, band.image, staged + 1);
        PICK_KERNELS(depthwise)->forward(row, &job->finish->epilogue, output);
        row.padded += stride * row.pitch;
    }
}

static size_t first_band(const Job *job, size_t part)
{
    return band_count(job->banding) * part / job->parts;
}

/* A chunk is some successive bands, each of which fetches for the next. */
static void forward_part(void *context, size_t part, void *scratch)
{
    const Job *job = context;
    bool bfloat16 = job->output.bfloat16;
    float *inputs = (float *)scratch + band_floats(job, job->output.channels);
    for (size_t index = first_band(job, part); index < first_band(job, part + 1); index++) {
        Band band = band_at(job->banding, index);
        band.last = index + 1 == first_band(job, part + 1);
        float *place = (float *)pixels_of(&job->output, job->output.values, band.first, 0).start;
        float *output = bfloat16 ? scratch : place;
        (job->separable->depthwise ? forward_depthwise : forward_pointwise)(job, band, output,
                                                                            inputs);
        if (job->moments)
            moments_measure(job->moments, index, band.pixels, output, bfloat16 ? place : NULL);
        else if (bfloat16)
            PICK_KERNELS(channelwise)
                ->round_to_bfloat16(band.pixels * job->output.channels, output, place);
    }
}

static Job job_for(const Separable *separable, bool forward)
{
    Job job = {separable, &separable->convolution->geometry,
               .banding = banding_of(separable, forward)};
    size_t bands = band_count(job.banding);
    job.parts = MIN(bands, ROUND_UP(DIVIDE_UP(bands, CHUNK_BANDS), FEWEST_CHUNKS));
    size_t pixels = job.banding.lines * job.banding.line_pixels;
    if (separable->samples == 1 &&
        pixels * fan_in(job.geometry) * job.geometry->outputs < SPLIT_PRODUCTS)
        job.parts = 1;
    return job;
}

bool separable_forward(const Separable *separable, const Finish *finish, float *output,
                       const Moments *moments, LoomError *error)
{
    Job job = job_for(separable, true);
    job.finish = finish;
    job.output =
        (Operand){output, output_width(job.geometry), output_height(job.geometry),
                  1,      job.geometry->outputs,      .bfloat16 = separable->bfloat16_output};
    job.moments = moments;
    size_t floats =
        band_floats(&job, job.output.channels) +
        (separable->depthwise ? padded_floats(&job) : band_floats(&job, separable->input.channels));
    return cores_split_with_scratch(job.parts, floats * sizeof(float), forward_part, &job, error);
}

/* What one band's backward pass works on. Without an input, the weights need no gradient. */
typedef struct {
    Band band;
    const float *input;
    float *input_gradient, *partial, *scratch;
} Backward;

static void backward_pointwise(const Job *job, const Backward *pass)
{
    const PreparedWeights *weights = &job->separable->convolution->backward;
    const Operand *input = &job->separable->input;
    const Operand *from = &job->gradients->output_gradient;
    size_t inputs = (size_t)job->geometry->inputs;
    size_t outputs = (size_t)job->geometry->outputs;
    size_t pixels = pass->band.pixels;
    const float *gradient = operand_pixels(from, pass->band.first, pixels, pass->scratch);
    float *pairs = pass->scratch + band_floats(job, from->channels);
    Foresight next_gradient = after_band(from, from->values, pass->band);
    Foresight next_sums = after_band(from, from->x, pass->band);
    Foresight next_input = after_band(input, input->values, pass->band);
    Foresight next_result = after_band(input, job->gradients->input_gradient, pass->band);
    /* The wider side's are fetched by both products if there are two, and else alone. */
    Foresight wide[] = {inputs > outputs ? next_input : next_sums,
                        inputs > outputs ? next_result : next_gradient};
    Foresight slim[] = {inputs > outputs ? next_sums : next_input,
                        inputs > outputs ? next_gradient : next_result};
    if (pass->input)
        PICK_KERNELS(products)->correlate(
            &(Correlation){plain_patches(pass->input, pixels, inputs, inputs),
                           gradient,
                           {.pitch = outputs},
                           (int)outputs,
                           pass->partial,
                           true,
                           .next = {wide[0], slim[0]},
                           .pairs = job->separable->convolution->forward.bfloat16 ? pairs : NULL});
    if (job->gradients->input_gradient)
        PICK_KERNELS(products)->weigh(
            &(Weighing){patches_for(weights, &(Operand){gradient, .channels = from->channels},
                                    (Band){.pixels = pixels}, pass->scratch),
                        weights->panels.data,
                        (int)inputs,
                        pass->input_gradient,
                        {.pitch = inputs},
                        {.addend = job->gradients->accumulate ? pass->input_gradient : NULL},
                        .next = {wide[1], pass->input ? slim[1] : wide[0]},
                        .bfloat16 = weights->bfloat16});
}

static void backward_depthwise(const Job *job, const Backward *pass)
{
    const Geometry *geometry = job->geometry;
    const Operand *input = &job->separable->input;
    const Operand *from = &job->gradients->output_gradient;
    Band band = pass->band;
    int reach = depthwise_reach(geometry);
    int width = reach + (geometry->width - 1 + padding(geometry)) / geometry->stride + 1;
    DepthwiseRow row = {geometry, job->separable->convolution->forward.panels.data,
                        .pitch = (size_t)width * geometry->outputs};
    size_t line = (size_t)geometry->width * geometry->outputs;
    int staged = (band.top + padding(geometry)) / geometry->stride - reach;
    float *next = pass->scratch;
    for (int y = band.top; y < band.bottom; y++) {
        size_t at = (y - band.top) * line;
        for (; staged <= (y + padding(geometry)) / geometry->stride; staged++, next += row.pitch)
            operand_row(from, band.image, -reach, staged, width, next);
        row.padded = next - row.pitch;
        row.next[0] =
            row_of(input, job->gradients->input_gradient, band.image, y + !input->bfloat16);
        row.next[1] = row_of(input, input->values, band.image, y + band.bottom - band.top);
        row.next[2] = row_of(from, from->values, band.image, staged);
        row.next[3] = row_of(from, from->x, band.image, staged);
        PICK_KERNELS(depthwise)->backward(row, y, pass->input ? pass->input + at : NULL,
                                          job->gradients->accumulate, pass->input_gradient + at,
                                          pass->partial);
    }
}

/* A chunk is some successive bands, which share a part of the weights' gradient. */
static void backward_part(void *context, size_t part, void *scratch)
{
    const Job *job = context;
    const SeparableGradients *gradients = job->gradients;
    const Operand *input = &job->separable->input;
    size_t channels = (size_t)input->channels;
    float *activated = scratch;
    float *passing = activated + band_floats(job, input->channels);
    Backward pass = {.scratch = passing + band_floats(job, input->channels)};
    if (job->partials) {
        size_t floats = panels_floats(fan_in(job->geometry), job->geometry->outputs);
        pass.partial = memset(job->partials + part * floats, 0, floats * sizeof(float));
    }
    for (size_t index = first_band(job, part); index < first_band(job, part + 1); index++) {
        Band band = pass.band = band_at(job->banding, index);
        size_t at = band.first * channels >> input->bfloat16;
        pass.input =
            pass.partial ? operand_pixels(input, band.first, band.pixels, activated) : NULL;
        pass.input_gradient = gradients->input_gradient && !input->bfloat16
                                  ? gradients->input_gradient + at
                                  : passing;
        (job->separable->depthwise ? backward_depthwise : backward_pointwise)(job, &pass);
        if (!input->epilogue || !gradients->input_gradient)
            continue;
        Rows rows = {band.pixels, input->channels, channels, input->bfloat16,
                     input->bfloat16 ? gradients->input_gradient + at : NULL};
        PICK_KERNELS(channelwise)
            ->activate_backward(rows, input->epilogue, input->values + at, gradients->means,
                                pass.input_gradient, gradients->sums + 2 * index * channels);
    }
}

bool separable_backward(const Separable *separable, const SeparableGradients *gradients,
                        LoomError *error)
{
    Job job = job_for(separable, false);
    job.gradients = gradients;
    if (gradients->weight_gradient &&
        !(job.partials = convolution_partials(separable->convolution, &job.parts, error)))
        return false;
    size_t pixels = job.banding.band_lines;
    size_t floats = 2 * band_floats(&job, separable->input.channels) +
                    (separable->depthwise ? padded_floats(&job)
                                          : band_floats(&job, job.geometry->outputs) +
                                                pair_floats(pixels, job.geometry->inputs) +
                                                pair_floats(pixels, job.geometry->outputs));
    if (!cores_split_with_scratch(job.parts, floats * sizeof(float), backward_part, &job, error))
        return false;
    if (job.partials)
        panels_add_gradient(job.geometry, job.parts, job.partials, gradients->weight_gradient);
    return true;
}
