/* Moving events to a grid of another scale. */
#ifndef NETWORK_KERNELS_RESCALING_H
#define NETWORK_KERNELS_RESCALING_H

#include "base/isa.h"
#include "data/sensor_scale.h"

typedef struct {
    /* `to` has a place for each pixel that an event comes to cover. */
    void (*rescale)(SensorScale scale, const LoomEvents *from, const LoomEvents *to);
} RescalingKernels;

DECLARE_KERNELS(RescalingKernels, rescaling);

#endif
