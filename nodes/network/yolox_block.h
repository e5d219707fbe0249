/* What the YOLOX neck and head have in common. */
#ifndef NODES_YOLOX_BLOCK_H
#define NODES_YOLOX_BLOCK_H

#include <evloom/network.h>
#include <evloom/numbers.h>

/* A convolution without bias, a batch norm and a SiLU. */
static inline LoomTensor *add_yolox_block(LoomNetwork *network, const char *name, LoomTensor *input,
                                          LoomFilter filter)
{
    filter.activation = LOOM_SILU;
    return loom_convolution_block(network, name, input, filter);
}

static inline LoomFilter yolox_filter(int channels, int size, int stride)
{
    return (LoomFilter){.channels = channels, .window = loom_square(size, stride, size / 2)};
}

static const LoomPort yolox_features[] = {
    {"s8", LOOM_TENSOR, .about = "features at stride 8"},
    {"s16", LOOM_TENSOR, .about = "features at stride 16"},
    {"s32", LOOM_TENSOR, .about = "features at stride 32"},
    {0},
};

enum {
    FEATURE_LEVELS = COUNT_OF(yolox_features) - 1
};

#endif
