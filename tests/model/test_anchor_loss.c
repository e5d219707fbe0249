#include <math.h>

#include "data/boxes.h"
#include "data/logits.h"
#include "model/anchor_loss.h"
#include "support/suite.h"

enum {
    SAMPLES = 2,
    CLASSES = 3,
    TERMS = ANCHOR_CLASSES + CLASSES,
    FINE = 6 * 4 * 2, /* anchors of a sample */
    COARSE = 3 * 2,
    VALUES = SAMPLES * (FINE + COARSE) * TERMS,
};

typedef struct {
    float values[VALUES], gradients[VALUES];
    Heads heads;
    AnchorBatch batch;
} Case;

/* An input of 96x64, with all values zero. */
static void set_up(Case *test, float reach, const LoomBox *labels, size_t count)
{
    *test = (Case){.batch = {.heads = &test->heads, .samples = SAMPLES, .labels = {labels, count}}};
    test->heads =
        (Heads){{{0, {2, CLASSES, {{12, 18}, {30, 24}}, .reach = reach}, {6, 4, 2 * TERMS}, 16},
                 {1, {1, CLASSES, {{50, 40}}, .reach = reach}, {3, 2, TERMS}, 32}},
                2};
    for (int head = 0; head < 2; head++) {
        test->batch.values[head] = test->values + head * SAMPLES * FINE * TERMS;
        test->batch.gradients[head] = test->gradients + head * SAMPLES * FINE * TERMS;
    }
}

static AnchorLoss loss_of(Case *test)
{
    LoomError error;
    AnchorLoss loss;
    MUST(anchor_loss(&test->batch, &loss, &error));
    return loss;
}

static void check_gradient(bool focal, BoxCoding coding)
{
    static const LoomBox labels[] = {{10, 12, 21, 17, .class_id = 2},
                                     {14, 9, 25, 30, .class_id = 0},
                                     {40, 20, 45, 37, .class_id = 1, .sample = 1}};
    static Case test, moved;
    set_up(&test, 3, labels, 3);
    set_up(&moved, 3, labels, 3);
    test.batch.focal = moved.batch.focal = focal;
    for (int head = 0; head < 2; head++)
        test.heads.items[head].anchors.coding = moved.heads.items[head].anchors.coding = coding;
    for (int i = 0; i < VALUES; i++) {
        float value = (float)loom_uniform(5, i) - 0.5F;
        bool squashed = coding == CODING_YOLOX && i % TERMS >= ANCHOR_OBJECTNESS;
        moved.values[i] = test.values[i] = squashed ? probability(value) : value;
    }
    loss_of(&test);
    int box_slopes = 0;
    for (int i = 0; i < VALUES; i++) {
        double sides[2], step = 1e-3;
        for (int side = 0; side < 2; side++) {
            moved.values[i] = test.values[i] + (float)(side ? step : -step);
            AnchorLoss loss = loss_of(&moved);
            sides[side] = i % TERMS < ANCHOR_OBJECTNESS ? loss.boxes : loss.scores;
        }
        moved.values[i] = test.values[i];
        REQUIRE(fabs((sides[1] - sides[0]) / (2 * step) - test.gradients[i]) < 5e-5);
        box_slopes += i % TERMS < ANCHOR_OBJECTNESS && test.gradients[i] != 0;
    }
    /* YOLOX's boxes start at a cell's size. One that lies within its label has no slope in place.
     */
    REQUIRE(box_slopes > (coding == CODING_YOLOX ? 1 : 2) * 3 * ANCHORS_A_LABEL);
}

TEST(gradient_matches_finite_differences)
{
    check_gradient(false, CODING_EXPONENTIAL);
    check_gradient(true, CODING_EXPONENTIAL);
    check_gradient(false, CODING_YOLOX);
}

TEST(without_labels_every_score_is_pushed_down)
{
    static Case test;
    set_up(&test, 1, NULL, 0);
    AnchorLoss loss = loss_of(&test);
    double each = -log(1 - 0.25);
    REQUIRE(fabs(loss.scores - 2.0 / ANCHORS_A_LABEL * SAMPLES * (FINE + COARSE) * CLASSES * each) <
            1e-5);
    REQUIRE(loss.boxes == 0);
    for (int i = 0; i < VALUES; i++)
        REQUIRE(i % TERMS < ANCHOR_OBJECTNESS ? test.gradients[i] == 0 : test.gradients[i] > 0);
}

TEST(a_label_takes_only_anchors_that_can_reach_it)
{
    /* The second anchor of the cell in column 2 and row 1 is this box. */
    static const LoomBox label = {40 - 15, 24 - 12, 30, 24, .class_id = 1, .sample = 1};
    static Case test;
    set_up(&test, 1, &label, 1);
    AnchorLoss loss = loss_of(&test);
    LoomBox small = {.x = 34, .y = 15, .w = 12, .h = 18},
            large = {.x = 23, .y = -4, .w = 50, .h = 40};
    double wanted = (1 - loom_box_iou(&small, &label)) + (1 - loom_box_iou(&large, &label));
    REQUIRE(fabs(loss.boxes - 2 * wanted / (3 + ANCHORS_A_LABEL)) < 1e-6);
    const float *exact = test.gradients + (FINE + (6 + 2) * 2 + 1) * TERMS;
    REQUIRE(exact[ANCHOR_CLASSES + 1] < 0 && exact[ANCHOR_CLASSES] > 0);
}

TEST(a_label_that_no_box_overlaps_still_draws_one)
{
    static const LoomBox label = {30, 20, 12, 12, .class_id = 1};
    static Case test;
    set_up(&test, 3, &label, 1);
    for (int head = 0; head < 2; head++)
        test.heads.items[head].anchors.coding = CODING_YOLOX;
    for (int i = ANCHOR_X; i < VALUES; i += TERMS)
        test.values[i] = 20;
    REQUIRE(loss_of(&test).boxes > 2.0 / (1 + ANCHORS_A_LABEL));
    int drawn_left = 0;
    for (int i = ANCHOR_X; i < VALUES; i += TERMS)
        drawn_left += test.gradients[i] > 0;
    REQUIRE(drawn_left == 1);
}
