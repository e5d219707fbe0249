/* What stands in front of the simulated camera, as strokes. */
#ifndef SCENE_WORLD_H
#define SCENE_WORLD_H

#include "scene/kernels/optics.h"
#include "scene/scene.h"

enum {
    WORLD_MAX_CLUTTER = 2048,
    FIGURE_MAX_STROKES = 12,
};

/* Goes to and fro between `low` and `low + range`. */
typedef struct {
    double low, range, start, speed;
} Oscillation;

typedef struct {
    int class_id;
    float size, shade;
    float build; /* from -1 to 1: its proportions within its class */
    Oscillation x, y;
    double period, phase; /* of its pauses, in seconds */
} Actor;

typedef struct {
    Stroke stroke;
    float anchor; /* where the thing that it is part of stood at time 0 */
    float speed;
} Clutter;

typedef struct {
    SceneRecipe recipe;
    float unit; /* a pixel of a 160x128 sensor, in this one's pixels */
    Actor actors[SCENE_MAX_OBJECTS];
    double sway_phase;
    size_t clutter_count;
    Clutter clutter[WORLD_MAX_CLUTTER];
} World;

void world_create(World *world, const SceneRecipe *recipe, uint64_t seed);

/* Draws one actor at a time. Returns how many strokes it has. */
size_t world_figure(const World *world, int index, double seconds,
                    Stroke strokes[FIGURE_MAX_STROKES]);

/* Paints the clutter, and the actors over it. */
void world_paint(const World *world, double seconds, const OpticsKernels *optics,
                 const PixelArray *pixel_array);

#endif
