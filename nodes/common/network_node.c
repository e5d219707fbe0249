#include "network_node.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "node_parameters.h"
#include "sending.h"

static LoomTensor *input_for(LoomNetwork *network, const LoomStream *stream)
{
    LoomTensor *tensor =
        network_input(network, (Extent){stream->width, stream->height, stream->channels});
    if (tensor && stream->kind & (LOOM_COUNTS | LOOM_SPIKES)) {
        tensor->element = stream->kind == LOOM_COUNTS ? ELEMENT_COUNT : ELEMENT_SPIKE;
        tensor->bins = stream->bins;
    }
    return tensor;
}

LoomNetwork *loom_network_begin(LoomNetworkNode *self, LoomNode *node, const LoomStream *inputs,
                                int count, LoomTensor **tensors, LoomError *error)
{
    if (self->precision == LOOM_INT8_CALIBRATED && loom_is_replica(node))
        loom_fail(error, "each replica would calibrate on other windows; give precision=int8");
    else if ((self->runner = loom_alloc(node, sizeof *self->runner, error))) {
        *self->runner = (NetworkRunner){.network = {.backend = &cpu_backend,
                                                    .parameters = node_parameters(node),
                                                    .precision = (LoomPrecision)self->precision,
                                                    .trains = loom_round(node).steps > 0,
                                                    .gets_gradients = loom_gets_gradients(node),
                                                    .error = error},
                                        .input_stride = MAX(inputs->stride, 1),
                                        .input_width = inputs->width};
        self->network = &self->runner->network;
    }
    for (int i = 0; i < count; i++)
        tensors[i] = self->network ? input_for(self->network, &inputs[i]) : NULL;
    return self->network;
}

bool loom_network_end(LoomNetworkNode *self, LoomTensor *const *tensors, int count,
                      LoomStream *outputs)
{
    NetworkRunner *runner = self->runner;
    for (int i = 0; i < count; i++) {
        LoomTensor *tensor = tensors[i];
        if (tensor && (tensor->output >= 0 || !tensor->producer))
            tensor = loom_slice(self->network, tensor, 0, tensor->extent.channels);
        if (!tensor || !network_output(self->network, tensor))
            return false;
        outputs[i].width = tensor->extent.width;
        outputs[i].height = tensor->extent.height;
        outputs[i].channels = tensor->extent.channels;
        outputs[i].stride = runner->input_stride * DIVIDE_UP(runner->input_width, outputs[i].width);
        if (tensor->bins > 1 || outputs[i].bins > 1)
            outputs[i].bins = tensor->bins;
    }
    if (!network_compile(self->network))
        return false;
    runner->remembers = self->network->has_state;
    FOR_OPERATIONS (operation, self->network)
        runner->remembers |=
            operation->type == OPERATION_SPIKING_BLOCK && operation->spiking.block.per_bin;
    return true;
}

static NetworkPass pass_for(const NetworkRunner *self, const LoomNode *node,
                            const LoomMessage *inputs, const LoomMessage *outputs)
{
    const LoomHeader *header = &inputs[0].header;
    NetworkPass pass = {
        .mode = MODE_INFER, .samples = (size_t)header->count, .reset = header->flags & LOOM_RESET};
    if (header->flags & LOOM_TRAINING && loom_gets_gradients(node))
        pass.mode = loom_learns(node) && !self->frozen ? MODE_LEARN : MODE_FROZEN;
    for (int i = 0; i < self->network.inputs; i++)
        pass.inputs[i] = inputs[i].data;
    for (int i = 0; i < self->network.outputs; i++)
        pass.outputs[i] = outputs[i].data;
    return pass;
}

static bool compute(NetworkRunner *self, LoomNode *node, const LoomMessage *inputs,
                    LoomMessage *outputs, LoomError *error)
{
    LoomNetwork *network = &self->network;
    const LoomHeader *header = &inputs[0].header;
    if (!check_batches(inputs, network->inputs, error) ||
        (self->remembers && !check_replica_forgets(node, header, error)))
        return false;
    bool settled = self->frozen && self->parameters_seen;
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
    pass.counter = network->trains ? NULL : &self->counter;
    if (!pass.memory || !network_forward(network, &pass, error))
        return false;
    for (CostCount count = 0; pass.counter && count < COST_COUNTS; count++)
        loom_metric(node, cost_metric(count), self->counter.cost.counts[count]);
    return true;
}

bool loom_network_process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    NetworkRunner *self = ((LoomNetworkNode *)state)->runner;
    LoomMessage outputs[LOOM_MAX_PORTS] = {0};
    bool going = compute(self, node, inputs, outputs, error);
    for (int i = 0; i < self->network.outputs + self->empty_ports; i++) {
        going = going && loom_send(node, i, &outputs[i], error);
        loom_message_drop(&outputs[i]);
    }
    return going;
}

bool loom_network_backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    NetworkRunner *self = ((LoomNetworkNode *)state)->runner;
    NetworkPass earlier = pass_for(self, node, pass->inputs, pass->outputs);
    earlier.memory = pass->notes;
    return !earlier.samples || network_backward(&self->network, &earlier, pass->output_gradients,
                                                pass->input_gradients, error);
}

void loom_network_stop(void *state)
{
    NetworkRunner *self = ((LoomNetworkNode *)state)->runner;
    if (!self)
        return;
    network_free(&self->network);
    free(self->memory.data);
    free(self->counter.reach.data);
}
