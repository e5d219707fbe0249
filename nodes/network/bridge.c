/* The detector's bridge from spikes to dense features. */
#include "nn/bridge.h"

#include <stdlib.h>

#include "../common/gradients.h"
#include "../common/node_parameters.h"
#include "precision.h"

enum {
    START_AVERAGING,
    START_PUBLISHED,
};

typedef struct {
    int variant, start, precision;
    Bridge *bridge;
    int64_t parameters_seen;
    Workspace zeros;
} BridgeNode;

static const LoomOption options[] = {
    LOOM_CHOICE(BridgeNode, variant, "variant", "full",
                "the whole bridge, or one of the paper's ablations; none just counts the spikes",
                .choices = BRIDGE_VARIANT_NAMES, .recorded = true),
    LOOM_CHOICE(BridgeNode, start, "start", "averaging",
                "fresh weights blur and add up the spikes, or are random as the authors' are",
                .choices = "averaging|published", .unbound = true),
    PRECISION_OPTION(BridgeNode, precision),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    BridgeNode *self = state;
    BridgeSpec spec = {.width = inputs[0].width,
                       .height = inputs[0].height,
                       .bins = inputs[0].bins,
                       .channels = inputs[0].channels,
                       .variant = (BridgeVariant)self->variant,
                       .bfloat16 = self->precision == PRECISION_BFLOAT16,
                       .gets_gradients = loom_gets_gradients(node),
                       .parameters = node_parameters(node),
                       .starts_averaging = self->start == START_AVERAGING};
    outputs[0].bins = 1;
    self->bridge = bridge_new(&spec, error);
    return self->bridge;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    BridgeNode *self = state;
    const LoomHeader *header = &inputs[0].header;
    if (node_parameters_changed(node, &self->parameters_seen) &&
        !bridge_prepare(self->bridge, error))
        return false;
    BridgePass pass = {(size_t)header->count, inputs[0].data, NULL};
    size_t note_bytes = bridge_note_bytes(self->bridge, pass.samples);
    if (node_mode(node, header) != MODE_INFER && note_bytes &&
        !(pass.notes = loom_notes(node, note_bytes, error)))
        return false;
    LoomMessage features;
    if (!loom_message_new(node, 0, header, header->count, &features, error))
        return false;
    if (bridge_forward(self->bridge, &pass, features.data, error))
        return loom_send(node, 0, &features, error);
    loom_message_drop(&features);
    return false;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    BridgeNode *self = state;
    BridgePass earlier = {(size_t)pass->inputs[0].header.count, pass->inputs[0].data, pass->notes};
    const float *gradient = gradient_given(pass, 0, pass->outputs[0].bytes, &self->zeros, error);
    return gradient &&
           bridge_backward(self->bridge, &earlier, gradient, pass->input_gradients[0], error);
}

static void stop(void *state)
{
    BridgeNode *self = state;
    bridge_free(self->bridge);
    free(self->zeros.data);
}

static const LoomPort inputs[] = {{"spikes", LOOM_SPIKES, .about = "in bins that divide 50"}, {0}};
static const LoomPort outputs[] = {{"features", LOOM_TENSOR, .about = "of the same size"}, {0}};

LOOM_NODE(
    bridge, BridgeNode,
    .about = "Turns spikes into dense features by spatial, temporal and event-rate attention.",
    .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
    .start = start, .process = process, .backward = backward, .stop = stop);
