/* The Event Spike Tensor, whose kernel over time trains together with the network behind it. */
#include <evloom/numbers.h>
#include <evloom/representation.h>

#include <string.h>

#include "est_grid.h"

enum {
    TENSOR,
    EVENTS,
};

static const struct {
    const char *name;
    LoomShape shape;
    size_t offset; /* in EstWeights */
} tensors[] = {
    {"mlp.0.weight", {2, {EST_UNITS, 1}}, offsetof(EstWeights, weight0)},
    {"mlp.0.bias", {1, {EST_UNITS}}, offsetof(EstWeights, bias0)},
    {"mlp.1.weight", {2, {EST_UNITS, EST_UNITS}}, offsetof(EstWeights, weight1)},
    {"mlp.1.bias", {1, {EST_UNITS}}, offsetof(EstWeights, bias1)},
    {"mlp.2.weight", {2, {1, EST_UNITS}}, offsetof(EstWeights, weight2)},
    {"mlp.2.bias", {1, {1}}, offsetof(EstWeights, bias2)},
};

typedef struct {
    LoomRepresentation base;
    int64_t bins;
    Est est;
    LoomParameter *parameters[COUNT_OF(tensors)];
    int64_t version; /* of the parameters that `est` was prepared with, or -1 */
    size_t awaited;  /* calls of this step that have not had their backward */
} SpikeTensor;

static const LoomOption options[] = {
    LOOM_REPRESENTATION_OPTIONS,
    LOOM_INTEGER(SpikeTensor, bins, "bins", "9",
                 "time bins, from the window's start to its last event", .min = 2,
                 .max = EST_MAX_BINS, .recorded = true),
    {0},
};

static float *tensor_in(EstWeights *weights, size_t tensor)
{
    return (float *)((char *)weights + tensors[tensor].offset);
}

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const SpikeTensor *self = state;
    est_forward(&self->est, events, tensor->header.t_start, tensor->data);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    SpikeTensor *self = state;
    Est *est = &self->est;
    est->width = input->width;
    est->bins = (int)self->bins;
    self->version = -1;
    if (!loom_stored_shape(node, "?*", NULL))
        est_kernel_fit(&est->kernel, est->bins, loom_seed(node));
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        LoomParameterSpec spec = {tensors[i].name, tensors[i].shape,
                                  .start = tensor_in(&est->kernel.weights, i)};
        if (!(self->parameters[i] = loom_parameter(node, &spec, error)))
            return false;
    }
    return loom_representation_start(&self->base, node, input, outputs, 2 * self->bins,
                                     (LoomDrawer){.draw = draw}, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    SpikeTensor *self = state;
    if (self->version != loom_parameters_version(node)) {
        self->version = loom_parameters_version(node);
        EstWeights weights;
        for (size_t i = 0; i < COUNT_OF(tensors); i++)
            memcpy(tensor_in(&weights, i), self->parameters[i]->values,
                   self->parameters[i]->count * sizeof(float));
        if (!est_prepare(&self->est, &weights, error))
            return false;
    }
    self->awaited += (input->header.flags & LOOM_TRAINING) != 0;
    return loom_cutter_process(state, node, input, error);
}

/* A step's samples only add to the pieces' sums. The MLP is gone through once, after the last. */
static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    (void)error;
    SpikeTensor *self = state;
    const LoomMessage *window = &pass->outputs[EVENTS];
    LoomEvents events = loom_events(window);
    if (pass->output_gradients[TENSOR])
        est_backward(&self->est, &events, window->header.t_start, pass->output_gradients[TENSOR]);
    if (--self->awaited)
        return true;
    EstWeights gradient;
    est_gradient(&self->est, &gradient);
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        for (size_t j = 0; j < self->parameters[i]->count; j++)
            self->parameters[i]->gradient[j] += tensor_in(&gradient, i)[j];
    return true;
}

static void stop(void *state)
{
    loom_representation_stop(state);
    est_free(&((SpikeTensor *)state)->est);
}

LOOM_NODE(est, SpikeTensor, LOOM_CUTTER_NODE,
          .about = "Spreads each event over time bins by a learnt kernel: OFF's bins, then ON's.",
          .outputs = loom_representation_outputs, .options = options, .start = start,
          .process = process, .backward = backward, .stop = stop);
