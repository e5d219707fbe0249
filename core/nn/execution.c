/* A compiled network's forward and backward passes. */
#include <stdatomic.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "nn/backend.h"
#include "nn/counting.h"

enum {
    /* With no more weights than this, it pays to take each sample through all layers in cache. */
    FEW_WEIGHTS = 1 << 20,
    MOST_APART = 64,
};

static MemoryPlan plan_of(Mode mode)
{
    return mode == MODE_INFER ? PLAN_INFERENCE : PLAN_TRAINING;
}

size_t network_pass_bytes(const LoomNetwork *network, Mode mode, size_t samples)
{
    return MAX(samples * network->floats[plan_of(mode)], 1) * sizeof(float);
}

static void *tensor_data(const LoomTensor *tensor, const NetworkPass *pass)
{
    if (tensor->input >= 0)
        return (void *)pass->inputs[tensor->input];
    if (tensor->output >= 0)
        return pass->outputs[tensor->output];
    return (float *)pass->memory + tensor->offsets[plan_of(pass->mode)] * pass->samples;
}

static size_t float_bytes(const LoomTensor *tensor, const NetworkPass *pass)
{
    return pass->samples * tensor_values(tensor) * sizeof(float);
}

static void copy_or_clear(void *to, const void *from, size_t bytes)
{
    if (from)
        memcpy(to, from, bytes);
    else
        memset(to, 0, bytes);
}

static float *saved_by(const Operation *operation, const NetworkPass *pass)
{
    return operation && pass->mode != MODE_INFER
               ? (float *)pass->memory + operation->saved_offset * pass->samples
               : NULL;
}

static OperationPass pass_of(const Operation *operation, const NetworkPass *pass)
{
    const LoomTensor *first = operation->inputs[0];
    OperationPass own = {.mode = pass->mode,
                         .samples = pass->samples,
                         .reset = pass->reset,
                         .output = tensor_data(operation->output, pass),
                         .saved = saved_by(operation, pass),
                         .input_saved = first ? saved_by(first->producer, pass) : NULL};
    FOR_INPUTS (i, operation)
        own.inputs[i] = tensor_data(operation->inputs[i], pass);
    return own;
}

static bool run_operations(const LoomNetwork *network, const NetworkPass *pass, LoomError *error)
{
    FOR_OPERATIONS (operation, network) {
        OperationPass own = pass_of(operation, pass);
        if (!executor_of(network, operation)->forward(operation, &own, error) ||
            (pass->counter && !count_spikes(pass->counter, operation, &own, error)))
            return false;
    }
    return true;
}

typedef struct {
    const LoomNetwork *network;
    const NetworkPass *pass;
    atomic_bool taken[MOST_APART]; /* for each slot of the pass's memory, which holds one sample */
    atomic_bool failed;
    LoomError *error;
} Apart;

static void run_sample(void *context, size_t sample)
{
    Apart *job = context;
    size_t slot = 0;
    while (atomic_exchange(&job->taken[slot], true))
        slot = (slot + 1) % MIN(job->pass->samples, MOST_APART);
    NetworkPass own = *job->pass;
    own.samples = 1;
    own.memory = (float *)own.memory + slot * job->network->floats[PLAN_INFERENCE];
    for (const LoomTensor *tensor = job->network->latest_tensor; tensor; tensor = tensor->earlier)
        if (tensor->input >= 0 || tensor->output >= 0) {
            void *data = (char *)tensor_data(tensor, job->pass) + sample * tensor_bytes(tensor);
            if (tensor->input >= 0)
                own.inputs[tensor->input] = data;
            else
                own.outputs[tensor->output] = data;
        }
    LoomError error;
    if (!run_operations(job->network, &own, &error) && !atomic_exchange(&job->failed, true))
        *job->error = error;
    job->taken[slot] = false;
}

static bool carry_state(LoomTensor *state, const NetworkPass *pass, LoomError *error)
{
    size_t bytes = float_bytes(state, pass);
    if (!workspace_reserve(&state->carried, bytes, error))
        return false;
    memcpy(state->carried.data, tensor_data(state->source, pass), bytes);
    if (pass->mode == MODE_INFER)
        return true;
    /* Until backward has run, this is the latest pass, and nothing comes back to it. */
    if (!workspace_reserve(&state->carried_gradient, bytes, error))
        return false;
    memset(state->carried_gradient.data, 0, bytes);
    return true;
}

bool network_forward(LoomNetwork *network, const NetworkPass *pass, LoomError *error)
{
    if (pass->counter)
        count_windows(pass->counter, network, pass->samples);
    if (pass->mode == MODE_INFER && pass->samples > 1 && !network->has_state &&
        !network->has_stateful_operation && network->weight_floats <= FEW_WEIGHTS) {
        Apart job = {network, pass, .error = error};
        cores_split(pass->samples, run_sample, &job);
        return !job.failed;
    }
    bool continues = !pass->reset && network->carried_samples == pass->samples;
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier)
        if (tensor->source)
            copy_or_clear(tensor_data(tensor, pass), continues ? tensor->carried.data : NULL,
                          float_bytes(tensor, pass));
    if (!run_operations(network, pass, error))
        return false;
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier)
        if (tensor->source && !carry_state(tensor, pass, error))
            return false;
    network->carried_samples = pass->samples;
    return true;
}

typedef struct {
    LoomNetwork *network;
    const NetworkPass *pass;
    const float *const *output_gradients;
    float *const *input_gradients;
} Backward;

/* An output's gradient is used where it came, if nothing will change it. */
static const float *gradient_in_place(const Backward *backward, const LoomTensor *tensor)
{
    bool stays = tensor->output >= 0 && tensor->readers == 1 && tensor->producer &&
                 executor_of(backward->network, tensor->producer)->stateful;
    return stays ? backward->output_gradients[tensor->output] : NULL;
}

static float *gradient_of(const Backward *backward, const LoomTensor *tensor)
{
    if (tensor->input >= 0 && backward->input_gradients[tensor->input])
        return backward->input_gradients[tensor->input];
    float *given = (float *)gradient_in_place(backward, tensor);
    return given ? given
                 : (float *)backward->network->gradients.data +
                       tensor->offsets[PLAN_GRADIENTS] * backward->pass->samples;
}

/* Zero, unless something has been given to it already. */
static float *begun_gradient(const Backward *backward, LoomTensor *tensor)
{
    if (!tensor->has_gradient)
        memset(gradient_of(backward, tensor), 0, float_bytes(tensor, backward->pass));
    tensor->has_gradient = true;
    return gradient_of(backward, tensor);
}

static void begin_gradients(const Backward *backward)
{
    const LoomNetwork *network = backward->network;
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier) {
        tensor->needs_gradient =
            tensor->source || (tensor->input >= 0 && backward->input_gradients[tensor->input]);
        tensor->has_gradient = tensor->output >= 0 && backward->output_gradients[tensor->output];
        if (tensor->has_gradient && !gradient_in_place(backward, tensor))
            memcpy(gradient_of(backward, tensor), backward->output_gradients[tensor->output],
                   float_bytes(tensor, backward->pass));
    }
    FOR_OPERATIONS (operation, network) {
        operation->output->needs_gradient = operation->learns;
        FOR_INPUTS (i, operation)
            operation->output->needs_gradient |= operation->inputs[i]->needs_gradient;
    }
    for (const LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier)
        if (tensor->source)
            PICK_KERNELS(channelwise)
                ->add(backward->pass->samples * tensor_values(tensor),
                      tensor->carried_gradient.data, begun_gradient(backward, tensor->source));
}

static bool operation_backward(const Backward *backward, Operation *operation, LoomError *error)
{
    const Executor *executor = executor_of(backward->network, operation);
    LoomTensor *output = operation->output;
    if (!output->needs_gradient || !(output->has_gradient || executor->stateful))
        return true;
    OperationPass own = pass_of(operation, backward->pass);
    own.output_gradient = begun_gradient(backward, output);
    for (int i = OPERATION_INPUTS - 1; i >= 0; i--) {
        LoomTensor *input = operation->inputs[i];
        if (!input || (executor->sets_gradients && !input->needs_gradient))
            continue;
        own.accumulate[i] = input->has_gradient;
        own.input_gradients[i] = executor->sets_gradients ? gradient_of(backward, input)
                                                          : begun_gradient(backward, input);
        input->has_gradient = true;
    }
    return executor->backward(operation, &own, error);
}

bool network_backward(LoomNetwork *network, const NetworkPass *pass,
                      const float *const *output_gradients, float *const *input_gradients,
                      LoomError *error)
{
    if (!workspace_reserve(&network->gradients,
                           pass->samples * network->floats[PLAN_GRADIENTS] * sizeof(float), error))
        return false;
    Backward backward = {network, pass, output_gradients, input_gradients};
    begin_gradients(&backward);
    for (Operation *operation = network->last_operation; operation; operation = operation->earlier)
        if (!operation_backward(&backward, operation, error))
            return false;
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier) {
        if (tensor->source)
            copy_or_clear(tensor->carried_gradient.data,
                          pass->reset ? NULL : begun_gradient(&backward, tensor),
                          float_bytes(tensor, pass));
        if (tensor->input >= 0 && tensor->needs_gradient)
            begun_gradient(&backward, tensor);
    }
    return true;
}
