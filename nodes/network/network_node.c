#include "network_node.h"

#include <stdlib.h>

#include "../common/sending.h"
#include "base/numbers.h"

Network *network_node_begin(NetworkNode *self, LoomNode *node, const LoomStream *inputs, int count,
                            Value **values, LoomError *error)
{
    self->network = (Network){node_parameters(node), loom_gets_gradients(node), error,
                              .bfloat16 = self->precision == PRECISION_BFLOAT16};
    self->input_stride = MAX(inputs[0].stride, 1);
    self->input_width = inputs[0].width;
    for (int i = 0; i < count; i++)
        values[i] = network_input(&self->network,
                                  (Extent){inputs[i].width, inputs[i].height, inputs[i].channels});
    return &self->network;
}

bool network_node_output(NetworkNode *self, Value *value, LoomStream *outputs)
{
    if (!network_output(&self->network, value))
        return false;
    LoomStream *stream = &outputs[value->output];
    stream->width = value->extent.width;
    stream->height = value->extent.height;
    stream->channels = value->extent.channels;
    stream->stride = self->input_stride * DIVIDE_UP(self->input_width, stream->width);
    return true;
}

static NetworkPass pass_for(const NetworkNode *self, const LoomNode *node,
                            const LoomMessage *inputs, const LoomMessage *outputs)
{
    const Network *network = &self->network;
    const LoomHeader *header = &inputs[0].header;
    NetworkPass pass = {node_mode(node, header), (size_t)header->count,
                        .reset = header->flags & LOOM_RESET};
    if (self->fixed && pass.mode == MODE_LEARN)
        pass.mode = MODE_FROZEN;
    for (int i = 0; i < network->inputs; i++)
        pass.inputs[i] = inputs[i].data;
    for (int i = 0; i < network->outputs; i++)
        pass.outputs[i] = outputs[i].data;
    return pass;
}

static bool compute(NetworkNode *self, LoomNode *node, const LoomMessage *inputs,
                    LoomMessage *outputs, LoomError *error)
{
    Network *network = &self->network;
    const LoomHeader *header = &inputs[0].header;
    if (!check_batches(inputs, network->inputs, error))
        return false;
    bool settled = self->fixed && self->parameters_seen;
    network->gets_gradients = loom_gets_gradients(node); /* in `start` it was only likely */
    if (!settled && node_parameters_changed(node, &self->parameters_seen) &&
        !network_prepare(network, error))
        return false;
    for (int i = 0; i < network->outputs + self->empty_ports; i++)
        if (!loom_message_new(node, i, header, header->count, &outputs[i], error))
            return false;
    NetworkPass pass = pass_for(self, node, inputs, outputs);
    if (!pass.samples)
        return true;
    size_t bytes = network_pass_bytes(network, pass.mode, pass.samples);
    pass.memory = pass.mode == MODE_INFER ? workspace_reserve(&self->memory, bytes, error)
                                          : loom_notes(node, bytes, error);
    return pass.memory && network_forward(network, &pass, error);
}

bool network_node_process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    NetworkNode *self = state;
    LoomMessage outputs[LOOM_MAX_PORTS] = {0};
    bool going = compute(self, node, inputs, outputs, error);
    for (int i = 0; i < self->network.outputs + self->empty_ports; i++) {
        going = going && loom_send(node, i, &outputs[i], error);
        loom_message_drop(&outputs[i]);
    }
    return going;
}

bool network_node_backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    NetworkNode *self = state;
    NetworkPass earlier = pass_for(self, node, pass->inputs, pass->outputs);
    earlier.memory = pass->notes;
    return !earlier.samples || network_backward(&self->network, &earlier, pass->output_gradients,
                                                pass->input_gradients, error);
}

void network_node_stop(void *state)
{
    NetworkNode *self = state;
    network_free(&self->network);
    free(self->memory.data);
}
