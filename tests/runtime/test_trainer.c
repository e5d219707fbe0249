/* What the supervisor makes of its nodes' reports. */
#include <stdlib.h>

#include "runtime/trainer.h"
#include "support/suite.h"

TEST(a_graph_that_does_not_train_refuses_rounds_of_training)
{
    const Host host = {0};
    Page *page = calloc(1, sizeof(Page) + sizeof(Entry));
    REQUIRE(page);
    for (int kind = ROUND_STEP; kind < ROUND_REST; kind++) {
        LoomError error;
        Trainer trainer = {.host = &host};
        page->entries[0].report.round.kind = kind;
        MUST_FAIL(trainer_close_round(&trainer, page, &(Update){0}, &error), "the graph has none");
    }
    free(page);
}
