/* Prints the multiply-adds of float32 that one core can do in a second. */
#include <stdio.h>

#include "base/clock.h"
#include "base/vector.h"

enum {
    CHAINS = 12,
    TURNS = 1 << 24
};

int main(int argc, char **argv)
{
    (void)argv;
    Floats sums[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        sums[i] = splat((float)(argc + i));
    double began = clock_seconds();
    for (int turn = 0; turn < TURNS; turn++) {
        UNROLLED
        for (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * 0.5F + 1;
    }
    double seconds = clock_seconds() - began;
    for (int i = 1; i < CHAINS; i++)
        sums[0] += sums[i];
    printf("%g\n", (double)TURNS * CHAINS * LANES / seconds);
    return !(lane_sum(sums[0]) > 0);
}
