/* What the supervisor makes of its nodes' reports. */
#include <stdlib.h>

#include "runtime/train/trainer.h"
#include "support/suite.h"

TEST(a_graph_that_does_not_train_refuses_rounds_of_training)
{
    const Training training = {0};
    RoundReports *reports = calloc(1, sizeof(RoundReports) + sizeof(NodeReport));
    REQUIRE(reports);
    for (int kind = ROUND_STEP; kind < ROUND_REST; kind++) {
        LoomError error;
        Trainer trainer = {.training = &training};
        reports->nodes[0].report.round.kind = kind;
        MUST_FAIL(trainer_close_round(&trainer, reports, &(Update){0}, &error),
                  "the graph has none");
    }
    free(reports);
}
