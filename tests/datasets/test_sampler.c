#include "datasets/sampler.h"
#include "datasets/shuffle.h"
#include "datasets/split.h"
#include "support/suite.h"

static const Moment moments[] = {
    {.position = 0}, {.position = 1}, {.position = 5}, {.position = 90}, {.position = 93}};

static Split two_clips(void)
{
    LoomError error;
    Split split = {0};
    MUST(split_add(&split, (Clip){.moments = moments, .count = 5}, &error));
    MUST(split_add(&split, (Clip){.recording = 1, .moments = moments, .count = 2}, &error));
    return split;
}

TEST(each_epoch_draws_every_item_once_in_a_new_order)
{
    for (uint64_t count = 1; count < 300; count += 1 + count / 3) {
        size_t same_place = 0;
        for (uint64_t epoch = 0; epoch < 3; epoch++) {
            bool seen[300] = {0};
            for (uint64_t draw = epoch * count; draw < (epoch + 1) * count; draw++) {
                uint64_t item = shuffled(7, draw, count);
                REQUIRE(item < count && !seen[item]);
                seen[item] = true;
                same_place += item == shuffled(7, draw + count, count);
            }
        }
        CU_ASSERT(same_place < 12);
    }
}

TEST(a_sample_ends_on_its_moment_and_a_piece_holds_it)
{
    Split split = two_clips();
    for (uint64_t draw = 0; draw < split.moments; draw++) {
        Place sample = sample_start(&split, 3, draw, 4, false);
        Place piece = sample_start(&split, 3, draw, 4, true);
        int64_t labelled = sample.position + 3;
        CU_ASSERT_EQUAL(clip_next_moment(sample.clip, labelled)->position, labelled);
        CU_ASSERT(piece.position <= labelled && labelled < piece.position + 4);
        int64_t last = piece.clip->moments[piece.clip->count - 1].position;
        CU_ASSERT(piece.position + 3 == last || (piece.position % 4 == 0 && piece.position < last));
    }
    split_free(&split);
}

TEST(a_walk_leads_up_to_each_moment_and_jumps_long_gaps)
{
    static const int64_t positions[] = {-3, -2, -1, 0,  1,  2,  3,  4,  5, 87, 88,
                                        89, 90, 91, 92, 93, -3, -2, -1, 0, 1};
    Split split = two_clips();
    Walk walk = {0};
    for (size_t i = 0; i < sizeof positions / sizeof *positions; i++) {
        REQUIRE(walk.moments_passed < split.moments);
        walk_on(&walk, &split, 3);
        CU_ASSERT_EQUAL(walk.place.position, positions[i]);
        CU_ASSERT_EQUAL(walk.jumped, positions[i] == -3 || positions[i] == 87);
    }
    CU_ASSERT_EQUAL(walk.moments_passed, split.moments);
    split_free(&split);
}

TEST(what_is_held_out_leaves_the_split)
{
    LoomError error;
    Split split = two_clips(), held = {0};
    MUST(split_hold_out(&split, 3, &held, &error));
    CU_ASSERT(split.moments == 4 && split.clips.count == 1);
    REQUIRE(held.moments == 3 && held.clips.count == 2);
    CU_ASSERT(held.clips.items[0].moments == &moments[4] && split_clip(&held, 1)->recording == 1);
    MUST(split_thin(&split, 2, &error));
    CU_ASSERT_EQUAL(split.moments, 2);
    split_free(&split);
    split_free(&held);
}
