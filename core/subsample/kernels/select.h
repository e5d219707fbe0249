/* From marks or scores to the events that pass. */
#ifndef SUBSAMPLE_KERNELS_SELECT_H
#define SUBSAMPLE_KERNELS_SELECT_H

#include <evloom/node.h>

#include "base/isa.h"

/*
 * A score of `high` or more passes, and one below `low` does not. Between them it passes with the
 * probability slope * score + chance. A marked event passes with the probability `chance`.
 */
typedef struct {
    float low, high, slope, chance;
} Threshold;

/* Event i draws number `first + i` of the key's sequence. */
typedef struct {
    uint64_t key;
    uint32_t first;
} Draws;

/* A mark is any byte but 0. The first three return how many marks are set. */
typedef struct {
    size_t (*count)(const uint8_t *marks, size_t count);
    size_t (*decide)(const float *scores, size_t count, Threshold threshold, Draws draws,
                     uint8_t *marks);
    size_t (*thin)(uint8_t *marks, size_t count, float chance, Draws draws);
    /*
     * Copies the marked events to `room`, whose count must suffice, and returns their number. It
     * may read 64 marks past the end, and overwrite the rest of the room.
     */
    size_t (*compact)(const LoomEvents *events, const uint8_t *marks, const LoomEvents *room);
} SelectKernels;

DECLARE_KERNELS(SelectKernels, select);

#endif
