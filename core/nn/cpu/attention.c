/* What attention layers add to a CNN: softmax, layer norm, and the product of two tensors. */
#include <string.h>

#include "base/cores.h"
#include "nn/cpu/executors.h"
#include "nn/kernels/products.h"

/* A layer norm saves each pixel's factor. */
static bool begin_norm(Operation *operation, LoomNetwork *network)
{
    (void)network;
    operation->saved_floats = extent_pixels(operation->output->extent);
    return true;
}

static void normalise_lines(const Lines *lines)
{
    const Operation *operation = lines->operation;
    const ElementwiseKernels *kernels = PICK_KERNELS(elementwise);
    size_t channels = (size_t)operation->output->extent.channels;
    for (size_t pixel = lines->first; pixel < lines->first + lines->count; pixel++) {
        const float *x = input_of(lines, 0) + pixel * channels;
        float *y = output_of(lines) + pixel * channels;
        if (operation->type == OPERATION_SOFTMAX) {
            kernels->softmax(channels, x, y);
            continue;
        }
        float factor = kernels->standardise(channels, operation->epsilon, x, y);
        if (lines->pass->saved)
            lines->pass->saved[lines->sample * operation->saved_floats + pixel] = factor;
    }
}

static void normalise_backward(const Lines *lines)
{
    const Operation *operation = lines->operation;
    size_t channels = (size_t)operation->output->extent.channels;
    for (size_t pixel = 0; pixel < lines->count; pixel++) {
        const float *y = output_of(lines) + pixel * channels;
        const float *given = output_gradient_of(lines) + pixel * channels;
        float *gradient = input_gradient_of(lines, 0) + pixel * channels;
        float along = PICK_KERNELS(elementwise)->dot(channels, y, given), sum = 0;
        if (operation->type == OPERATION_SOFTMAX) {
            for (size_t i = 0; i < channels; i++)
                gradient[i] += y[i] * (given[i] - along);
            continue;
        }
        float factor = lines->pass->saved[lines->sample * operation->saved_floats + pixel];
        for (size_t i = 0; i < channels; i++)
            sum += given[i];
        for (size_t i = 0; i < channels; i++)
            gradient[i] += factor * (given[i] - (sum + y[i] * along) / (float)channels);
    }
}

static bool normalise(Operation *operation, const OperationPass *pass, LoomError *error)
{
    (void)error;
    Extent extent = operation->output->extent;
    split_lines(operation, pass, extent_pixels(extent), (size_t)extent.channels,
                pass->output_gradient ? normalise_backward : normalise_lines);
    return true;
}

const Executor cpu_softmax = {.forward = normalise, .backward = normalise};
const Executor cpu_layer_norm = {.begin = begin_norm, .forward = normalise, .backward = normalise};

/* A chunk is one pair of matrices. The right one is copied into panels. */
static void multiply_pair(void *context, size_t chunk, void *scratch)
{
    const Lines *job = context;
    Extent to = job->operation->output->extent;
    size_t rows = (size_t)to.width, columns = (size_t)to.channels;
    size_t depth = (size_t)job->operation->inputs[0]->extent.channels;
    const float *right = input_of(job, 1) + chunk * depth * columns;
    float *panels = memset(scratch, 0, panels_floats(depth, to.channels) * sizeof(float));
    for (size_t panel = 0; panel < panel_count(to.channels); panel++)
        for (size_t row = 0; row < depth; row++)
            memcpy(panels + panel * PANEL * depth + row * panel_width(to.channels, panel),
                   right + row * columns + panel * PANEL,
                   panel_columns(to.channels, panel) * sizeof(float));
    PICK_KERNELS(products)->weigh(&(Weighing){
        .patches = plain_patches(input_of(job, 0) + chunk * rows * depth, rows, depth, depth),
        .panels = panels,
        .columns = to.channels,
        .result = output_of(job) + chunk * rows * columns,
        .spacing.pitch = columns});
}

static bool multiply(Operation *operation, const OperationPass *pass, LoomError *error)
{
    Extent right = operation->inputs[1]->extent;
    return cores_split_with_scratch(pass->samples * right.height,
                                    panels_floats(right.width, right.channels) * sizeof(float),
                                    multiply_pair, &(Lines){operation, .pass = pass}, error);
}

static void multiply_lines_backward(const Lines *lines)
{
    const ElementwiseKernels *kernels = PICK_KERNELS(elementwise);
    Extent left = lines->operation->inputs[0]->extent;
    size_t depth = (size_t)left.channels;
    size_t columns = (size_t)lines->operation->output->extent.channels;
    for (size_t row = 0; row < extent_pixels(left); row++)
        for (size_t k = 0; k < depth; k++) {
            const float *given = output_gradient_of(lines) + row * columns;
            size_t right = (row / left.width * depth + k) * columns, at = row * depth + k;
            input_gradient_of(lines, 0)[at] +=
                kernels->dot(columns, given, input_of(lines, 1) + right);
            kernels->add_scaled(columns, input_of(lines, 0)[at], given,
                                input_gradient_of(lines, 1) + right);
        }
}

BY_ROWS(multiply_backward, multiply_lines_backward)

const Executor cpu_matrix_product = {.forward = multiply, .backward = multiply_backward};
