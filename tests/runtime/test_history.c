#include <stdio.h>
#include <stdlib.h>

#include "runtime/observe/history.h"
#include "support/suite.h"

static History sample_history(void)
{
    LoomError error;
    History history = {.period = 2};
    for (int step = 1; step <= 3; step++)
        MUST(history_add(&history, "", "loss", false, (LoomPoint){step, 10 * step}, &error));
    MUST(history_add(&history, "", "loss", true, (LoomPoint){1, 7}, &error));
    MUST(history_add(&history, "score", "=\"a,b\"", true, (LoomPoint){3, 0.5}, &error));
    return history;
}

TEST(a_packed_history_goes_on_as_it_would_have_and_names_stay_text)
{
    LoomError error;
    History first = sample_history();
    size_t bytes;
    void *packed = history_pack(&first, &bytes, &error);
    History second = {.period = 2};
    MUST(packed && history_unpack(&second, packed, bytes, &error));
    MUST(history_add(&second, "", "loss", false, (LoomPoint){4, 50}, &error));
    MUST(history_write_csv(&second, scratch_path("log.csv"), &error));
    char text[256] = "";
    FILE *file = fopen(scratch_path("log.csv"), "r");
    REQUIRE(file && fread(text, 1, sizeof text - 1, file));
    CU_ASSERT_STRING_EQUAL(
        text, "step,loss,val_loss,\"'=\"\"a,b\"\"\"\n1,,7,\n2,15,,\n3,,,0.5\n4,40,,\n");
    fclose(file);
    free(packed);
    history_free(&first);
    history_free(&second);
}

TEST(a_history_cut_within_a_curve_is_refused)
{
    LoomError error;
    History history = sample_history();
    size_t bytes;
    void *packed = history_pack(&history, &bytes, &error);
    int whole = 0;
    for (size_t length = 1; length <= bytes; length++) {
        History cut = {0};
        whole += history_unpack(&cut, packed, length, &error);
        history_free(&cut);
    }
    CU_ASSERT_EQUAL(whole, 3);
    free(packed);
    history_free(&history);
}
