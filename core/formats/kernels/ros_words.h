/* Events that take a word of 64 bits each in event_camera_msgs. */
#ifndef FORMATS_KERNELS_ROS_WORDS_H
#define FORMATS_KERNELS_ROS_WORDS_H

#include <evloom/node.h>

#include "base/isa.h"

typedef struct {
    /* Appends `count` events of the encoding `mono`, to the nearest microsecond. */
    void (*mono)(uint64_t base_ns, const uint8_t *words, size_t count, LoomEvents *events);
    /* The reverse, from `first` on. It stops before a time outside [base, base + span_us). */
    size_t (*to_mono)(int64_t base, uint32_t span_us, const LoomEvents *events, size_t first,
                      size_t most, uint64_t *words);
} RosWordKernels;

DECLARE_KERNELS(RosWordKernels, ros_words);

#endif
