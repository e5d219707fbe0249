/* A camera that needs no recording, and knows the truth. */
#include <evloom/node.h>

#include "../common/sending.h"
#include "base/numbers.h"
#include "scene/scene.h"

enum {
    EVENTS,
    BOXES,
};

typedef struct {
    SceneRecipe recipe;
    int64_t duration_us, window_us, scene_us;
    Scene *scene;
    int64_t window;
} SimulatedCamera;

static const LoomOption options[] = {
    SCENE_OPTIONS(SimulatedCamera),
    LOOM_DURATION(SimulatedCamera, duration_us, "duration", "5s", "how long it records", .min = 1,
                  .max = 86400e6),
    LOOM_DURATION(SimulatedCamera, window_us, "window", "50ms",
                  "the length of a window; the nodes behind it keep these windows", .min = 1,
                  .max = 1e6),
    LOOM_DURATION(SimulatedCamera, scene_us, "scene", "",
                  "cut to a new scene this often, at the end of a window; otherwise never",
                  .min = 1, .max = 86400e6),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs;
    SimulatedCamera *self = state;
    LoomSensor sensor = self->recipe.sensor;
    outputs[EVENTS] = outputs[BOXES] = (LoomStream){.kind = LOOM_EVENTS,
                                                    .sensor = sensor,
                                                    .width = sensor.width,
                                                    .height = sensor.height,
                                                    .stride = 1,
                                                    .window_us = self->window_us,
                                                    .classes = SCENE_CLASSES};
    outputs[BOXES].kind = LOOM_BOXES;
    self->scene = scene_new(&self->recipe, loom_seed(node), error);
    return self->scene;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    SimulatedCamera *self = state;
    int64_t window = self->window++, t_start = window * self->window_us;
    int64_t windows_a_scene =
        self->scene_us ? DIVIDE_UP(self->scene_us, self->window_us) : INT64_MAX;
    LoomHeader header = {.t_start = t_start,
                         .t_end = t_start + self->window_us,
                         .window = window,
                         .windows = 1,
                         .sample = window / windows_a_scene,
                         .to_sensor = {.scale_x = 1, .scale_y = 1}};
    if (window % windows_a_scene == 0) {
        header.flags |= LOOM_RESET;
        scene_reseed(self->scene, loom_random(loom_seed(node), (uint64_t)header.sample));
    }
    LoomEvents events;
    if (!scene_events(self->scene, t_start, MIN(header.t_end, self->duration_us), &events, error))
        return false;
    header.flags |= events.count ? 0 : LOOM_SILENT;
    LoomBox boxes[SCENE_MAX_OBJECTS];
    size_t count = scene_boxes(self->scene, header.t_end, boxes);
    if (!send_events(node, EVENTS, &header, &events, error) ||
        !send_boxes(node, BOXES, &header, (BoxSpan){boxes, count}, error))
        return false;
    loom_progress(node, MIN((double)header.t_end / (double)self->duration_us, 1));
    if (header.t_end >= self->duration_us)
        loom_end(node);
    return true;
}

static void stop(void *state)
{
    scene_free(((SimulatedCamera *)state)->scene);
}

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "one message for each window"},
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "where the objects are at each window's end"},
    {0},
};

LOOM_NODE(simulated_camera, SimulatedCamera,
          .about = "Films seeded scenes of cars, people and balls over clutter, with true boxes.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .stop = stop);
