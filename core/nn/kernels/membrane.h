/* One step of a vector of plain neurons; see neurons_are_plain(). */
#ifndef NN_KERNELS_MEMBRANE_H
#define NN_KERNELS_MEMBRANE_H

#include "base/vector.h"

/* Returns the spikes as bits. */
INLINE unsigned step_membrane(Floats *membrane, Floats current, float rate)
{
    Floats potential = *membrane + (current - *membrane) * rate;
    *membrane = choose(potential >= 1, splat(0), potential);
    return bits_at_least(potential, splat(1));
}

/* Stores the spikes of `count` channels, a power of two. Channels must come in rising order. */
INLINE void store_spikes(uint16_t *words, int channel, int count, uint64_t bits)
{
    if (count >= 16)
        memcpy(words + channel / 16, &bits, (size_t)count / 8);
    else if (channel % 16 == 0)
        words[channel / 16] = (uint16_t)bits;
    else
        words[channel / 16] |= (uint16_t)(bits << channel % 16);
}

#endif
