/*
 * The sensor. It sees the world at fixed steps, and takes each pixel's log brightness to change
 * evenly in between. A pixel fires at fixed levels of its own, so it needs no memory of the past.
 */
#include "scene/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/windower.h"
#include "scene/world.h"

enum {
    STEP_US = 5000,
    LEAST_SIDE = 16,
    MOST_SIDE = 2048,
    /* More than one pixel can fire in a step, given the shades of the world. */
    MOST_A_PIXEL = 16,
    /* One noise event in this many comes from one of a few hot pixels. */
    HOT_ONE_IN = 64,
    HOT_PIXELS = 4,
};

#define CONTRAST_THRESHOLD 0.3F
#define THRESHOLD_SPREAD 0.4F

/* An event within its step. */
typedef struct {
    uint16_t offset, x, y, p;
} Spike;

struct Scene {
    World world;
    uint64_t noise_key;
    const OpticsKernels *optics;
    Arena arena;
    PixelArray pixel_array;
    int64_t seen; /* the step at whose start the pixels' levels stand, or -1 */
    Crossing *crossings;
    LIST(Spike) spikes; /* of one step, in no order */
    size_t event_count; /* in each of the four columns, whose own counts stay 0 */
    LIST(int64_t) t;
    LIST(uint16_t) x, y;
    LIST(uint8_t) p;
    uint32_t places[STEP_US + 1];
};

static bool make_pixels(Scene *self, LoomSensor sensor, LoomError *error)
{
    int pitch = ROUND_UP(sensor.width, PIXEL_GROUP);
    size_t plane = (size_t)pitch * (size_t)sensor.height;
    float *planes = arena_alloc(&self->arena, 4 * plane * sizeof *planes, error);
    self->crossings = arena_alloc(&self->arena, (size_t)pitch * sizeof(Crossing), error);
    if (!planes || !self->crossings)
        return false;
    self->pixel_array =
        (PixelArray){sensor.width,       sensor.height,     pitch, planes, planes + plane,
                     planes + 2 * plane, planes + 3 * plane};
    /* Beyond the width the gain stays 0, and so nothing fires. */
    for (size_t row = 0; row < plane; row += (size_t)pitch) {
        for (size_t at = row; at < row + (size_t)sensor.width; at++) {
            float mismatch = 1 + THRESHOLD_SPREAD * ((float)loom_uniform(1, at) - 0.5F);
            self->pixel_array.gain[at] = 1 / (CONTRAST_THRESHOLD * mismatch);
            self->pixel_array.offset[at] = MOST_A_PIXEL + (float)loom_uniform(2, at);
        }
    }
    return true;
}

Scene *scene_new(const SceneRecipe *recipe, uint64_t seed, LoomError *error)
{
    LoomSensor sensor = recipe->sensor;
    if (MIN(sensor.width, sensor.height) < LEAST_SIDE ||
        MAX(sensor.width, sensor.height) > MOST_SIDE) {
        loom_fail(error, "a simulated sensor's sides must be from %d to %d, not %dx%d", LEAST_SIDE,
                  MOST_SIDE, sensor.width, sensor.height);
        return NULL;
    }
    Arena arena = {0};
    Scene *self = arena_alloc(&arena, sizeof *self, error);
    if (!self)
        return NULL;
    self->arena = arena;
    self->optics = PICK_KERNELS(optics);
    self->world.recipe = *recipe;
    scene_reseed(self, seed);
    if (make_pixels(self, sensor, error))
        return self;
    scene_free(self);
    return NULL;
}

void scene_reseed(Scene *self, uint64_t seed)
{
    SceneRecipe recipe = self->world.recipe;
    world_create(&self->world, &recipe, seed);
    self->noise_key = loom_random(seed, 1);
    self->seen = -1;
}

void scene_free(Scene *self)
{
    if (!self)
        return;
    free(self->spikes.items);
    free(self->t.items);
    free(self->x.items);
    free(self->y.items);
    free(self->p.items);
    Arena arena = self->arena;
    arena_free(&arena);
}

static bool room_for_events(Scene *self, size_t more, LoomError *error)
{
    /* There is always some room, so that the columns are never NULL. */
    more += self->event_count + 1;
    if (more > LOOM_MAX_WINDOW_EVENTS)
        return loom_fail(error,
                         "a window would hold more than %d events; shorten it, or lower the noise",
                         LOOM_MAX_WINDOW_EVENTS);
    return LIST_RESERVE(&self->t, more, error) && LIST_RESERVE(&self->x, more, error) &&
           LIST_RESERVE(&self->y, more, error) && LIST_RESERVE(&self->p, more, error);
}

static LoomEvents events_of(const Scene *self)
{
    return (LoomEvents){self->event_count, self->t.items, self->x.items, self->y.items,
                        self->p.items};
}

/* One spike for each whole number between the two levels, at the time when it is crossed. */
static Spike *fire(const Crossing *crossing, Spike *spike)
{
    int before = (int)crossing->before, after = (int)crossing->after;
    float pace = STEP_US / (crossing->after - crossing->before);
    for (int level = MIN(before, after) + 1; level <= MAX(before, after); level++) {
        int offset = (int)(((float)level - crossing->before) * pace);
        *spike++ =
            (Spike){(uint16_t)MIN(offset, STEP_US - 1), crossing->x, crossing->y, after > before};
    }
    return spike;
}

/* Brings the pixels to the start of a step, and lists the spikes on the way there. */
static bool see(Scene *self, int64_t step, bool firing, LoomError *error)
{
    world_paint(&self->world, (double)step * STEP_US * 1e-6, self->optics, &self->pixel_array);
    self->spikes.count = 0;
    self->seen = step;
    for (int y = 0; y < self->pixel_array.height; y++) {
        size_t count = self->optics->sense(&self->pixel_array, y, self->crossings);
        if (!firing || count == 0)
            continue;
        if (!LIST_RESERVE(&self->spikes, count * MOST_A_PIXEL, error))
            return false;
        Spike *spike = self->spikes.items + self->spikes.count;
        for (size_t i = 0; i < count; i++)
            spike = fire(&self->crossings[i], spike);
        self->spikes.count = (size_t)(spike - self->spikes.items);
    }
    return true;
}

static bool add_noise(Scene *self, int64_t step, LoomError *error)
{
    uint64_t key = loom_random(self->noise_key, HOT_PIXELS + (uint64_t)step);
    uint64_t width = (uint64_t)self->pixel_array.width, height = (uint64_t)self->pixel_array.height;
    double expected = self->world.recipe.noise * (double)(width * height) * STEP_US * 1e-6;
    size_t count = (size_t)(expected + loom_uniform(key, 0));
    if (!LIST_RESERVE(&self->spikes, count, error))
        return false;
    for (size_t i = 1; i <= count; i++) {
        uint64_t bits = loom_random(key, i), draw = bits >> 49;
        uint64_t place =
            draw % HOT_ONE_IN ? bits : loom_random(self->noise_key, draw / HOT_ONE_IN % HOT_PIXELS);
        self->spikes.items[self->spikes.count++] =
            (Spike){(uint16_t)((bits >> 32 & 0xFFFF) * STEP_US >> 16),
                    (uint16_t)((place & 0xFFFF) * width >> 16),
                    (uint16_t)((place >> 16 & 0xFFFF) * height >> 16), bits >> 48 & 1};
    }
    return true;
}

/* Adds the step's spikes of first <= offset < end to the events, by a counting sort. */
static bool gather(Scene *self, int64_t step, int first, int end, LoomError *error)
{
    if (!room_for_events(self, self->spikes.count, error))
        return false;
    uint32_t *places = memset(self->places, 0, sizeof self->places), total = 0;
    for (size_t i = 0; i < self->spikes.count; i++)
        places[self->spikes.items[i].offset]++;
    for (int offset = first; offset < end; offset++) {
        uint32_t here = places[offset];
        places[offset] = total;
        total += here;
    }
    LoomEvents events = events_of(self);
    for (size_t i = 0, count = self->spikes.count; i < count; i++) {
        Spike spike = self->spikes.items[i];
        if (spike.offset < first || spike.offset >= end)
            continue;
        size_t at = events.count + places[spike.offset]++;
        events.t[at] = step * STEP_US + spike.offset;
        events.x[at] = spike.x;
        events.y[at] = spike.y;
        events.p[at] = (uint8_t)spike.p;
    }
    self->event_count += total;
    return true;
}

bool scene_events(Scene *self, int64_t t_start, int64_t t_end, LoomEvents *events, LoomError *error)
{
    self->event_count = 0;
    if (!room_for_events(self, 0, error))
        return false;
    for (int64_t step = MAX(t_start, 0) / STEP_US; step * STEP_US < t_end; step++) {
        /* A span that ended within this step has left its spikes. */
        bool listed = self->seen == step + 1;
        if (!listed && self->seen != step && !see(self, step, false, error))
            return false;
        if (!listed && !(see(self, step + 1, true, error) && add_noise(self, step, error)))
            return false;
        int first = (int)MAX(t_start - step * STEP_US, 0);
        if (!gather(self, step, first, (int)MIN(t_end - step * STEP_US, STEP_US), error))
            return false;
    }
    *events = events_of(self);
    return true;
}

size_t scene_boxes(const Scene *self, int64_t t, LoomBox boxes[SCENE_MAX_OBJECTS])
{
    int objects = (int)self->world.recipe.objects;
    for (int actor = 0; actor < objects; actor++) {
        Stroke strokes[FIGURE_MAX_STROKES];
        size_t count = world_figure(&self->world, actor, (double)t * 1e-6, strokes);
        float left = INFINITY, top = INFINITY, right = 0, bottom = 0;
        for (const Stroke *stroke = strokes; stroke < strokes + count; stroke++) {
            float reach_x, reach_y;
            stroke_reach(stroke, &reach_x, &reach_y);
            left = MIN(left, MAX(stroke->x - reach_x, 0));
            top = MIN(top, MAX(stroke->y - reach_y, 0));
            right = MAX(right, MIN(stroke->x + reach_x, (float)self->pixel_array.width));
            bottom = MAX(bottom, MIN(stroke->y + reach_y, (float)self->pixel_array.height));
        }
        boxes[actor] = (LoomBox){left,
                                 top,
                                 right - left,
                                 bottom - top,
                                 .score = 1,
                                 .class_id = self->world.actors[actor].class_id,
                                 .track = actor + 1};
    }
    return (size_t)objects;
}
