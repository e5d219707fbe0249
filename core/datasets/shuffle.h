/* Shuffling without state, so that a resumed run draws what an unbroken one would. */
#ifndef DATASETS_SHUFFLE_H
#define DATASETS_SHUFFLE_H

#include <evloom/node.h>

/*
 * The item, below `count`, of an endless series of draws. Each epoch of `count` draws has every
 * item once, in an order of its own.
 */
uint64_t shuffled(uint64_t key, uint64_t draw, uint64_t count);

#endif
