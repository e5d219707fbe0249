/* The detector's memory, or in the model without one, a plain connection. */
#include "../common/gradients.h"
#include "../common/sending.h"
#include "network_node.h"

typedef struct {
    NetworkNode base;
    bool enabled;
} ConvLstm;

static const LoomOption options[] = {
    LOOM_SWITCH(ConvLstm, enabled, "enabled", "true",
                "if not, features pass unchanged; weights that hold no LSTM switch it off",
                .recorded = true),
    PRECISION_OPTION(ConvLstm, base.precision),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    ConvLstm *self = state;
    /* Any node's LSTM counts: weights that lack only this one are damaged, and are refused. */
    if (!loom_given(node, "enabled") && loom_has_weights(node))
        self->enabled = loom_stored_shape(node, "*.gates.*", NULL) ||
                        loom_stored_shape(node, "*.spread.*", NULL);
    if (!self->enabled)
        return true;
    Value *features;
    Network *network = network_node_begin(&self->base, node, inputs, 1, &features, error);
    return network_node_output(&self->base, add_lstm(network, features), outputs);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    const ConvLstm *self = state;
    if (self->enabled)
        return check_replica_forgets(node, &inputs->header, error) &&
               network_node_process(state, node, inputs, error);
    return loom_forward(node, 0, inputs, error);
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    const ConvLstm *self = state;
    if (self->enabled)
        return network_node_backward(state, node, pass, error);
    if (pass->input_gradients[0])
        gradient_copy(pass, 0, pass->inputs[0].bytes, pass->input_gradients[0]);
    return true;
}

static const LoomPort inputs[] = {{"features", LOOM_TENSOR, .about = "dense features"}, {0}};
static const LoomPort outputs[] = {{"features", LOOM_TENSOR, .about = "the hidden state"}, {0}};

LOOM_NODE(conv_lstm, ConvLstm,
          .about = "A depthwise-separable convolutional LSTM that steps once for each window.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process, .backward = backward, .stop = network_node_stop);
