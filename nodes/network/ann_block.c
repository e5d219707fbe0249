/* The detector's dense block. */
#include <evloom/network.h>

typedef struct {
    LoomNetworkNode base;
    int64_t channels, kernel, stride;
} AnnBlock;

static const LoomOption options[] = {
    LOOM_INTEGER(AnnBlock, channels, "channels", "", "of its output; by default its input's",
                 .min = 1, .max = 4096),
    LOOM_INTEGER(AnnBlock, kernel, "kernel", "3", "the filter's width and height, an odd number",
                 .min = 1, .max = 11),
    LOOM_INTEGER(AnnBlock, stride, "stride", "1", "2 halves the width and height", .min = 1,
                 .max = 2),
    LOOM_PRECISION_OPTION(AnnBlock, base),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    AnnBlock *self = state;
    if (self->kernel % 2 == 0)
        return loom_fail(error, "its kernel must be an odd number");
    LoomFilter filter = {
        .channels = self->channels ? (int)self->channels : inputs->channels,
        .window = loom_square((int)self->kernel, (int)self->stride, (int)self->kernel / 2),
        .bias = self->stride == 1,
        .activation = LOOM_RELU};
    LoomTensor *features;
    LoomNetwork *network = loom_network_begin(&self->base, node, inputs, 1, &features, error);
    features = loom_convolution_block(network, "", features, filter);
    return loom_network_end(&self->base, &features, 1, outputs);
}

static const LoomPort inputs[] = {{"features", LOOM_TENSOR, .about = "dense features"}, {0}};
static const LoomPort outputs[] = {{"features", LOOM_TENSOR, .about = "dense features"}, {0}};

LOOM_NODE(ann_block, AnnBlock, .about = "A convolution, a batch norm and a ReLU.", .inputs = inputs,
          .outputs = outputs, .options = options, .traits = LOOM_STATELESS, .start = start,
          LOOM_NETWORK_CALLBACKS);
