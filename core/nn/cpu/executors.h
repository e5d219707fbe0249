/* The CPU's executor for each type of operation. */
#ifndef NN_CPU_EXECUTORS_H
#define NN_CPU_EXECUTORS_H

#include "base/numbers.h"
#include "nn/backend.h"

extern const Executor cpu_convolution, cpu_elementwise, cpu_constant, cpu_gather, cpu_concatenation,
    cpu_interpolation, cpu_pool, cpu_softmax, cpu_layer_norm, cpu_matrix_product, cpu_lstm,
    cpu_spiking_block, cpu_bridge;

/* Some lines of one sample. */
typedef struct {
    const Operation *operation;
    const OperationPass *pass;
    size_t sample, first, count;
} Lines;

/*
 * Runs `work` over each sample's lines, of `floats` each, on the idle cores if there is enough to
 * do. In a backward pass it takes each sample whole, since lines may share an input's gradient.
 */
void split_lines(const Operation *operation, const OperationPass *pass, size_t lines, size_t floats,
                 void (*work)(const Lines *lines));

static inline const float *input_of(const Lines *lines, int which)
{
    return (const float *)lines->pass->inputs[which] +
           lines->sample * tensor_values(lines->operation->inputs[which]);
}

static inline float *input_gradient_of(const Lines *lines, int which)
{
    return lines->pass->input_gradients[which] +
           lines->sample * tensor_values(lines->operation->inputs[which]);
}

static inline float *output_of(const Lines *lines)
{
    return (float *)lines->pass->output + lines->sample * tensor_values(lines->operation->output);
}

static inline const float *output_gradient_of(const Lines *lines)
{
    return lines->pass->output_gradient + lines->sample * tensor_values(lines->operation->output);
}

/* Defines an executor's function that runs `work` over the output's rows of pixels. */
#define BY_ROWS(name, work)                                                                        \
    static bool name(Operation *operation, const OperationPass *pass, LoomError *error)            \
    {                                                                                              \
        (void)error;                                                                               \
        Extent extent = operation->output->extent;                                                 \
        split_lines(operation, pass, (size_t)extent.height, (size_t)extent.width *extent.channels, \
                    work);                                                                         \
        return true;                                                                               \
    }

#endif
