#include "nn/cpu/executors.h"

static Term term_of(const Lines *lines, int which, size_t y)
{
    Extent from = lines->operation->inputs[which]->extent;
    size_t at = from.height > 1 ? y * from.width * from.channels : 0;
    return (Term){.values = input_of(lines, which) + at,
                  .pitch = from.width > 1 ? (size_t)from.channels : 0,
                  .scalar = from.channels == 1,
                  .gradient =
                      lines->pass->output_gradient ? input_gradient_of(lines, which) + at : NULL};
}

static bool is_whole_or_scalar(const Operation *operation, int which)
{
    size_t values = tensor_values(operation->inputs[which]);
    return values == 1 || values == tensor_values(operation->output);
}

/* Without broadcasting, all the lines are one row to the kernel. */
static void run_lines(const Lines *lines)
{
    const Operation *operation = lines->operation;
    Extent to = operation->output->extent;
    size_t floats = (size_t)to.width * to.channels;
    bool flat = is_whole_or_scalar(operation, 0) && is_whole_or_scalar(operation, 1);
    for (size_t y = lines->first; y < lines->first + (flat ? 1 : lines->count); y++) {
        Elementwise work = {.function = operation->elementwise.function,
                            .activation = operation->elementwise.activation,
                            .rows = flat ? 1 : (size_t)to.width,
                            .count = flat ? lines->count * floats : (size_t)to.channels,
                            .a = term_of(lines, 0, y),
                            .b = term_of(lines, 1, y)};
        if (flat) {
            work.a.scalar = tensor_values(operation->inputs[0]) == 1;
            work.b.scalar = tensor_values(operation->inputs[1]) == 1;
        }
        if (lines->pass->output_gradient)
            PICK_KERNELS(elementwise)->backward(&work, output_gradient_of(lines) + y * floats);
        else
            PICK_KERNELS(elementwise)->forward(&work, output_of(lines) + y * floats);
    }
}

BY_ROWS(run, run_lines)

const Executor cpu_elementwise = {.forward = run, .backward = run};
