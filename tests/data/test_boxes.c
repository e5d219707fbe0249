#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "data/boxes.h"
#include "data/yolox.h"
#include "support/floats.h"
#include "support/suite.h"

TEST(iou_uses_real_coordinates)
{
    LoomBox a = {.w = 4, .h = 2}, b = {.x = 2, .y = 1, .w = 4, .h = 2},
            beside = {.x = 4, .w = 4, .h = 2}, flat = {0};
    CU_ASSERT_DOUBLE_EQUAL(loom_box_iou(&a, &b), 2.0 / 14, 1e-7);
    CU_ASSERT_EQUAL(loom_box_iou(&a, &a), 1);
    CU_ASSERT_EQUAL(loom_box_iou(&a, &beside), 0);
    CU_ASSERT_EQUAL(loom_box_iou(&flat, &flat), 0);
}

TEST(a_mirror_keeps_the_top_left_corner_top_left)
{
    LoomBox box =
        loom_box_mapped((LoomBox){.x = 1, .y = 2, .w = 3, .h = 4}, (LoomMapping){-2, 2, 100, 5});
    CU_ASSERT(box.x == 92 && box.y == 9 && box.w == 6 && box.h == 8);
}

static size_t suppress_plainly(LoomBox *boxes, size_t count, float overlap, LoomBox *kept)
{
    size_t kept_count = 0;
    for (size_t round = 0; round < count; round++) {
        LoomBox *best = boxes;
        for (size_t i = 1; i < count; i++)
            best = boxes[i].score > best->score ? &boxes[i] : best;
        bool covered = false;
        for (size_t i = 0; i < kept_count; i++)
            covered |= kept[i].class_id == best->class_id && loom_box_iou(&kept[i], best) > overlap;
        if (!covered)
            kept[kept_count++] = *best;
        best->score = -INFINITY;
    }
    return kept_count;
}

TEST(suppression_matches_a_plain_loop)
{
    /* Whole coordinates and these thresholds leave nothing to rounding. */
    static const float overlaps[] = {0, 0.125F, 0.4375F, 0.5F, 0.75F, 1};
    static const size_t counts[] = {0, 1, 17, 200, 1500};
    static LoomBox boxes[1500], copy[1500], expected[1500];
    for (uint64_t trial = 0; trial < 60; trial++) {
        uint64_t seed = trial;
        size_t count = counts[trial % COUNT_OF(counts)];
        int largest = random_between(&seed, 4, 200), classes = random_between(&seed, 1, 3);
        for (size_t i = 0; i < count; i++) {
            boxes[i] =
                (LoomBox){.track = (int32_t)i, .class_id = random_between(&seed, 1, classes)};
            boxes[i].x = (float)random_between(&seed, -50, 300);
            boxes[i].y = (float)random_between(&seed, -50, 100);
            boxes[i].w = (float)random_between(&seed, 0, largest);
            boxes[i].h = (float)random_between(&seed, 0, largest);
            boxes[i].score = (float)random_between(&seed, -50, 500) / 500;
        }
        float overlap = overlaps[trial % COUNT_OF(overlaps)];
        size_t kept = suppress_plainly(memcpy(copy, boxes, sizeof copy), count, overlap, expected);
        LoomError error;
        MUST(loom_nms(boxes, &count, overlap, &error));
        REQUIRE(count == kept);
        for (size_t i = 0; i < kept; i++)
            REQUIRE(boxes[i].track == expected[i].track);
    }
}

enum {
    CHANNELS = 7
};

static size_t detect(YoloxRule rule, const float (*anchors)[CHANNELS], LoomBox boxes[6])
{
    YoloxLevel levels[] = {{anchors[0], 2, 2, 8}, {anchors[4], 1, 1, 16}, {anchors[5], 1, 1, 32}};
    LoomError error;
    size_t count;
    rule.classes = 2;
    MUST(yolox_detect(&rule, levels, (LoomMapping){2, 2, 0, 0}, boxes, &count, &error));
    return count;
}

TEST(anchors_are_decoded_scored_and_mapped)
{
    const float anchors[6][CHANNELS] = {
        {0, 0, 0, 0, -9},
        {0, 0, 0, 0, -9},
        {0, 0, 0, 0, 0, -3, -3},                /* below the confidence */
        {0.5F, 0, 0, logf(2), 9, 0, 0},         /* the first of two equal classes */
        {0.75F, 0.5F, logf(0.5F), 0, -1, 9, 0}, /* the same box, with more belief but less score */
        {0, 0, 0, 0, 0, -9, 0},
    };
    LoomBox boxes[6];
    for (int by_class = 0; by_class <= 1; by_class++) {
        REQUIRE(detect((YoloxRule){0, 0.1F, 0.45F, by_class}, anchors, boxes) == 2);
        EXPECT_FLOATS("best", &boxes[0].x, ((float[]){16, 0, 16, 32, 0.5F}), 5, 1e-5);
        CU_ASSERT(boxes[0].class_id == 0 && boxes[1].class_id == 1 && boxes[1].track == 0);
        CU_ASSERT_DOUBLE_EQUAL(boxes[1].score, by_class ? 0.5 : 0.25, 1e-6);
    }
    CU_ASSERT_EQUAL(detect((YoloxRule){.confidence = 0, .overlap = 1}, anchors, boxes), 6);
}

TEST(what_is_not_finite_gives_no_box)
{
    const float anchors[6][CHANNELS] = {
        {NAN, 0, 0, 0, 9, 9}, {0, 0, 99, 0, 9, 9},       {0, 0, 60, 60, 9, 9},
        {0, 0, 0, 0, NAN, 9}, {0, 0, 0, 0, 9, NAN, NAN}, {0, 0, 0, 0, INFINITY, INFINITY},
    };
    LoomBox boxes[6];
    REQUIRE(detect((YoloxRule){.confidence = 1, .overlap = 1}, anchors, boxes) == 1);
    REQUIRE(detect((YoloxRule){.confidence = 0, .overlap = 1}, anchors, boxes) == 1);
    CU_ASSERT(boxes[0].w == 64 && boxes[0].score == 1);
}
