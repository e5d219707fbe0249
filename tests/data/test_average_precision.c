#include <math.h>

#include "data/average_precision.h"
#include "support/suite.h"

static LoomBox square(float x, int32_t class_id, float score)
{
    return (LoomBox){.x = x, .w = 100, .h = 100, .score = score, .class_id = class_id};
}

TEST(precision_is_the_best_at_or_past_each_recall)
{
    LoomError error;
    Tally tally = {0};
    /* A hit, the same label again, and a hit of IoU 0.724: five thresholds of the ten. */
    LoomBox labels[] = {square(0, 0, 1), square(500, 0, 1), square(0, 2, 1)};
    LoomBox found[] = {square(516, 0, 0.7F), square(0, 0, 0.9F), square(1, 0, 0.8F),
                       square(0, 1, 1)};
    MUST(tally_add(&tally, found, 4, labels, 3, &error));
    Precision by_class[3], mean = tally_precision(&tally, by_class);
    double both = (51 + 50 * 2.0 / 3) / 101, one = 51.0 / 101;
    CU_ASSERT_DOUBLE_EQUAL(by_class[0].ap50, both, 1e-12);
    CU_ASSERT_DOUBLE_EQUAL(by_class[0].ap75, one, 1e-12);
    CU_ASSERT(isnan(by_class[1].map) && by_class[2].map == 0);
    CU_ASSERT_DOUBLE_EQUAL(mean.map, (both + one) / 4, 1e-12);
    tally_free(&tally);
}

TEST(only_an_images_best_hundred_of_a_class_count)
{
    LoomError error;
    LoomBox found[101], label = square(0, 0, 1);
    for (int32_t other_class = 0; other_class < 2; other_class++) {
        Tally tally = {0};
        for (int i = 0; i < 100; i++)
            found[i] = square(500, i ? 0 : other_class, 0.9F);
        found[100] = square(0, 0, 0.5F);
        MUST(tally_add(&tally, found, 101, &label, 1, &error));
        CU_ASSERT_DOUBLE_EQUAL(tally_precision(&tally, NULL).map, other_class * 0.01, 1e-12);
        tally_free(&tally);
    }
}
