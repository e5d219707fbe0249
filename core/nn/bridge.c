#include "nn/bridge.h"

#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "data/message.h"
#include "nn/bridge_sat.h"
#include "nn/convolution.h"
#include "nn/instance_norm.h"
#include "nn/kernels/bridge_channels.h"

enum {
    CHUNK_PIXELS = 256
};

struct Bridge {
    BridgeSpec spec;
    Sat *sat; /* NULL for LOOM_BRIDGE_NONE */
    LoomParameter *mix_weight;
    Convolution mix;
    Workspace tensors;
};

/* Where a pass keeps what lies between its steps. */
typedef struct {
    SatPass sat;
    float *merged, *mixed;
    InstanceNorm merged_norm, mixed_norm;
} Steps;

/* Work on the spikes' counts, in chunks of pixels. */
typedef struct {
    const BridgeChannelKernels *kernels;
    PackedSpikes spikes;
    float *values, *result;
} Job;

static bool start_mix(Bridge *bridge, LoomError *error)
{
    const BridgeSpec *spec = &bridge->spec;
    bridge->mix.geometry = (Geometry){.width = spec->width,
                                      .height = spec->height,
                                      .bins = 1,
                                      .inputs = spec->channels,
                                      .outputs = spec->channels,
                                      .size = 1,
                                      .stride = 1};
    bridge->mix.bfloat16 = spec->bfloat16;
    LoomParameterSpec weight = weight_spec(spec->channels, spec->channels, 1);
    bridge->mix_weight = parameter_declare(&spec->parameters, "mix", weight, error);
    /* The instance norm would remove the bias, so it is only stored. */
    return bridge->mix_weight &&
           parameter_declare(&spec->parameters, "mix", bias_spec(weight), error);
}

Bridge *bridge_new(const BridgeSpec *spec, LoomError *error)
{
    Bridge *bridge = memory_new(sizeof *bridge, error);
    if (!bridge)
        return NULL;
    *bridge = (Bridge){.spec = *spec};
    if (spec->variant == LOOM_BRIDGE_NONE)
        return bridge;
    SatSpec sat = {spec->width,
                   spec->height,
                   spec->bins,
                   spec->channels,
                   .deforms = spec->variant != LOOM_BRIDGE_PLAIN_CONVOLUTION,
                   .attends = spec->variant != LOOM_BRIDGE_NO_ATTENTION,
                   .starts_averaging = spec->starts_averaging,
                   .bfloat16 = spec->bfloat16 && !spec->gets_gradients};
    bridge->sat = sat_new(&sat, &spec->parameters, error);
    if (bridge->sat && start_mix(bridge, error))
        return bridge;
    bridge_free(bridge);
    return NULL;
}

bool bridge_prepare(Bridge *bridge, LoomError *error)
{
    if (!bridge->sat)
        return true;
    sat_prepare(bridge->sat);
    unsigned passes = PASS_FORWARD | (bridge->spec.gets_gradients ? PASS_BACKWARD : 0);
    return convolution_prepare(&bridge->mix, bridge->mix_weight->values, passes, error);
}

void bridge_free(Bridge *bridge)
{
    if (!bridge)
        return;
    sat_free(bridge->sat);
    convolution_free(&bridge->mix);
    free(bridge->tensors.data);
    free(bridge);
}

static size_t pixels_of(const Bridge *bridge, size_t samples)
{
    return samples * bridge->spec.width * bridge->spec.height;
}

static size_t tensor_floats(const Bridge *bridge, size_t samples)
{
    return pixels_of(bridge, samples) * bridge->spec.channels;
}

static size_t term_floats(const Bridge *bridge, size_t samples)
{
    return samples * bridge->spec.channels * INSTANCE_NORM_TERMS;
}

size_t bridge_saved_bytes(const Bridge *bridge, size_t samples)
{
    if (!bridge->sat)
        return 0;
    size_t norm_floats = tensor_floats(bridge, samples) + term_floats(bridge, samples);
    return sizeof(float) * (sat_saved_floats(bridge->sat, samples) + 2 * norm_floats);
}

static Steps steps_of(const Bridge *bridge, const BridgePass *pass, float *merged, float *mixed,
                      float *terms)
{
    InstanceNorm norm = {pass->samples, pixels_of(bridge, 1), bridge->spec.channels, merged, terms};
    Steps steps = {{pass->samples, pass->spikes, pass->saved}, merged, mixed, norm, norm};
    steps.mixed_norm.x = mixed;
    steps.mixed_norm.terms += term_floats(bridge, pass->samples);
    return steps;
}

static Steps steps_in_saved(const Bridge *bridge, const BridgePass *pass)
{
    size_t floats = tensor_floats(bridge, pass->samples);
    float *merged = (float *)pass->saved + sat_saved_floats(bridge->sat, pass->samples);
    return steps_of(bridge, pass, merged, merged + floats, merged + 2 * floats);
}

static Job part_of(const Job *job, size_t chunk)
{
    Job part = *job;
    size_t first = chunk * CHUNK_PIXELS;
    part.spikes.words += first * job->spikes.bins * spike_words(job->spikes.channels);
    part.spikes.pixels = MIN(CHUNK_PIXELS, job->spikes.pixels - first);
    part.values += first * job->spikes.channels;
    part.result += first * job->spikes.channels;
    return part;
}

static void count_chunk(void *context, size_t chunk)
{
    Job part = part_of(context, chunk);
    part.kernels->count(part.spikes, part.result);
}

static void gate_chunk(void *context, size_t chunk)
{
    Job part = part_of(context, chunk);
    part.kernels->gate(part.spikes, part.values, part.result);
}

static void gate_backward_chunk(void *context, size_t chunk)
{
    Job part = part_of(context, chunk);
    part.kernels->gate_backward(part.spikes, part.values, part.result);
}

static void split_pixels(const Bridge *bridge, const BridgePass *pass,
                         void (*work)(void *context, size_t chunk), float *values, float *result)
{
    size_t pixels = pixels_of(bridge, pass->samples);
    PackedSpikes spikes = {pass->spikes, pixels, bridge->spec.bins, bridge->spec.channels};
    Job job = {PICK_KERNELS(bridge_channels), spikes, values, result};
    cores_split(DIVIDE_UP(pixels, CHUNK_PIXELS), work, &job);
}

static bool has_gate(const Bridge *bridge)
{
    return bridge->spec.variant != LOOM_BRIDGE_NO_ERS;
}

bool bridge_forward(Bridge *bridge, const BridgePass *pass, float *output, LoomError *error)
{
    if (!bridge->sat) {
        split_pixels(bridge, pass, count_chunk, output, output);
        return true;
    }
    size_t floats = tensor_floats(bridge, pass->samples);
    size_t bytes = sizeof(float) * (floats + 2 * term_floats(bridge, pass->samples));
    float *gated = workspace_reserve(&bridge->tensors, bytes, error);
    if (!gated)
        return false;
    Steps steps = pass->saved ? steps_in_saved(bridge, pass)
                              : steps_of(bridge, pass, gated, output, gated + floats);
    if (!sat_forward(bridge->sat, &steps.sat, steps.merged, error))
        return false;
    instance_norm_forward(steps.merged_norm, gated);
    if (has_gate(bridge))
        split_pixels(bridge, pass, gate_chunk, gated, gated);
    if (!convolution_forward(&bridge->mix, pass->samples, gated, &(Finish){0}, steps.mixed, error))
        return false;
    instance_norm_forward(steps.mixed_norm, output);
    return true;
}

static void copy_to_every_bin(const Bridge *bridge, size_t samples, const float *from, float *to)
{
    size_t channels = (size_t)bridge->spec.channels, bins = (size_t)bridge->spec.bins;
    for (size_t row = 0; row < pixels_of(bridge, samples) * bins; row++)
        memcpy(to + row * channels, from + row / bins * channels, sizeof(float) * channels);
}

bool bridge_backward(Bridge *bridge, const BridgePass *pass, const float *output_gradient,
                     float *spike_gradient, LoomError *error)
{
    size_t samples = pass->samples, floats = tensor_floats(bridge, samples);
    if (!bridge->sat) {
        if (spike_gradient)
            copy_to_every_bin(bridge, samples, output_gradient, spike_gradient);
        return true;
    }
    float *mixed_gradient = workspace_reserve(&bridge->tensors, sizeof(float) * 3 * floats, error);
    if (!mixed_gradient)
        return false;
    float *normed = mixed_gradient + floats; /* and later the counts' gradient */
    float *gradient = normed + floats;       /* but first the gated values */
    Steps steps = steps_in_saved(bridge, pass);
    memcpy(mixed_gradient, output_gradient, sizeof(float) * floats);
    instance_norm_backward(steps.mixed_norm, mixed_gradient);

    instance_norm_forward(steps.merged_norm, has_gate(bridge) ? normed : gradient);
    if (has_gate(bridge))
        split_pixels(bridge, pass, gate_chunk, normed, gradient);
    float *weight_gradient = bridge->mix_weight->gradient;
    if ((weight_gradient &&
         !convolution_backward_weights(&bridge->mix, samples, gradient, mixed_gradient,
                                       weight_gradient, error)) ||
        !convolution_backward_input(&bridge->mix, samples, mixed_gradient, false, gradient, error))
        return false;

    if (has_gate(bridge))
        split_pixels(bridge, pass, gate_backward_chunk, normed, gradient);
    instance_norm_backward(steps.merged_norm, gradient);
    return sat_backward(bridge->sat, &steps.sat, gradient, has_gate(bridge) ? normed : NULL,
                        spike_gradient, error);
}
