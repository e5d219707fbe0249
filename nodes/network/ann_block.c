/* The detector's dense block. */
#include "network_node.h"

typedef struct {
    NetworkNode base;
    int64_t stride;
} AnnBlock;

static const LoomOption options[] = {
    LOOM_INTEGER(AnnBlock, stride, "stride", "1", "2 halves the width and height", .min = 1,
                 .max = 2),
    PRECISION_OPTION(AnnBlock, base.precision),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    AnnBlock *self = state;
    Value *features;
    Network *network = network_node_begin(&self->base, node, inputs, 1, &features, error);
    Filter filter = {inputs[0].channels, 3, (int)self->stride, .bias = self->stride == 1,
                     .activation = ACTIVATION_RELU};
    return network_node_output(&self->base, add_block(network, "", features, filter), outputs);
}

static const LoomPort inputs[] = {{"features", LOOM_TENSOR, .about = "dense features"}, {0}};
static const LoomPort outputs[] = {{"features", LOOM_TENSOR, .about = "as many channels"}, {0}};

LOOM_NODE(ann_block, AnnBlock, .about = "A 3x3 convolution, a batch norm and a ReLU.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, NETWORK_NODE_CALLBACKS);
