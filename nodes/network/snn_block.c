/* The detector's spiking block. */
#include <evloom/spiking.h>

#include "stored_length.h"

enum {
    MOST_CHANNELS = 2048
};

typedef struct {
    LoomNetworkNode base;
    int64_t width, divisor, channels, kernel, stride, bits;
    int per_bin, model, soft_reset, surrogate;
    double threshold, tau, adaptation, adaptation_tau, sharpness;
} SnnBlock;

static const LoomOption options[] = {
    LOOM_INTEGER(SnnBlock, width, "width", "32",
                 "the model's width; weights decide it unless it is given", .min = 4,
                 .max = MOST_CHANNELS, .unbound = true),
    LOOM_INTEGER(SnnBlock, divisor, "divisor", "1", "this block has width / divisor channels",
                 .min = 1, .max = 4, .unbound = true),
    LOOM_INTEGER(SnnBlock, channels, "channels", "", "of its output, in place of those two",
                 .min = 1, .max = MOST_CHANNELS, .unbound = true),
    LOOM_INTEGER(SnnBlock, kernel, "kernel", "3",
                 "the filter's width and height, an odd number; only 3 is faster for few spikes",
                 .min = 1, .max = 11),
    LOOM_INTEGER(SnnBlock, stride, "stride", "1", "2 halves the width and height", .min = 1,
                 .max = 2),
    LOOM_CHOICE(SnnBlock, per_bin, "neuron", "time",
                "time steps along a window's bins; per_bin steps each bin from window to window",
                .choices = "time|per_bin", .recorded = true),
    LOOM_CHOICE(SnnBlock, model, "dynamics", "plif",
                "leaky with a learned time constant, leaky with tau, not leaky, or adaptive",
                .choices = "plif|lif|if|alif"),
    LOOM_NUMBER(SnnBlock, threshold, "threshold", "1", "the potential at which a neuron fires",
                .min = 0.001, .max = 1000),
    LOOM_CHOICE(SnnBlock, soft_reset, "reset", "hard",
                "a spike sets the potential to 0, or takes the threshold off it",
                .choices = "hard|soft"),
    LOOM_NUMBER(SnnBlock, tau, "tau", "2", "the time constant of lif and alif, in steps", .min = 1,
                .max = 1000),
    LOOM_NUMBER(SnnBlock, adaptation, "adaptation", "0.2",
                "how far a spike raises alif's threshold", .min = 0, .max = 1000),
    LOOM_NUMBER(SnnBlock, adaptation_tau, "adaptation_tau", "10",
                "the time constant of that rise, in steps", .min = 0.1, .max = 10000),
    LOOM_CHOICE(SnnBlock, surrogate, "surrogate", "atan", "the gradient of a spike in training",
                .choices = "atan|sigmoid|fast_sigmoid|triangle"),
    LOOM_NUMBER(SnnBlock, sharpness, "sharpness", "",
                "of the surrogate; by default 2, 4, 25 or 1, in that order", .min = 0.01,
                .max = 1000),
    LOOM_INTEGER(SnnBlock, bits, "bits", "", "round the weights to so many bits, for inference",
                 .min = 2, .max = 16, .unbound = true),
    LOOM_PRECISION_OPTION(SnnBlock, base),
    {0},
};

static LoomNeuron neuron_of(const SnnBlock *self)
{
    static const float usual_sharpness[] = {2, 4, 25, 1};
    return (LoomNeuron){.model = (LoomNeuronModel)self->model,
                        .threshold = (float)self->threshold,
                        .tau = (float)self->tau,
                        .soft_reset = self->soft_reset,
                        .adaptation = (float)self->adaptation,
                        .adaptation_tau = (float)self->adaptation_tau,
                        .surrogate = (LoomSurrogate)self->surrogate,
                        .sharpness = self->sharpness > 0 ? (float)self->sharpness
                                                         : usual_sharpness[self->surrogate]};
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    SnnBlock *self = state;
    int64_t channels = self->channels;
    if (!channels && !loom_given(node, "width"))
        channels = stored_length(node, "conv.weight", "norm.weight", "norm.bias");
    if (channels > MOST_CHANNELS)
        return loom_fail(error, "the tensor conv.weight has over %d channels", MOST_CHANNELS);
    if (self->kernel % 2 == 0)
        return loom_fail(error, "its kernel must be an odd number");
    LoomSpikingBlock block = {.channels = (int)(channels ? channels : self->width / self->divisor),
                              .size = (int)self->kernel,
                              .stride = (int)self->stride,
                              .neuron = neuron_of(self),
                              .per_bin = self->per_bin,
                              .weight_bits = (int)self->bits};
    LoomTensor *spikes;
    LoomNetwork *network = loom_network_begin(&self->base, node, inputs, 1, &spikes, error);
    spikes = loom_spiking_block(network, "", spikes, block);
    bool ended = loom_network_end(&self->base, &spikes, 1, outputs);
    outputs->stride = (inputs->stride ? inputs->stride : 1) * block.stride;
    return ended;
}

static const LoomPort inputs[] = {
    {"input", LOOM_COUNTS | LOOM_SPIKES, .about = "a histogram, or another block's spikes"}, {0}};
static const LoomPort outputs[] = {{"spikes", LOOM_SPIKES, .about = "packed, for each bin"}, {0}};

LOOM_NODE(snn_block, SnnBlock,
          .about = "A convolution, a batch norm and integrate-and-fire neurons.", .inputs = inputs,
          .outputs = outputs, .options = options, .traits = LOOM_STATELESS, .start = start,
          LOOM_NETWORK_CALLBACKS);
