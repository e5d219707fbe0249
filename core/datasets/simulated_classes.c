/* The simulated camera as samples: crops around one car, person or ball. They never change. */
#include <evloom/classes.h>

#include <math.h>

#include "data/message.h"
#include "datasets/class_set.h"

enum {
    SIDE = 32,
    DURATION_US = 100000,
};

static const SceneRecipe recipe = {{160, 120}, .objects = 1, .clutter = 1, .noise = 2};

/* Turns the scene to a sample's, and finds its object half-way through. */
static LoomBox stage(ClassSet *set, uint64_t key)
{
    LoomBox boxes[SCENE_MAX_OBJECTS] = {0};
    scene_reseed(set->scene, key);
    scene_boxes(set->scene, DURATION_US / 2, boxes);
    return boxes[0];
}

bool list_simulated(ClassSet *set, LoomError *error)
{
    static const uint64_t counts[SPLITS] = {600, 100, 300};
    LoomSensor *sensor = &set->settings.reading.sensor;
    if (!sensor->width)
        *sensor = (LoomSensor){SIDE, SIDE};
    if (!(set->scene = scene_new(&recipe, 0, error)))
        return false;
    for (SplitName split = 0; split < SPLITS; split++)
        for (uint64_t i = 0; i < counts[split]; i++) {
            char name[LOOM_CLASS_NAMES_BYTES];
            uint64_t key = loom_random(split, i);
            loom_class_spelt(SCENE_CLASSES, stage(set, key).class_id, name);
            ClassSample sample = {set->settings.path, arena_printf(&set->arena, error, "%s", name),
                                  .key = key, .split = split};
            if (!sample.class_name || !LIST_ADD(&set->samples, sample, error))
                return false;
        }
    return true;
}

bool read_simulated(ClassSet *set, const ClassSample *sample, LoomEvents *events, LoomError *error)
{
    LoomSensor crop = set->settings.reading.sensor;
    LoomBox box = stage(set, sample->key);
    long left = lroundf(box.x + (box.w - (float)crop.width) / 2);
    long top = lroundf(box.y + (box.h - (float)crop.height) / 2);
    if (!scene_events(set->scene, 0, DURATION_US, events, error))
        return false;
    events_crop(events, (int)left, (int)top, crop);
    return true;
}
