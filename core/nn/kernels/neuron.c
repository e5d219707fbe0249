#include "nn/kernels/neuron.h"

#include <math.h>

#include "data/message.h"
#include "nn/kernels/membrane.h"

static void fire(const Neurons *neurons, size_t pixels, const float *sums, float *membranes,
                 uint16_t *spikes)
{
    Neurons layer = *neurons;
    size_t words = (size_t)spike_words(layer.channels);
    for (size_t first = 0; first < pixels * layer.bins; first += layer.bins)
        for (int channel = 0, left = layer.channels; left > 0; channel += LANES, left -= LANES) {
            Floats scale = load_some(layer.scale + channel, left);
            Floats shift = load_some(layer.shift + channel, left);
            Floats membrane = {0};
            for (size_t cell = first; cell < first + layer.bins; cell++) {
                size_t at = cell * layer.channels + channel;
                if (membranes)
                    membrane = load_some(membranes + at, left);
                Floats current = load_some(sums + at, left) * scale + shift;
                store_spikes(spikes + cell * words, channel, LANES,
                             step_membrane(&membrane, current, layer.rate));
                if (membranes)
                    store_some(membranes + at, membrane, left);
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
    Floats potentials[NEURON_MAX_BINS];
    Floats pulls[NEURON_MAX_BINS];
    Floats membrane = {0};
    for (int bin = 0; bin < layer->bins; bin++, at += layer->channels) {
        if (data->membranes)
            membrane = load_some(data->membranes + at, left);
        Floats current = load_some(data->sums + at, left) * scale + shift;
        pulls[bin] = current - membrane;
        potentials[bin] = charged(membrane, current, layer->rate);
        membrane = unless_fired(potentials[bin], potentials[bin]);
    }

    Floats mean = load_some(data->means + channel, left);
    Floats later = {0};
    Floats of_rate = {0};
    Floats sum = {0};
    Floats weighted_sum = {0};
    for (int bin = layer->bins - 1; bin >= 0; bin--) {
        at -= layer->channels;
        if (data->membranes)
            later = load_some(data->membrane_gradient + at, left);
        /* The step's slope is taken from the arctangent; the reset passes nothing to the spike. */
        Floats excess = (potentials[bin] - 1) * (float)M_PI;
        Floats of_potential = load_some(data->spike_gradient + at, left) / (1 + excess * excess) +
                              unless_fired(potentials[bin], later);
        Floats of_current = of_potential * layer->rate;
        later = of_potential * (1 - layer->rate);
        of_rate += of_potential * pulls[bin];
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
