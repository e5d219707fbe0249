#include "nn/kernels/tally.h"

static uint32_t events(size_t count, const uint8_t *weights, const uint8_t *counts)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uint32_t)(weights[i] * counts[i]);
    return sum;
}

/* The bits are added in pairs, fours and eights, which the compiler does for a whole vector. */
static uint32_t spikes(size_t count, const uint8_t *weights, const uint16_t *words)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t bits = words[i] - (words[i] >> 1 & 0x5555);
        bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
        bits = (bits + (bits >> 4)) & 0x0F0F;
        bits = (bits + (bits >> 8)) & 0x1F;
        sum += (uint32_t)((int16_t)bits * (int16_t)weights[i]);
    }
    return sum;
}

const TallyKernels KERNELS(tally) = {events, spikes};
