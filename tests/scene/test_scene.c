#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "scene/scene.h"
#include "support/floats.h"
#include "support/suite.h"

static const SceneRecipe street = {{173, 131}, .objects = 3, .clutter = 1, .noise = 0.5};

static Scene *scene_of(SceneRecipe recipe, uint64_t seed)
{
    LoomError error;
    Scene *scene = scene_new(&recipe, seed, &error);
    MUST(scene);
    return scene;
}

static LoomEvents events_of(Scene *scene, int64_t t_start, int64_t t_end)
{
    LoomError error;
    LoomEvents events;
    MUST(scene_events(scene, t_start, t_end, &events, &error));
    return events;
}

static bool holds(const LoomEvents *whole, size_t at, const LoomEvents *part)
{
    size_t count = part->count;
    return at + count <= whole->count && memcmp(whole->t + at, part->t, 8 * count) == 0 &&
           memcmp(whole->x + at, part->x, 2 * count) == 0 &&
           memcmp(whole->y + at, part->y, 2 * count) == 0 &&
           memcmp(whole->p + at, part->p, count) == 0;
}

TEST(spans_join_up_in_any_order_and_seeds_differ)
{
    Scene *first = scene_of(street, 1), *second = scene_of(street, 2);
    LoomEvents whole = events_of(first, 1234, 200000), part = events_of(second, 1234, 9000);
    CU_ASSERT(part.count > 0 && !holds(&whole, 0, &part));
    scene_reseed(second, 1);
    size_t at = 0;
    uint64_t seed = 5;
    for (int64_t t = 1234, end = 0; t < 200000; t = end, at += part.count) {
        end = t + random_between(&seed, 0, 12000);
        if (random_between(&seed, 0, 2) == 0)
            events_of(second, t / 2, t / 2 + 100);
        part = events_of(second, t, MIN(end, 200000));
        REQUIRE(holds(&whole, at, &part));
    }
    CU_ASSERT_EQUAL(at, whole.count);
    scene_free(first);
    scene_free(second);
}

TEST(events_are_in_order_and_boxes_and_events_are_on_the_sensor)
{
    for (uint64_t trial = 0; trial < 30; trial++) {
        uint64_t seed = trial;
        SceneRecipe recipe = {
            .objects = (int64_t)trial % 17, .clutter = (double)(trial % 5), .noise = 9};
        recipe.sensor.width = trial == 4 ? 2048 : random_between(&seed, 16, 400);
        recipe.sensor.height = trial == 4 ? 16 : random_between(&seed, 16, 300);
        Scene *scene = scene_of(recipe, trial);
        int64_t t = INT64_C(1000003) * random_between(&seed, 0, 80000), wrong = 0;
        LoomEvents events = events_of(scene, t, t + 30000);
        for (size_t i = 0; i < events.count; i++)
            wrong += events.t[i] < (i ? events.t[i - 1] : t) || events.t[i] >= t + 30000 ||
                     events.x[i] >= recipe.sensor.width || events.y[i] >= recipe.sensor.height;
        LoomBox boxes[SCENE_MAX_OBJECTS];
        REQUIRE(scene_boxes(scene, t, boxes) == (size_t)recipe.objects);
        for (const LoomBox *box = boxes; box < boxes + recipe.objects; box++)
            wrong += box->x < 0 || box->y < 0 || box->w <= 0 || box->h <= 0 ||
                     box->x + box->w > (float)recipe.sensor.width + 0.01F ||
                     box->y + box->h > (float)recipe.sensor.height + 0.01F;
        CU_ASSERT(events.count > 0 && wrong == 0);
        scene_free(scene);
    }
}

TEST(a_true_box_is_tight_around_its_objects_events)
{
    int classes_seen = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        Scene *scene = scene_of((SceneRecipe){{320, 240}, .objects = 1}, seed);
        LoomBox boxes[SCENE_MAX_OBJECTS];
        scene_boxes(scene, 502500, boxes);
        classes_seen |= 1 << boxes->class_id;
        LoomEvents events = events_of(scene, 495000, 510000);
        float left = 999, top = 999, right = 0, bottom = 0;
        for (size_t i = 0; i < events.count; i++) {
            left = fminf(left, events.x[i]);
            top = fminf(top, events.y[i]);
            right = fmaxf(right, (float)events.x[i] + 1);
            bottom = fmaxf(bottom, (float)events.y[i] + 1);
        }
        CU_ASSERT(fabsf(left - boxes->x) < 4 && fabsf(right - boxes->x - boxes->w) < 4);
        CU_ASSERT(fabsf(top - boxes->y) < 4 && fabsf(bottom - boxes->y - boxes->h) < 4);
        scene_free(scene);
    }
    CU_ASSERT_EQUAL(classes_seen, 7);
}

TEST(an_object_is_silent_and_still_for_its_share_of_the_time)
{
    Scene *scene = scene_of((SceneRecipe){{160, 128}, .objects = 1, .pause = 0.4}, 3);
    int silent = 0;
    for (int64_t t = 0; t < 20000000; t += 10000) {
        LoomBox before[SCENE_MAX_OBJECTS], after[SCENE_MAX_OBJECTS];
        scene_boxes(scene, t, before);
        scene_boxes(scene, t + 10000, after);
        bool quiet = events_of(scene, t, t + 10000).count == 0;
        REQUIRE(!quiet || fabsf(before->x - after->x) < 0.1F);
        silent += quiet;
    }
    CU_ASSERT(silent > 740 && silent < 860);
    scene_free(scene);
}

TEST(noise_comes_at_its_rate)
{
    Scene *scene = scene_of((SceneRecipe){{100, 100}, .noise = 0.33}, 3);
    LoomEvents events = events_of(scene, 0, 4000000);
    size_t on = 0;
    for (size_t i = 0; i < events.count; i++)
        on += events.p[i];
    CU_ASSERT_DOUBLE_EQUAL(events.count, 13200, 100);
    CU_ASSERT_DOUBLE_EQUAL(on, 6600, 300);
    scene_free(scene);
}

TEST(a_sensor_out_of_range_is_refused)
{
    LoomError error;
    MUST_FAIL(scene_new(&(SceneRecipe){.sensor = {4000, 100}}, 0, &error), "from 16 to 2048");
}
