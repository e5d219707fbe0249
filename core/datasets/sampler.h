/* Which windows of a split make a training sample, and which are run to score it. */
#ifndef DATASETS_SAMPLER_H
#define DATASETS_SAMPLER_H

#include "datasets/data_set.h"

typedef struct {
    const Clip *clip;
    int64_t position;
} Place;

/*
 * The first of the `length` windows of a sample. Each epoch of draws has every moment once. A
 * sample ends on its moment, but a `piece` is the one of the recording's successive pieces that
 * holds it.
 */
Place sample_start(const Split *split, uint64_t key, uint64_t draw, int64_t length, bool piece);

/* Passes every moment of a split in order, each after at most `lead` windows that lead up to it. */
typedef struct {
    Place place;
    size_t moments_passed;
    bool jumped;       /* the place does not follow on from the one before */
    int64_t remaining; /* windows of the sequence in hand */
} Walk;

/* Moves a zeroed walk to its first window, or any other to its next. The split has moments left. */
void walk_on(Walk *walk, const Split *split, int64_t lead);

/* The same, but each moment comes after length - 1 windows of its own, and so begins with a jump.
 */
void walk_sequences(Walk *walk, const Split *split, int64_t length);

#endif
