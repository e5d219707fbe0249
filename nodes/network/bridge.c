/* The detector's bridge from spikes to dense features. */
#include <evloom/spiking.h>

enum {
    START_AVERAGING,
    START_PUBLISHED,
};

typedef struct {
    LoomNetworkNode base;
    int variant, start;
} BridgeNode;

static const LoomOption options[] = {
    LOOM_CHOICE(BridgeNode, variant, "variant", "full",
                "the whole bridge, or one of the paper's ablations; none just counts the spikes",
                .choices = "full|no_attention|plain_convolution|no_ers|none", .recorded = true),
    LOOM_CHOICE(BridgeNode, start, "start", "averaging",
                "fresh weights blur and add up the spikes, or are random as the authors' are",
                .choices = "averaging|published", .unbound = true),
    LOOM_PRECISION_OPTION(BridgeNode, base),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    BridgeNode *self = state;
    LoomBridge bridge = {.variant = (LoomBridgeVariant)self->variant,
                         .starts_averaging = self->start == START_AVERAGING};
    LoomTensor *features;
    LoomNetwork *network = loom_network_begin(&self->base, node, inputs, 1, &features, error);
    features = loom_bridge(network, features, bridge);
    return loom_network_end(&self->base, &features, 1, outputs);
}

static const LoomPort inputs[] = {{"spikes", LOOM_SPIKES, .about = "in bins that divide 50"}, {0}};
static const LoomPort outputs[] = {{"features", LOOM_TENSOR, .about = "of the same size"}, {0}};

LOOM_NODE(
    bridge, BridgeNode,
    .about = "Turns spikes into dense features by spatial, temporal and event-rate attention.",
    .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
    .start = start, LOOM_NETWORK_CALLBACKS);
