#include "nn/kernels/lstm.h"
#include "nn/layer.h"
#include "nn/layers.h"

/* One of the two steps that follow the gates' convolution. */
typedef struct {
    Layer layer;
    void (*kernel)(GateData data);
} Gating;

static bool run(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    Extent extent = layer->output->extent;
    const Gating *self = (Gating *)layer;
    self->kernel((GateData){pass->samples * extent_pixels(extent), extent.channels, pass->inputs[0],
                            pass->inputs[1], pass->output, pass->output_gradient,
                            pass->input_gradients[0], pass->input_gradients[1]});
    return true;
}

static const LayerKind kind = {sizeof(Gating), .forward = run, .backward = run};

static Value *add_gating(Network *network, void (*kernel)(GateData), Value *gates, Value *cell)
{
    if (!gates || !cell)
        return NULL;
    Gating *self = network_add_layer(network, &kind, (Value *[]){gates, cell}, 2, cell->extent, 0);
    if (!self)
        return NULL;
    self->kernel = kernel;
    return self->layer.output;
}

Value *add_lstm(Network *network, Value *input)
{
    if (!input)
        return NULL;
    int channels = input->extent.channels;
    Value *old_hidden = network_state(network, input->extent);
    Value *old_cell = network_state(network, input->extent);
    Value *spread = add_convolution(network, "spread", old_hidden,
                                    (Filter){channels, 3, 1, true, .groups = channels});
    Value *both = add_concatenation(network, (Value *[]){input, spread}, 2);
    Value *gates =
        add_convolution(network, "gates", both, (Filter){4 * channels, 1, 1, .bias = true});
    const LstmKernels *kernels = PICK_KERNELS(lstm);
    Value *cell = add_gating(network, kernels->update_cell, gates, old_cell);
    Value *hidden = add_gating(network, kernels->emit_hidden, gates, cell);
    if (hidden) {
        old_hidden->source = hidden;
        old_cell->source = cell;
    }
    return hidden;
}
