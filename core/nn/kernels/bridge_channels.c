#include "nn/kernels/bridge_channels.h"

#include "data/message.h"
#include "nn/kernels/bridge_lanes.h"

INLINE Floats counts_at(PackedSpikes spikes, size_t pixel, int channel)
{
    size_t words = (size_t)spike_words(spikes.channels);
    const uint16_t *word = spikes.words + pixel * spikes.bins * words + channel / 16;
    Ints bits = 1 << lane_numbers() << channel % 16;
    Ints counts = {0};
    for (int bin = 0; bin < spikes.bins; bin++)
        counts -= (bits & word[bin * words]) != 0;
    return __builtin_convertvector(counts, Floats);
}

static void count(PackedSpikes spikes, float *counts)
{
    for (size_t pixel = 0; pixel < spikes.pixels; pixel++)
        for (int channel = 0; channel < spikes.channels; channel += LANES)
            store_some(counts + pixel * spikes.channels + channel,
                       counts_at(spikes, pixel, channel), spikes.channels - channel);
}

static void gate(PackedSpikes spikes, const float *values, float *gated)
{
    for (size_t pixel = 0; pixel < spikes.pixels; pixel++)
        for (int channel = 0; channel < spikes.channels; channel += LANES) {
            size_t at = pixel * spikes.channels + channel;
            int left = spikes.channels - channel;
            Floats opening = sigmoid(counts_at(spikes, pixel, channel));
            store_some(gated + at, load_some(values + at, left) * opening, left);
        }
}

static void gate_backward(PackedSpikes spikes, float *values, float *gradient)
{
    for (size_t pixel = 0; pixel < spikes.pixels; pixel++)
        for (int channel = 0; channel < spikes.channels; channel += LANES) {
            size_t at = pixel * spikes.channels + channel;
            int left = spikes.channels - channel;
            Floats opening = sigmoid(counts_at(spikes, pixel, channel));
            Floats passed = load_some(gradient + at, left) * opening;
            store_some(gradient + at, passed, left);
            store_some(values + at, passed * load_some(values + at, left) * (1 - opening), left);
        }
}

static void to_tensor(Crossing crossing, const float *base)
{
    for (int channel = 0; channel < crossing.channels; channel += LANES)
        for (int place = 0; place < crossing.places; place += LANES) {
            int left = crossing.channels - channel;
            const float *from = crossing.planes + channel * crossing.plane_pitch + place;
            Floats square[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                square[i] = i < left ? load(from + i * crossing.plane_pitch) : splat(0);
            transpose(square, LANES);
            UNROLLED
            for (int i = 0; i < LANES; i++) {
                ptrdiff_t pixel = crossing.pixel[place + i];
                if (pixel < 0)
                    continue;
                if (base)
                    square[i] += load_some(base + pixel * crossing.channels + channel, left);
                store_some(crossing.tensor + pixel * crossing.pixel_pitch + channel, square[i],
                           left);
            }
        }
}

static void to_planes(Crossing crossing)
{
    for (int channel = 0; channel < crossing.channels; channel += LANES)
        for (int place = 0; place < crossing.places; place += LANES) {
            int left = crossing.channels - channel;
            const float *from = crossing.tensor + channel;
            Floats square[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++) {
                ptrdiff_t pixel = crossing.pixel[place + i];
                square[i] =
                    pixel < 0 ? splat(0) : load_some(from + pixel * crossing.pixel_pitch, left);
            }
            transpose(square, LANES);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                if (i < left)
                    store(crossing.planes + (channel + i) * crossing.plane_pitch + place,
                          square[i]);
        }
}

const BridgeChannelKernels KERNELS(bridge_channels) = {count, gate, gate_backward, to_tensor,
                                                       to_planes};
