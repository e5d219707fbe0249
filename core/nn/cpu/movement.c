/* The operations that only move values: constants, gathers and concatenations. */
#include "nn/kernels/movement.h"

#include <string.h>

#include "nn/cpu/executors.h"

static void repeat_lines(const Lines *lines)
{
    Extent to = lines->operation->output->extent;
    size_t floats = (size_t)to.width * to.channels, at = lines->first * floats;
    memcpy(output_of(lines) + at, lines->operation->constant + at,
           lines->count * floats * sizeof(float));
}

BY_ROWS(repeat, repeat_lines)

const Executor cpu_constant = {.forward = repeat};

static void gather_lines(const Lines *lines)
{
    Extent to = lines->operation->output->extent;
    GatherTables tables = lines->operation->gather;
    Gathering gathering = {.rows = tables.rows + lines->first,
                           .columns = tables.columns,
                           .channels = tables.channels,
                           .height = (int)lines->count,
                           .width = to.width,
                           .depth = to.channels};
    PICK_KERNELS(movement)->gather(&gathering, input_of(lines, 0),
                                   output_of(lines) + lines->first * to.width * to.channels);
}

static void scatter_lines(const Lines *lines)
{
    Extent to = lines->operation->output->extent;
    GatherTables tables = lines->operation->gather;
    const float *from = output_gradient_of(lines);
    bool in_order = tables.channels[0] >= 0;
    for (int c = 0; c < to.channels; c++)
        in_order = in_order && tables.channels[c] == tables.channels[0] + c;
    for (int y = 0; y < to.height; y++)
        for (int x = 0; x < to.width; x++, from += to.channels) {
            if ((tables.rows[y] | tables.columns[x]) < 0)
                continue;
            float *pixel = input_gradient_of(lines, 0) + tables.rows[y] + tables.columns[x];
            if (in_order)
                PICK_KERNELS(channelwise)->add(to.channels, from, pixel + tables.channels[0]);
            for (int c = 0; !in_order && c < to.channels; c++)
                if (tables.channels[c] >= 0)
                    pixel[tables.channels[c]] += from[c];
        }
}

BY_ROWS(gather, gather_lines)
BY_ROWS(scatter, scatter_lines)

const Executor cpu_gather = {.forward = gather, .backward = scatter};

/* A line is a run of each input. */
static void join_lines(const Lines *lines)
{
    const Operation *operation = lines->operation;
    size_t pitch = tensor_values(operation->output) / operation->runs, at = lines->first * pitch;
    FOR_INPUTS (i, operation) {
        size_t count = tensor_values(operation->inputs[i]) / operation->runs;
        if (!lines->pass->output_gradient)
            PICK_KERNELS(movement)->spread(lines->count, count,
                                           input_of(lines, i) + lines->first * count,
                                           output_of(lines) + at, pitch);
        for (size_t run = 0; lines->pass->output_gradient && run < lines->count; run++)
            PICK_KERNELS(channelwise)
                ->add(count, output_gradient_of(lines) + at + run * pitch,
                      input_gradient_of(lines, i) + run * count);
        at += count;
    }
}

static bool join(Operation *operation, const OperationPass *pass, LoomError *error)
{
    (void)error;
    split_lines(operation, pass, operation->runs,
                tensor_values(operation->output) / operation->runs, join_lines);
    return true;
}

const Executor cpu_concatenation = {.forward = join, .backward = join};
