/* The detector's memory, or in the model without one, a plain connection. */
#include <evloom/network.h>

#include <string.h>

typedef struct {
    LoomNetworkNode base;
    bool enabled;
} ConvLstm;

static const LoomOption options[] = {
    LOOM_SWITCH(ConvLstm, enabled, "enabled", "true",
                "if not, features pass unchanged; weights that hold no LSTM switch it off",
                .recorded = true),
    LOOM_PRECISION_OPTION(ConvLstm, base),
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
    LoomTensor *features;
    LoomNetwork *network = loom_network_begin(&self->base, node, inputs, 1, &features, error);
    features = loom_conv_lstm(network, features);
    return loom_network_end(&self->base, &features, 1, outputs);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    const ConvLstm *self = state;
    if (self->enabled)
        return loom_network_process(state, node, inputs, error);
    return loom_forward(node, 0, inputs, error);
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    const ConvLstm *self = state;
    if (self->enabled)
        return loom_network_backward(state, node, pass, error);
    if (pass->input_gradients[0] && pass->output_gradients[0])
        memcpy(pass->input_gradients[0], pass->output_gradients[0], pass->inputs->bytes);
    else if (pass->input_gradients[0])
        memset(pass->input_gradients[0], 0, pass->inputs->bytes);
    return true;
}

static const LoomPort inputs[] = {{"features", LOOM_TENSOR, .about = "dense features"}, {0}};
static const LoomPort outputs[] = {{"features", LOOM_TENSOR, .about = "the hidden state"}, {0}};

LOOM_NODE(conv_lstm, ConvLstm,
          .about = "A depthwise-separable convolutional LSTM that steps once for each window.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process, .backward = backward, .stop = loom_network_stop);
