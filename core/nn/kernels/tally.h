/* Weighted counts of events and spikes. */
#ifndef NN_KERNELS_TALLY_H
#define NN_KERNELS_TALLY_H

#include <stddef.h>
#include <stdint.h>

#include "base/isa.h"

enum {
    TALLY_RUN = 1 << 16 /* the largest `count`, with which no sum overflows */
};

typedef struct {
    /* The sum of weights[i] * counts[i]. */
    uint32_t (*events)(size_t count, const uint8_t *weights, const uint8_t *counts);
    /* The sum of weights[i] * the bits that are set in words[i]. */
    uint32_t (*spikes)(size_t count, const uint8_t *weights, const uint16_t *words);
} TallyKernels;

DECLARE_KERNELS(TallyKernels, tally);

#endif
