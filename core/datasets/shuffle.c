#include "datasets/shuffle.h"

enum {
    ROUNDS = 6
};

/* A Feistel network permutes the next power of four; it is applied until it lands below count. */
uint64_t shuffled(uint64_t key, uint64_t draw, uint64_t count)
{
    uint64_t epoch_key = loom_random(key, draw / count), item = draw % count;
    int half = 1;
    while (half < 32 && (count - 1) >> 2 * half)
        half++;
    uint64_t mask = (UINT64_C(1) << half) - 1;
    do {
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t left = item >> half, right = item & mask;
            item = right << half | ((left ^ loom_random(epoch_key, right * ROUNDS + round)) & mask);
        }
    } while (item >= count);
    return item;
}
