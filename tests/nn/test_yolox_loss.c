#include <math.h>
#include <string.h>

#include "data/boxes.h"
#include "nn/yolox_loss.h"
#include "support/floats.h"
#include "support/suite.h"

enum {
    SAMPLES = 2,
    CLASSES = 3,
    CHANNELS = ANCHOR_CLASSES + CLASSES,
    ANCHORS = 8 * 12 + 4 * 6 + 2 * 3,
    VALUES = SAMPLES * ANCHORS * CHANNELS,
};

typedef struct {
    float values[VALUES], gradients[VALUES];
    int32_t owners[SAMPLES * ANCHORS];
    YoloxBatch batch;
} Case;

/* An input of 96x64, with all values zero: each anchor's box is its stride wide, at its corner. */
static void set_up(Case *test, const LoomBox *labels, size_t count)
{
    *test = (Case){.batch = {.samples = SAMPLES,
                             .classes = CLASSES,
                             .labels = {labels, count},
                             .owners = test->owners}};
    for (int level = 0, at = 0; level < YOLOX_LEVELS; level++) {
        int width = 12 >> level, height = 8 >> level;
        test->batch.levels[level] = (YoloxLevel){test->values + at, width, height, 8 << level};
        test->batch.gradients[level] = test->gradients + at;
        at += SAMPLES * width * height * CHANNELS;
    }
}

static YoloxLoss loss_of(Case *test)
{
    LoomError error;
    YoloxLoss loss;
    MUST(yolox_loss(&test->batch, &loss, &error));
    return loss;
}

TEST(gradient_matches_finite_differences)
{
    static const LoomBox labels[] = {{10, 12, 21, 17, .class_id = 2},
                                     {14, 9, 25, 30, .class_id = 0},
                                     {40, 20, 45, 37, .class_id = 1, .sample = 1}};
    static Case test, moved;
    set_up(&test, labels, 3);
    for (size_t i = 0; i < VALUES; i++)
        test.values[i] = (float)(2 * loom_uniform(5, i) - 0.5);
    loss_of(&test);
    size_t boxes_checked = 0;
    for (size_t i = 0; i < VALUES; i++) {
        bool of_box = i % CHANNELS < ANCHOR_OBJECTNESS, reassigned = false;
        double totals[2];
        for (int side = 0; side < 2; side++) {
            set_up(&moved, labels, 3);
            memcpy(moved.values, test.values, sizeof test.values);
            moved.values[i] += side ? 1e-3F : -1e-3F;
            YoloxLoss loss = loss_of(&moved);
            /* The IoU in the classes' target counts as a constant. */
            totals[side] = of_box ? loss.box : loss.total;
            reassigned |= memcmp(moved.owners, test.owners, sizeof test.owners) != 0;
        }
        if (!reassigned)
            REQUIRE(fabs((totals[1] - totals[0]) / 2e-3 - test.gradients[i]) < 1e-3);
        boxes_checked += of_box && !reassigned && test.gradients[i] != 0;
    }
    CU_ASSERT(boxes_checked >= 12);
}

TEST(without_labels_there_is_only_objectness)
{
    static Case test;
    set_up(&test, &(LoomBox){0}, 0);
    YoloxLoss loss = loss_of(&test);
    CU_ASSERT_DOUBLE_EQUAL(loss.total, SAMPLES * ANCHORS * log(2), 1e-3);
    CU_ASSERT(loss.box == 0 && loss.classes == 0);
}

TEST(a_contested_anchor_goes_to_the_label_that_is_cheapest_for_it)
{
    /* Both overlap most with the anchor in column 3 and row 2; the second is its very box. */
    static const LoomBox labels[] = {{21, 12, 8, 8, .sample = 1}, {20, 12, 8, 8, .sample = 1}};
    static Case test;
    set_up(&test, labels, 2);
    YoloxLoss loss = loss_of(&test);
    for (int i = 0; i < SAMPLES * ANCHORS; i++)
        CU_ASSERT_EQUAL(test.owners[i], i == ANCHORS + 2 * 12 + 3 ? 1 : -1);
    CU_ASSERT_DOUBLE_EQUAL(loss.box, 0, 1e-6);
    CU_ASSERT_DOUBLE_EQUAL(loss.classes, CLASSES * log(2), 1e-5);
}

TEST(values_that_are_not_numbers_show_in_the_loss)
{
    static Case test;
    set_up(&test, &(LoomBox){20, 12, 8, 8, .score = 1}, 1);
    for (size_t i = 0; i < VALUES; i++)
        test.values[i] = NAN;
    CU_ASSERT(isnan(loss_of(&test).total));
}
