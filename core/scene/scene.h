/*
 * A simulated event camera: cars, people and balls that move over drifting clutter, with sensor
 * noise. What it shows depends on the recipe, the seed and the time alone, so any span can be asked
 * for in any order, and spans join up exactly.
 */
#ifndef SCENE_SCENE_H
#define SCENE_SCENE_H

#include <evloom/node.h>

#define SCENE_CLASSES "car,person,ball"

/* What weights record if these scenes are all that they have seen; see loom_record(). */
#define TRAINED_ON_SIMULATION "train.simulated"

enum {
    SCENE_MAX_OBJECTS = 16
};

typedef struct {
    LoomSensor sensor; /* everything in the scene scales with it */
    int64_t objects;   /* 0 leaves clutter and noise alone */
    double pause;      /* the fraction of its time, below 1, that each object stands still */
    double clutter;    /* 1 is a street's worth; at most 4 */
    double noise;      /* events a second at each pixel */
} SceneRecipe;

/* The rows of an option table for a SceneRecipe that is the field `recipe` of a node's state. */
#define SCENE_OPTIONS(State)                                                                       \
    LOOM_SIZE(State, recipe.sensor, "size", "320x240", "the simulated sensor"),                    \
        LOOM_INTEGER(State, recipe.objects, "objects", "3",                                        \
                     "how many objects move about; 0 leaves clutter and noise", .min = 0,          \
                     .max = SCENE_MAX_OBJECTS),                                                    \
        LOOM_NUMBER(State, recipe.pause, "pause", "0",                                             \
                    "the fraction of its time that each object stands still, and so is silent",    \
                    .min = 0, .max = 0.9),                                                         \
        LOOM_NUMBER(State, recipe.clutter, "clutter", "1", "how much drifts past behind them",     \
                    .min = 0, .max = 4),                                                           \
        LOOM_NUMBER(State, recipe.noise, "noise", "0.5", "noise events a second at each pixel",    \
                    .min = 0, .max = 100)

/* It belongs to one thread at a time. */
typedef struct Scene Scene;

Scene *scene_new(const SceneRecipe *recipe, uint64_t seed, LoomError *error);

/* Becomes the scene of another seed. It costs far less than a new one. */
void scene_reseed(Scene *self, uint64_t seed);

/* The events of t_start <= t < t_end, from 0 on, in time order. They last until the next call. */
bool scene_events(Scene *self, int64_t t_start, int64_t t_end, LoomEvents *events,
                  LoomError *error);

/* Each object's true box at a time, inside the sensor. Returns how many there are. */
size_t scene_boxes(const Scene *self, int64_t t, LoomBox boxes[SCENE_MAX_OBJECTS]);

/* NULL is harmless. */
void scene_free(Scene *self);

#endif
