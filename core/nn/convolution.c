/* Each row of the filter is one matrix product with the patches that it sees. */
#include "nn/convolution.h"

#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "nn/kernels/patches.h"
#include "nn/matrix.h"

enum {
    /* A chunk has enough rows to pay for reading the weights, and few enough for the cache. */
    FEWEST_ROWS = 160,
    MOST_ROWS = 640,
    CHUNK_PRODUCTS = 1 << 22,
    CHUNK_COLUMNS = 256,
    /* The weights' gradient is summed in parts, as many as fit in this many floats. */
    PARTIAL_FLOATS = 1 << 20,
    MOST_PARTS = 8,
};

typedef struct {
    const Geometry *geometry;
    const PatchKernels *patches;
    const ChannelwiseKernels *channelwise;
    size_t pixels;       /* of the output, in the whole batch */
    size_t chunk_pixels; /* likewise, in one product */
    size_t depth;        /* of a patch */
    float *matrix;       /* the weights, or the parts of their gradient */
    size_t pitch, parts;
    const float *input, *output_gradient;
    float *result;
    const Epilogue *epilogue;
    bool accumulate;
} Job;

/* Rows a large power of two apart would compete for a few sets of the cache. */
static size_t matrix_pitch(const Geometry *geometry)
{
    return (size_t)geometry->outputs + (geometry->outputs % 256 == 0 ? 16 : 0);
}

static bool is_pointwise(const Geometry *geometry)
{
    return geometry->size == 1 && geometry->stride == 1 && !geometry->trim;
}

static Job job_for(const Convolution *convolution, size_t samples)
{
    const Geometry *geometry = &convolution->geometry;
    size_t rows = CHUNK_PRODUCTS / (fan_in(geometry) * geometry->outputs);
    rows = MAX(FEWEST_ROWS, MIN(rows, MOST_ROWS));
    return (Job){.geometry = geometry,
                 .patches = PICK_KERNELS(patches),
                 .channelwise = PICK_KERNELS(channelwise),
                 .pixels = samples * output_height(geometry) * output_width(geometry),
                 .chunk_pixels = DIVIDE_UP(rows, geometry->bins),
                 .depth = (size_t)geometry->size * geometry->inputs,
                 .matrix = convolution->matrix.data,
                 .pitch = matrix_pitch(geometry)};
}

static bool run(Job *job, size_t chunks, void (*work)(void *, size_t, void *), LoomError *error)
{
    size_t patch_bytes = job->chunk_pixels * job->geometry->bins * job->depth * sizeof(float);
    return cores_split_with_scratch(chunks, patch_bytes, work, job, error);
}

static const float *patches_of(const Job *job, PatchRange range, float *scratch)
{
    if (is_pointwise(job->geometry))
        return job->input + range.first * job->geometry->bins * job->depth;
    job->patches->gather(job->geometry, range, job->input, scratch);
    return scratch;
}

/* The input's gradient is a convolution too, with the filter turned about and its sides swapped. */
static bool prepare_turned(Convolution *convolution, const float *weights, LoomError *error)
{
    Geometry turned = convolution->geometry;
    turned.inputs = convolution->geometry.outputs;
    turned.outputs = convolution->geometry.inputs;
    size_t pairs = (size_t)turned.inputs * turned.outputs;
    float *matrix = convolution->matrix.data;
    for (size_t pair = 0; pair < pairs; pair++)
        for (size_t tap = 0; tap < 9; tap++)
            matrix[(8 - tap) * pairs + pair] = weights[pair * 9 + tap];
    return winograd_prepare(&convolution->backward, &turned, matrix, error);
}

bool convolution_prepare(Convolution *convolution, const float *weights, unsigned passes,
                         LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    size_t bytes = fan_in(geometry) * matrix_pitch(geometry) * sizeof(float);
    float *matrix = workspace_reserve(&convolution->matrix, bytes, error);
    if (!matrix)
        return false;
    if (!winograd_suits(geometry)) {
        weights_to_matrix(geometry, weights, matrix, matrix_pitch(geometry));
        return true;
    }
    bool prepared = !(passes & PASS_BACKWARD) || prepare_turned(convolution, weights, error);
    if (prepared && passes & PASS_FORWARD) {
        weights_to_matrix(geometry, weights, matrix, geometry->outputs);
        prepared = winograd_prepare(&convolution->forward, geometry, matrix, error);
    }
    free(matrix);
    convolution->matrix = (Workspace){0};
    return prepared;
}

static void forward_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    size_t outputs = (size_t)job->geometry->outputs;
    size_t row_chunks = DIVIDE_UP(job->pixels, job->chunk_pixels);
    size_t column = chunk / row_chunks * CHUNK_COLUMNS;
    PatchRange range = {.first = chunk % row_chunks * job->chunk_pixels};
    range.count = MIN(job->pixels - range.first, job->chunk_pixels);
    Product product = {job->result + range.first * job->geometry->bins * outputs + column, outputs,
                       range.count * job->geometry->bins, MIN(outputs - column, CHUNK_COLUMNS),
                       false};
    for (; range.filter_y < job->geometry->size; range.filter_y++) {
        const float *weights = job->matrix + range.filter_y * job->depth * job->pitch + column;
        matrix_multiply(product, (Matrix){patches_of(job, range, scratch), job->depth, false},
                        (Matrix){weights, job->pitch, false}, job->depth);
        product.accumulate = true;
    }
    Epilogue epilogue = *job->epilogue;
    epilogue.scale = epilogue.scale ? epilogue.scale + column : NULL;
    epilogue.shift = epilogue.shift ? epilogue.shift + column : NULL;
    if (epilogue.scale || epilogue.shift || epilogue.activation)
        job->channelwise->activate((Rows){product.rows, (int)product.columns, outputs}, &epilogue,
                                   product.values, product.values);
}

bool convolution_forward(const Convolution *convolution, size_t samples, const float *input,
                         const Epilogue *epilogue, float *output, LoomError *error)
{
    if (winograd_suits(&convolution->geometry))
        return winograd_run(&convolution->forward, samples, input, epilogue, false, output, error);
    Job job = job_for(convolution, samples);
    job.input = input;
    job.epilogue = epilogue;
    job.result = output;
    size_t column_chunks = DIVIDE_UP(convolution->geometry.outputs, CHUNK_COLUMNS);
    return run(&job, DIVIDE_UP(job.pixels, job.chunk_pixels) * column_chunks, forward_chunk, error);
}

/* Sends the gradient of some output pixels back through one row of the filter. */
static void spread_gradient(const Job *job, PatchRange range, float *scratch)
{
    size_t bins = (size_t)job->geometry->bins;
    size_t outputs = (size_t)job->geometry->outputs;
    Product product = {scratch, job->depth, range.count * bins, job->depth, false};
    if (is_pointwise(job->geometry)) {
        product.values = job->result + range.first * bins * job->depth;
        product.accumulate = true;
    }
    matrix_multiply(
        product, (Matrix){job->output_gradient + range.first * bins * outputs, outputs, false},
        (Matrix){job->matrix + range.filter_y * job->depth * job->pitch, job->pitch, true},
        outputs);
    if (!is_pointwise(job->geometry))
        job->patches->scatter_add(job->geometry, range, scratch, job->result);
}

static int band_height(const Job *job)
{
    return (int)DIVIDE_UP(job->chunk_pixels, output_width(job->geometry)) * job->geometry->stride;
}

/* The first output row that meets the input at or below `y` through this row of the filter. */
static size_t first_row_reaching(const Geometry *geometry, int y, int filter_y)
{
    int reach = MAX(y + padding(geometry) - filter_y, 0);
    return (size_t)MIN(DIVIDE_UP(reach, geometry->stride), output_height(geometry));
}

/* A chunk is a band of one input, so that no two chunks add to the same place. */
static void backward_input_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    const Geometry *geometry = job->geometry;
    size_t bands = DIVIDE_UP(geometry->height, band_height(job));
    size_t sample = chunk / bands;
    int top = (int)(chunk % bands) * band_height(job);
    int bottom = MIN(top + band_height(job), geometry->height);
    size_t row_floats = (size_t)geometry->width * geometry->bins * geometry->inputs;
    if (!job->accumulate)
        memset(job->result + (sample * geometry->height + top) * row_floats, 0,
               (bottom - top) * row_floats * sizeof(float));

    size_t columns = (size_t)output_width(geometry);
    size_t rows_before = sample * output_height(geometry);
    for (int filter_y = 0; filter_y < geometry->size; filter_y++) {
        size_t first = (rows_before + first_row_reaching(geometry, top, filter_y)) * columns;
        size_t end = (rows_before + first_row_reaching(geometry, bottom, filter_y)) * columns;
        for (; first < end; first += job->chunk_pixels)
            spread_gradient(job, (PatchRange){first, MIN(end - first, job->chunk_pixels), filter_y},
                            scratch);
    }
}

bool convolution_backward_input(const Convolution *convolution, size_t samples,
                                const float *output_gradient, bool accumulate,
                                float *input_gradient, LoomError *error)
{
    if (winograd_suits(&convolution->geometry))
        return winograd_run(&convolution->backward, samples, output_gradient, &(Epilogue){0},
                            accumulate, input_gradient, error);
    Job job = job_for(convolution, samples);
    job.output_gradient = output_gradient;
    job.accumulate = accumulate;
    job.result = input_gradient;
    size_t bands = DIVIDE_UP(convolution->geometry.height, band_height(&job));
    return run(&job, samples * bands, backward_input_chunk, error);
}

/* A chunk is one row of the filter, over one part of the pixels. */
static void backward_weights_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    size_t bins = (size_t)job->geometry->bins;
    size_t outputs = (size_t)job->geometry->outputs;
    size_t part = chunk / job->geometry->size;
    size_t end = job->pixels * (part + 1) / job->parts;
    PatchRange range = {job->pixels * part / job->parts, 0, (int)(chunk % job->geometry->size)};
    Product product = {job->matrix + chunk * job->depth * job->pitch, job->pitch, job->depth,
                       outputs, false};
    for (; range.first < end; range.first += range.count) {
        range.count = MIN(end - range.first, job->chunk_pixels);
        const float *gradient = job->output_gradient + range.first * bins * outputs;
        matrix_multiply(product, (Matrix){patches_of(job, range, scratch), job->depth, true},
                        (Matrix){gradient, outputs, false}, range.count * bins);
        product.accumulate = true;
    }
}

bool convolution_backward_weights(Convolution *convolution, size_t samples, const float *input,
                                  const float *output_gradient, float *weight_gradient,
                                  LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    Job job = job_for(convolution, samples);
    size_t floats = fan_in(geometry) * job.pitch;
    job.parts = MIN(DIVIDE_UP(job.pixels, job.chunk_pixels),
                    MIN(DIVIDE_UP(PARTIAL_FLOATS, floats), MOST_PARTS));
    job.input = input;
    job.output_gradient = output_gradient;
    job.matrix = workspace_reserve(&convolution->partial_gradients,
                                   job.parts * floats * sizeof(float), error);
    if (!job.matrix || !run(&job, job.parts * geometry->size, backward_weights_chunk, error))
        return false;
    for (size_t part = 1; part < job.parts; part++)
        job.channelwise->add(floats, job.matrix + part * floats, job.matrix);
    weights_add_matrix(geometry, weight_gradient, job.matrix, job.pitch);
    return true;
}

void convolution_free(Convolution *convolution)
{
    free(convolution->matrix.data);
    free(convolution->partial_gradients.data);
    free(convolution->forward.spectrum.data);
    free(convolution->backward.spectrum.data);
}
