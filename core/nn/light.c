#include "nn/light.h"

#include <string.h>

#include "base/cores.h"
#include "nn/kernels/depthwise.h"
#include "nn/kernels/products.h"

enum {
    POINTWISE_FLOATS = 3 << 13, /* in a band, of input and output together */
    POINTWISE_PIXELS = 4 * PRODUCT_ROWS,
    DEPTHWISE_FLOATS = 1 << 15,
    DEPTHWISE_ROWS = 4,
};

/* Equal runs of lines in each image. Pointwise, the batch is one image and a pixel is a line. */
typedef struct {
    size_t images, lines, line_pixels, band_lines;
} Banding;

typedef struct {
    size_t image;
    int top, bottom;
    size_t first, pixels; /* counted through the batch */
} Band;

typedef struct {
    const Light *light;
    const Geometry *geometry;
    Banding banding;
    const Finish *finish;
    float *output;
    const Moments *moments;
    const LightGradients *gradients;
    size_t parts;
    float *partials;
} Job;

/* Forward, bands are of the output; backward, of the input. */
static Banding banding_of(const Light *light, bool forward)
{
    const Geometry *geometry = &light->convolution->geometry;
    if (!light->depthwise) {
        size_t pixels = POINTWISE_FLOATS / (geometry->inputs + geometry->outputs);
        return (Banding){1, light->samples * geometry->width * geometry->height, 1,
                         ROUND_UP(MAX(pixels, POINTWISE_PIXELS), PRODUCT_ROWS)};
    }
    size_t lines = (size_t)(forward ? output_height(geometry) : geometry->height);
    size_t line_floats =
        (size_t)geometry->width * geometry->outputs * (forward ? geometry->stride : 1);
    size_t bands = DIVIDE_UP(lines, MAX(DEPTHWISE_FLOATS / line_floats, DEPTHWISE_ROWS));
    return (Banding){light->samples, lines,
                     (size_t)(forward ? output_width(geometry) : geometry->width),
                     DIVIDE_UP(lines, bands)};
}

static size_t band_count(Banding banding)
{
    return banding.images * DIVIDE_UP(banding.lines, banding.band_lines);
}

static Band band_at(Banding banding, size_t index)
{
    size_t in_image = DIVIDE_UP(banding.lines, banding.band_lines);
    size_t image = index / in_image;
    size_t top = index % in_image * banding.band_lines;
    size_t lines = MIN(banding.lines - top, banding.band_lines);
    return (Band){image, (int)top, (int)(top + lines),
                  (image * banding.lines + top) * banding.line_pixels, lines * banding.line_pixels};
}

size_t light_forward_bands(const Light *light)
{
    return band_count(banding_of(light, true));
}

size_t light_backward_bands(const Light *light)
{
    return band_count(banding_of(light, false));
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

static void forward_pointwise(const Job *job, Band band, float *scratch)
{
    size_t inputs = (size_t)job->geometry->inputs;
    size_t outputs = (size_t)job->geometry->outputs;
    const float *input = operand_pixels(&job->light->input, band.first, band.pixels, scratch);
    PICK_KERNELS(products)->weigh(&(Weighing){plain_patches(input, band.pixels, inputs, inputs),
                                              job->light->convolution->forward.panels.data,
                                              (int)outputs,
                                              job->output + band.first * outputs,
                                              {.pitch = outputs},
                                              finish_from(*job->finish, band.first * outputs, 0)});
}

static void forward_depthwise(const Job *job, Band band, float *scratch)
{
    const Geometry *geometry = job->geometry;
    int stride = geometry->stride;
    int width = (output_width(geometry) - 1) * stride + geometry->size;
    DepthwiseRow row = {geometry, job->light->convolution->forward.panels.data, scratch,
                        (size_t)width * geometry->outputs};
    float *output = job->output + band.first * geometry->outputs;
    for (int y = band.top, staged = y * stride; y < band.bottom; y++) {
        for (; staged < y * stride + geometry->size; staged++, scratch += row.pitch)
            operand_row(&job->light->input, band.image, -padding(geometry),
                        staged - padding(geometry), width, scratch);
        PICK_KERNELS(depthwise)->forward(row, &job->finish->epilogue, output);
        row.padded += stride * row.pitch;
        output += job->banding.line_pixels * geometry->outputs;
    }
}

static void forward_band(void *context, size_t index, void *scratch)
{
    const Job *job = context;
    Band band = band_at(job->banding, index);
    (job->light->depthwise ? forward_depthwise : forward_pointwise)(job, band, scratch);
    if (job->moments)
        moments_measure(job->moments, index, band.pixels,
                        job->output + band.first * job->geometry->outputs);
}

bool light_forward(const Light *light, const Finish *finish, float *output, const Moments *moments,
                   LoomError *error)
{
    Job job = {light,
               &light->convolution->geometry,
               banding_of(light, true),
               finish,
               output,
               .moments = moments};
    size_t floats =
        light->depthwise ? padded_floats(&job) : band_floats(&job, light->input.channels);
    return cores_split_with_scratch(band_count(job.banding), floats * sizeof(float), forward_band,
                                    &job, error);
}

/* What one band's backward pass works on. Without an input, the weights need no gradient. */
typedef struct {
    Band band;
    const float *input;
    float *input_gradient, *partial, *scratch;
} Backward;

static void backward_pointwise(const Job *job, const Backward *pass)
{
    const LightGradients *gradients = job->gradients;
    size_t inputs = (size_t)job->geometry->inputs;
    size_t outputs = (size_t)job->geometry->outputs;
    size_t pixels = pass->band.pixels;
    const float *gradient =
        operand_pixels(&gradients->output_gradient, pass->band.first, pixels, pass->scratch);
    if (pass->input)
        PICK_KERNELS(products)->correlate(
            &(Correlation){plain_patches(pass->input, pixels, inputs, inputs),
                           gradient,
                           {.pitch = outputs},
                           (int)outputs,
                           pass->partial,
                           true});
    if (gradients->input_gradient)
        PICK_KERNELS(products)->weigh(
            &(Weighing){plain_patches(gradient, pixels, outputs, outputs),
                        job->light->convolution->backward.panels.data,
                        (int)inputs,
                        pass->input_gradient,
                        {.pitch = inputs},
                        {.addend = gradients->accumulate ? pass->input_gradient : NULL}});
}

static void backward_depthwise(const Job *job, const Backward *pass)
{
    const Geometry *geometry = job->geometry;
    int reach = depthwise_reach(geometry);
    int width = reach + (geometry->width - 1 + padding(geometry)) / geometry->stride + 1;
    DepthwiseRow row = {geometry, job->light->convolution->forward.panels.data,
                        .pitch = (size_t)width * geometry->outputs};
    int staged = (pass->band.top + padding(geometry)) / geometry->stride - reach;
    float *next = pass->scratch;
    size_t at = 0;
    for (int y = pass->band.top; y < pass->band.bottom; y++) {
        for (; staged <= (y + padding(geometry)) / geometry->stride; staged++, next += row.pitch)
            operand_row(&job->gradients->output_gradient, pass->band.image, -reach, staged, width,
                        next);
        row.padded = next - row.pitch;
        PICK_KERNELS(depthwise)->backward(row, y, pass->input ? pass->input + at : NULL,
                                          job->gradients->accumulate, pass->input_gradient + at,
                                          pass->partial);
        at += (size_t)geometry->width * geometry->outputs;
    }
}

/* A chunk is some successive bands, which share a part of the weights' gradient. */
static void backward_part(void *context, size_t part, void *scratch)
{
    const Job *job = context;
    const LightGradients *gradients = job->gradients;
    const Operand *input = &job->light->input;
    size_t channels = (size_t)input->channels;
    float *activated = scratch;
    float *unwanted = activated + band_floats(job, input->channels);
    Backward pass = {.scratch = unwanted + band_floats(job, input->channels)};
    if (job->partials) {
        size_t floats = panels_floats(fan_in(job->geometry), job->geometry->outputs);
        pass.partial = memset(job->partials + part * floats, 0, floats * sizeof(float));
    }
    size_t bands = band_count(job->banding);
    for (size_t index = bands * part / job->parts; index < bands * (part + 1) / job->parts;
         index++) {
        Band band = pass.band = band_at(job->banding, index);
        size_t at = band.first * channels;
        pass.input =
            pass.partial ? operand_pixels(input, band.first, band.pixels, activated) : NULL;
        pass.input_gradient = gradients->input_gradient ? gradients->input_gradient + at : unwanted;
        (job->light->depthwise ? backward_depthwise : backward_pointwise)(job, &pass);
        if (input->epilogue && gradients->input_gradient)
            PICK_KERNELS(channelwise)
                ->activate_backward((Rows){band.pixels, input->channels, channels}, input->epilogue,
                                    input->values + at, gradients->means, pass.input_gradient,
                                    gradients->sums + 2 * index * channels);
    }
}

bool light_backward(const Light *light, const LightGradients *gradients, LoomError *error)
{
    Job job = {light, &light->convolution->geometry, banding_of(light, false),
               .gradients = gradients};
    job.parts = band_count(job.banding);
    if (gradients->weight_gradient &&
        !(job.partials = convolution_partials(light->convolution, &job.parts, error)))
        return false;
    size_t floats =
        2 * band_floats(&job, light->input.channels) +
        (light->depthwise ? padded_floats(&job) : band_floats(&job, job.geometry->outputs));
    if (!cores_split_with_scratch(job.parts, floats * sizeof(float), backward_part, &job, error))
        return false;
    if (job.partials)
        panels_add_gradient(job.geometry, job.parts, job.partials, gradients->weight_gradient);
    return true;
}
