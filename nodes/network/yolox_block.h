/* What the YOLOX neck and head have in common. */
#ifndef NODES_YOLOX_BLOCK_H
#define NODES_YOLOX_BLOCK_H

#include "data/yolox.h"
#include "network_node.h"

/* A convolution without bias, a batch norm and a SiLU, named PREFIX.NAME. */
static inline Value *add_yolox_block(Network *network, const char *prefix, const char *name,
                                     Value *input, Filter filter)
{
    char joined[PARAMETER_NAME_BYTES];
    filter.activation = ACTIVATION_SILU;
    return add_block(network, join_names(joined, prefix, name), input, filter);
}

static inline Filter yolox_filter(int channels, int size, int stride)
{
    return (Filter){.channels = channels, .size = size, .stride = stride};
}

static const LoomPort yolox_features[] = {
    {"s8", LOOM_TENSOR, .about = "features at stride 8"},
    {"s16", LOOM_TENSOR, .about = "features at stride 16"},
    {"s32", LOOM_TENSOR, .about = "features at stride 32"},
    {0},
};

#endif
