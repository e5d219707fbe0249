/* The detector's spiking block. */
#include <stdlib.h>

#include "../common/gradients.h"
#include "../common/node_parameters.h"
#include "../common/sending.h"
#include "base/numbers.h"
#include "nn/spiking.h"
#include "precision.h"

enum {
    NEURON_TIME,
    NEURON_PER_BIN
};
enum {
    MOST_CHANNELS = 2048
};

typedef struct {
    int64_t width, divisor, stride;
    int neuron, precision;
    Spiking *spiking;
    int64_t parameters_seen;
    Workspace zeros;
} SnnBlock;

static const LoomOption options[] = {
    LOOM_INTEGER(SnnBlock, width, "width", "32",
                 "the model's width; weights decide it unless it is given", .min = 4,
                 .max = MOST_CHANNELS, .unbound = true),
    LOOM_INTEGER(SnnBlock, divisor, "divisor", "1", "this block has width / divisor channels",
                 .min = 1, .max = 4, .unbound = true),
    LOOM_INTEGER(SnnBlock, stride, "stride", "1", "2 halves the width and height", .min = 1,
                 .max = 2),
    LOOM_CHOICE(SnnBlock, neuron, "neuron", "time",
                "time steps along a window's bins; per_bin steps each bin from window to window",
                .choices = "time|per_bin", .recorded = true),
    PRECISION_OPTION(SnnBlock, precision),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    SnnBlock *self = state;
    const LoomStream *from = &inputs[0];
    int64_t stored = loom_given(node, "width")
                         ? 0
                         : node_stored_length(node, "conv.weight", "norm.weight", "norm.bias");
    if (stored > MOST_CHANNELS)
        return loom_fail(error, "the tensor conv.weight has over %d channels", MOST_CHANNELS);
    int channels = (int)(stored ? stored : self->width / self->divisor);
    SpikingSpec spec = {{from->width, from->height, from->bins, from->channels, channels, 3,
                         .stride = (int)self->stride},
                        .counts = from->kind == LOOM_COUNTS,
                        .per_bin = self->neuron == NEURON_PER_BIN,
                        .gets_gradients = loom_gets_gradients(node),
                        .narrow = self->precision == PRECISION_BFLOAT16 && !loom_round(node).steps,
                        .parameters = node_parameters(node)};
    outputs[0].width = output_width(&spec.geometry);
    outputs[0].height = output_height(&spec.geometry);
    outputs[0].channels = channels;
    outputs[0].stride = MAX(from->stride, 1) * spec.geometry.stride;
    self->spiking = spiking_new(&spec, error);
    return self->spiking;
}

static SpikingPass pass_for(const LoomNode *node, const LoomMessage *input, void *notes)
{
    return (SpikingPass){node_mode(node, &input->header), (size_t)input->header.count,
                         input->header.flags & LOOM_RESET, input->data, notes};
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    SnnBlock *self = state;
    if (self->neuron == NEURON_PER_BIN && !check_replica_forgets(node, &inputs->header, error))
        return false;
    if (node_parameters_changed(node, &self->parameters_seen) &&
        !spiking_prepare(self->spiking, error))
        return false;
    SpikingPass pass = pass_for(node, &inputs[0], NULL);
    if (pass.mode != MODE_INFER &&
        !(pass.notes = loom_notes(node, spiking_note_bytes(self->spiking, pass.samples), error)))
        return false;
    LoomMessage spikes;
    if (!loom_message_new(node, 0, &inputs[0].header, inputs[0].header.count, &spikes, error))
        return false;
    if (spiking_forward(self->spiking, &pass, spikes.data, error))
        return loom_send(node, 0, &spikes, error);
    loom_message_drop(&spikes);
    return false;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    SnnBlock *self = state;
    SpikingPass earlier = pass_for(node, &pass->inputs[0], pass->notes);
    size_t bytes = spiking_neuron_bytes(self->spiking, earlier.samples);
    const float *gradient = gradient_given(pass, 0, bytes, &self->zeros, error);
    return gradient &&
           spiking_backward(self->spiking, &earlier, gradient, pass->input_gradients[0], error);
}

static void stop(void *state)
{
    SnnBlock *self = state;
    spiking_free(self->spiking);
    free(self->zeros.data);
}

static const LoomPort inputs[] = {
    {"input", LOOM_COUNTS | LOOM_SPIKES, .about = "a histogram, or another block's spikes"}, {0}};
static const LoomPort outputs[] = {{"spikes", LOOM_SPIKES, .about = "packed, for each bin"}, {0}};

LOOM_NODE(snn_block, SnnBlock,
          .about = "A 3x3 convolution, a batch norm and leaky integrate-and-fire neurons.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process, .backward = backward, .stop = stop);
