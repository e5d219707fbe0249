#include "nn/kernels/neuron.h"

#include <math.h>

#include "data/message.h"
#include "nn/kernels/membrane.h"

typedef struct {
    Floats membrane, adaptation;
} State;

/* What a step's backward pass needs. */
typedef struct {
    Floats pull, potential, threshold;
} Step;

INLINE Step take_step(const Neurons *layer, State *state, Floats current)
{
    const LoomNeuron *own = &layer->neuron;
    Step step = {.pull = current - state->membrane * layer->leak,
                 .threshold = own->threshold + own->adaptation * state->adaptation};
    step.potential = state->membrane + step.pull * layer->rate;
    Ints fired = step.potential >= step.threshold;
    state->membrane =
        choose(fired, own->soft_reset ? step.potential - own->threshold : splat(0), step.potential);
    if (own->model == LOOM_ALIF)
        state->adaptation = state->adaptation * layer->decay + choose(fired, splat(1), splat(0));
    return step;
}

/* The gradient of how far the potential is over the threshold, from that of the spike. */
INLINE Floats back_through_spike(const LoomNeuron *neuron, Floats excess, Floats gradient)
{
    float sharpness = neuron->sharpness;
    if (neuron->surrogate == LOOM_ATAN) {
        Floats turn = excess * ((float)M_PI_2 * sharpness);
        return gradient * (sharpness / 2) / (1 + turn * turn);
    }
    if (neuron->surrogate == LOOM_SIGMOID) {
        Floats level = sigmoid(excess * sharpness);
        return gradient * sharpness * level * (1 - level);
    }
    Floats distance = larger(-excess, excess) * sharpness;
    return neuron->surrogate == LOOM_TRIANGLE
               ? gradient * sharpness * larger(1 - distance, splat(0))
               : gradient / ((1 + distance) * (1 + distance));
}

static void fire(const Neurons *neurons, size_t pixels, const float *sums, float *membranes,
                 uint16_t *spikes)
{
    Neurons layer = *neurons;
    size_t words = (size_t)spike_words(layer.channels);
    for (size_t first = 0; first < pixels * layer.bins; first += layer.bins)
        for (int channel = 0, left = layer.channels; left > 0; channel += LANES, left -= LANES) {
            Floats scale = load_some(layer.scale + channel, left);
            Floats shift = load_some(layer.shift + channel, left);
            State state = {0};
            for (size_t cell = first; cell < first + layer.bins; cell++) {
                size_t at = cell * layer.channels + channel;
                if (membranes)
                    state.membrane = load_some(membranes + at, left);
                Floats current = load_some(sums + at, left) * scale + shift;
                Step step = take_step(&layer, &state, current);
                store_spikes(spikes + cell * words, channel, LANES,
                             bits_at_least(step.potential, step.threshold));
                if (membranes)
                    store_some(membranes + at, state.membrane, left);
            }
        }
}

/* One vector of channels at one pixel: runs its bins forward again, then back. */
INLINE Floats backward_through_bins(const Neurons *layer, const NeuronGradients *data, size_t pixel,
                                    int channel)
{
    int left = layer->channels - channel;
    size_t at = pixel * layer->bins * layer->channels + channel;
    Floats scale = load_some(layer->scale + channel, left);
    Floats shift = load_some(layer->shift + channel, left);
    Step steps[NEURON_MAX_BINS];
    State state = {0};
    for (int bin = 0; bin < layer->bins; bin++, at += layer->channels) {
        if (data->membranes)
            state.membrane = load_some(data->membranes + at, left);
        Floats current = load_some(data->sums + at, left) * scale + shift;
        steps[bin] = take_step(layer, &state, current);
    }

    Floats mean = load_some(data->means + channel, left);
    Floats later = {0};
    Floats of_adaptation = {0};
    Floats of_rate = {0};
    Floats sum = {0};
    Floats weighted_sum = {0};
    for (int bin = layer->bins - 1; bin >= 0; bin--) {
        at -= layer->channels;
        if (data->membranes)
            later = load_some(data->membrane_gradient + at, left);
        /* The reset passes no gradient to the spike. */
        Step step = steps[bin];
        Floats of_excess =
            back_through_spike(&layer->neuron, step.potential - step.threshold,
                               load_some(data->spike_gradient + at, left) + of_adaptation);
        if (layer->neuron.model == LOOM_ALIF)
            of_adaptation = of_adaptation * layer->decay - of_excess * layer->neuron.adaptation;
        if (!layer->neuron.soft_reset)
            later = choose(step.potential >= step.threshold, splat(0), later);
        Floats of_potential = of_excess + later;
        Floats of_current = of_potential * layer->rate;
        later = of_potential * (1 - layer->rate * layer->leak);
        of_rate += of_potential * step.pull;
        sum += of_current;
        weighted_sum += of_current * (load_some(data->sums + at, left) - mean);
        store_some(data->gradient + at, of_current, left);
        if (data->membranes)
            store_some(data->membrane_gradient + at, later, left);
    }
    add_to(data->gradient_sums + channel, sum, left);
    add_to(data->gradient_sums + layer->channels + channel, weighted_sum, left);
    return of_rate;
}

static float backward(const Neurons *neurons, const NeuronGradients *gradients)
{
    Neurons layer = *neurons;
    NeuronGradients data = *gradients;
    Floats of_rate = {0};
    memset(data.gradient_sums, 0, 2 * sizeof(float) * layer.channels);
    for (size_t pixel = 0; pixel < data.pixels; pixel++)
        for (int channel = 0; channel < layer.channels; channel += LANES)
            of_rate += backward_through_bins(&layer, &data, pixel, channel);
    return lane_sum(of_rate);
}

const NeuronKernels KERNELS(neuron) = {fire, backward};
