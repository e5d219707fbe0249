#include "nn/operand.h"

#include <string.h>

#include "base/numbers.h"

const float *operand_pixels(const Operand *operand, size_t first, size_t count, float *scratch)
{
    Rows rows = {count, operand->channels, (size_t)operand->channels, operand->bfloat16, NULL};
    size_t at = first * rows.pitch >> operand->bfloat16;
    if (operand->epilogue)
        PICK_KERNELS(channelwise)->activate(rows, operand->epilogue, operand->values + at, scratch);
    else if (operand->blend)
        PICK_KERNELS(channelwise)
            ->blend(rows, operand->blend, operand->x + at, operand->values + at, scratch);
    else
        return operand->values + at;
    return scratch;
}

const float *operand_bfloat16_pixels(const Operand *operand, size_t first, size_t count,
                                     float *scratch)
{
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    Rows rows = {count, operand->channels, (size_t)operand->channels, true, scratch};
    if (operand->bfloat16 && operand->epilogue)
        kernels->activate(rows, operand->epilogue, operand->values + first * rows.pitch / 2, NULL);
    else
        kernels->round_to_bfloat16(count * rows.pitch,
                                   operand_pixels(operand, first, count, scratch), scratch);
    return scratch;
}

void operand_row(const Operand *operand, size_t image, int x, int y, int count, float *to)
{
    size_t channels = (size_t)operand->channels;
    size_t bins = (size_t)operand->bins;
    bool outside = y < 0 || y >= operand->height;
    size_t before = (size_t)(outside ? count : MIN(MAX(-x, 0), count));
    size_t inside = (size_t)MAX(MIN(operand->width - x, count) - (int)before, 0);
    memset(to, 0, before * channels * sizeof *to);
    to += before * channels;
    memset(to + inside * channels, 0, (count - before - inside) * channels * sizeof *to);
    if (!inside)
        return;
    size_t first =
        ((image / bins * operand->height + y) * operand->width + MAX(x, 0)) * bins + image % bins;
    const float *from = operand_pixels(operand, first, inside, to);
    size_t run = bins == 1 ? inside : 1;
    for (size_t pixel = 0; from != to && pixel < inside; pixel += run)
        memcpy(to + pixel * channels, from + pixel * bins * channels, run * channels * sizeof *to);
}
