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

TEST(leaving_images_out_is_like_never_adding_them)
{
    LoomError error;
    Tally all = {0}, rest = {0};
    for (int image = 0; image < 12; image++) {
        LoomBox labels[2], found[3];
        for (int i = 0; i < 3; i++)
            found[i] = square((float)(300 * i + 40 * loom_uniform(1, 3 * image + i)), i % 2,
                              (float)loom_uniform(2, 3 * image + i));
        for (int i = 0; i < 2; i++)
            labels[i] = square(300 * (float)i, i, 1);
        MUST(tally_add(&all, found, image % 4, labels, 2, &error));
        MUST((image >= 3 && image < 7) || tally_add(&rest, found, image % 4, labels, 2, &error));
    }
    Precision whole = tally_precision(&all, NULL), expected = tally_precision(&rest, NULL), mean;
    MUST(tally_precision_without(&all, 3, 7, &mean, &error));
    CU_ASSERT(mean.map == expected.map && mean.ap50 == expected.ap50 && mean.map != whole.map);
    tally_free(&all);
    tally_free(&rest);
}
