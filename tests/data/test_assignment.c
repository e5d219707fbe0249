#include <math.h>
#include <stdlib.h>

#include "data/assignment.h"
#include "support/suite.h"

enum {
    SIDE = 6
};

static double best_by_trying_all(double gains[SIDE][SIDE], int row, unsigned used)
{
    if (row == SIDE)
        return 0;
    double best = best_by_trying_all(gains, row + 1, used);
    for (int column = 0; column < SIDE; column++)
        if (gains[row][column] > 0 && !(used >> column & 1))
            best = fmax(best, gains[row][column] +
                                  best_by_trying_all(gains, row + 1, used | 1U << column));
    return best;
}

TEST(the_assignment_is_the_best_of_all)
{
    LoomError error;
    for (uint64_t seed = 0; seed < 600; seed++) {
        double gains[SIDE][SIDE], density = loom_uniform(seed, 99);
        Candidates candidates = {0};
        for (int i = 0; i < SIDE * SIDE; i++) {
            double gain = loom_uniform(seed, 100 + i) < density ? 4 * loom_uniform(seed, i) : 0;
            gain = gains[i / SIDE][i % SIDE] = seed % 2 ? ceil(gain) : gain; /* with ties */
            MUST(gain == 0 ||
                 LIST_ADD(&candidates, ((Candidate){i / SIDE, i % SIDE, gain}), &error));
        }
        MUST(assignment_solve(&candidates, &error));
        double sum = 0;
        unsigned rows = 0, columns = 0;
        for (size_t i = 0; i < candidates.count; i++) {
            Candidate pair = candidates.items[i];
            REQUIRE(!(rows >> pair.row & 1) && !(columns >> pair.column & 1));
            rows |= 1U << pair.row;
            columns |= 1U << pair.column;
            sum += pair.gain;
        }
        free(candidates.items);
        REQUIRE(fabs(sum - best_by_trying_all(gains, 0, 0)) < 1e-9);
    }
}
