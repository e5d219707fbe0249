#include "scene/photo_camera.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/boxes.h"
#include "data/event_room.h"
#include "data/message.h"
#include "scene/event_sensor.h"

enum {
    MOST_HOT_PIXELS = 200,
    MOST_FRAMES = 4, /* after the first; brightness changes evenly between two */
    COARSE = 2,      /* the side of a small sensor's pixel, once it has been enlarged */
};

/*
 * The least of an object that has a box, in the chip's pixels. Boxes on what nobody could recognise
 * would teach that any blob is an object.
 */
#define LEAST_LONG_SIDE 12.0F
#define LEAST_SHORT_SIDE 6.0F
#define LEAST_IN_VIEW 0.4F

typedef struct {
    EventSensor *sensor;
    Canvas canvas;
    float *first_grey; /* the canvas at the window's start */
    bool *fired;       /* for each of its pixels */
} Chip;

typedef struct {
    SensorModel model;
    Exposure exposure;
    float flicker; /* of all the light, during the window */
    int frames, hot_pixels;
    int scale;    /* 1 or COARSE */
    LoomBox crop; /* the region of interest, in the chip's pixels */
} Settings;

struct PhotoCamera {
    LoomSensor size;
    Chip chips[COARSE]; /* by scale, from 1 */
    const SpriteKernels *kernels;
    float *levels, *spare_row, *noise; /* the last has twice as many values as there are pixels */
    Collage collage;
    Settings settings;
    LoomMessage room, chip_room;
    LoomBox boxes[COLLAGE_TARGETS];
    Arena arena;
};

static bool make_chip(PhotoCamera *self, int scale, LoomError *error)
{
    Chip *chip = &self->chips[scale - 1];
    LoomSensor size = {self->size.width / scale, self->size.height / scale};
    int row = ROUND_UP(size.width, CANVAS_UNIT);
    size_t bytes = (size_t)row * size.height * sizeof(float);
    chip->canvas = (Canvas){.width = size.width, .height = size.height, .row = row};
    return (chip->canvas.grey = arena_alloc(&self->arena, bytes, error)) &&
           (chip->canvas.owners = arena_alloc(&self->arena, bytes, error)) &&
           (chip->first_grey = arena_alloc(&self->arena, bytes, error)) &&
           (chip->fired = arena_alloc(&self->arena, bytes / sizeof(float), error)) &&
           (chip->sensor = event_sensor_new((SensorModel){.sigma = 1}, size, 1, 0, error));
}

static bool prepare(PhotoCamera *self, LoomError *error)
{
    size_t pixels = (size_t)self->size.width * self->size.height;
    size_t row = (size_t)self->size.width + 2 * CANVAS_UNIT;
    if (!make_chip(self, 1, error) || !make_chip(self, COARSE, error) ||
        !(self->levels = arena_alloc(&self->arena, pixels * sizeof(float), error)) ||
        !(self->spare_row = arena_alloc(&self->arena, row * sizeof(float), error)) ||
        !(self->noise = arena_alloc(&self->arena, 2 * pixels * sizeof(float), error)))
        return false;
    Rng rng = {0};
    for (size_t i = 0; i < 2 * pixels; i++)
        self->noise[i] = normal(&rng, 1);
    return true;
}

PhotoCamera *photo_camera_new(LoomSensor sensor, LoomError *error)
{
    if (MIN(sensor.width, sensor.height) < PHOTO_CAMERA_LEAST_SIDE ||
        MAX(sensor.width, sensor.height) > PHOTO_CAMERA_MOST_SIDE) {
        loom_fail(error, "a sensor that films photos has sides of %d to %d, not %dx%d",
                  PHOTO_CAMERA_LEAST_SIDE, PHOTO_CAMERA_MOST_SIDE, sensor.width, sensor.height);
        return NULL;
    }
    PhotoCamera *self = memory_new(sizeof *self, error);
    if (!self)
        return NULL;
    memset(self, 0, sizeof *self);
    self->size = sensor;
    self->kernels = PICK_KERNELS(sprites);
    if (prepare(self, error))
        return self;
    photo_camera_free(self);
    return NULL;
}

/* ---- A random sensor ---------------------------------------------------------------------- */

/*
 * Low thresholds with hysteresis stand for a large sensor whose pixels have been added up, and high
 * ones for a short window or a subsampler.
 */
static SensorModel draw_model(Rng *rng, float seconds)
{
    SensorModel model = {.threshold = log_between(rng, 0.035F, chance(rng, 0.2F) ? 1.2F : 0.35F),
                         .running = true};
    model.sigma = model.threshold * between(rng, 0.03F, 0.3F);
    model.off_excess = log_between(rng, 0.55F, 1.8F) - 1;
    model.hysteresis = chance(rng, 0.25F) ? 0 : log_between(rng, 0.01F, 0.16F);
    model.refractory_us =
        chance(rng, 0.5F) ? 0 : (int64_t)(1e6F * seconds * log_between(rng, 0.01F, 0.4F));
    float shots = log_between(rng, 0.0003F, chance(rng, 0.15F) ? 1.5F : 0.08F); /* a pixel */
    model.shot_hz = shots / seconds * fmin(1, 0.3 / model.threshold);
    model.shot_bias = between(rng, -0.3F, 0.45F);
    return model;
}

static Settings draw_settings(const PhotoCamera *self, Rng *rng, float seconds)
{
    Settings settings = {.model = draw_model(rng, seconds)};
    settings.scale = chance(rng, 0.14F) ? COARSE : 1;
    settings.frames = 1 + (int)one_of(rng, MOST_FRAMES);
    settings.exposure.blur = between(rng, 0.05F, 0.33F);
    settings.exposure.dark = log_between(rng, 4, 50);
    settings.exposure.grain =
        chance(rng, 0.7F) ? 0 : settings.exposure.dark * log_between(rng, 0.005F, 0.06F);
    settings.flicker = chance(rng, 0.06F) ? either_sign(rng, 0.02F, 0.3F) : 0;
    settings.hot_pixels = chance(rng, 0.5F) ? 0 : (int)log_between(rng, 1, MOST_HOT_PIXELS);
    const Canvas *canvas = &self->chips[settings.scale - 1].canvas;
    LoomBox *crop = &settings.crop;
    *crop = (LoomBox){.w = (float)canvas->width, .h = (float)canvas->height};
    if (chance(rng, 0.16F)) {
        float fraction = log_between(rng, 0.2F, 0.9F), width = crop->w, height = crop->h;
        crop->w = roundf(width * fminf(fraction * log_between(rng, 0.7F, 1.4F), 1));
        crop->h = roundf(height * fraction);
        crop->x = roundf(between(rng, 0, width - crop->w));
        crop->y = roundf(between(rng, 0, height - crop->h));
    }
    return settings;
}

/*
 * A user sets a region of interest around an object. More of that size are set anywhere, or a
 * small patch of events would be taken for an object.
 */
static void aim_crop(PhotoCamera *self, Rng *rng)
{
    const Collage *collage = &self->collage;
    LoomBox *crop = &self->settings.crop;
    if (crop->h == (float)collage->view.height || !collage->target_count || chance(rng, 0.2F))
        return;
    LoomBox box = collage->targets[one_of(rng, (size_t)collage->target_count)].box;
    box = box_grown(box, between(rng, -0.05F, 0.2F) * fminf(box.w, box.h));
    if (chance(rng, 0.6F)) {
        box.x = between(rng, 0, (float)collage->view.width - box.w);
        box.y = between(rng, 0, (float)collage->view.height - box.h);
    }
    if (loom_box_clip(&box, (float)collage->view.width, (float)collage->view.height))
        *crop = box;
}

/* ---- Filming ------------------------------------------------------------------------------ */

static void expose(PhotoCamera *self, Chip *chip, Rng *rng, uint64_t hot_key, float phase)
{
    const Settings *settings = &self->settings;
    for (int i = 0; i < self->collage.sprite_count; i++) {
        SpritePose pose = sprite_pose(&self->collage.sprites[i], phase);
        self->kernels->draw(&pose, &chip->canvas);
    }
    size_t pixels = (size_t)chip->canvas.width * chip->canvas.height;
    Exposure exposure = settings->exposure;
    exposure.gain = 1 + phase * settings->flicker;
    exposure.noise = self->noise + one_of(rng, pixels - CANVAS_UNIT);
    self->kernels->expose(&chip->canvas, &exposure, self->spare_row, self->levels);
    Rng hot = {.key = hot_key};
    for (int i = 0; i < settings->hot_pixels; i++) {
        float events = log_between(&hot, 1, 40) * (chance(&hot, 0.7F) ? 1 : -1);
        self->levels[one_of(&hot, pixels)] += phase * events * (float)settings->model.threshold;
    }
}

/* Appends the chip's events that lie in the region of interest, at the sensor's size. */
static bool read_out(PhotoCamera *self, const Chip *chip, size_t count, LoomError *error)
{
    const Settings *settings = &self->settings;
    const int scale = settings->scale;
    size_t kept = (size_t)self->room.header.count;
    if (!room_resize(&self->room, kept, kept + count * scale * scale, error))
        return false;
    LoomEvents to = loom_events(&self->room);
    LoomBox crop = settings->crop;
    if (scale == 1 && crop.w * crop.h == (float)(self->size.width * self->size.height)) {
        event_sensor_take(chip->sensor, events_part(to, kept, count));
        return true;
    }
    if (!room_resize(&self->chip_room, 0, count, error))
        return false;
    LoomEvents from = loom_events(&self->chip_room);
    event_sensor_take(chip->sensor, from);
    for (size_t i = 0; i < count; i++) {
        float x = (float)from.x[i] - crop.x, y = (float)from.y[i] - crop.y;
        int copies = x >= 0 && x < crop.w && y >= 0 && y < crop.h ? scale * scale : 0;
        for (int copy = 0; copy < copies; copy++, kept++) {
            to.t[kept] = from.t[i];
            to.x[kept] = (uint16_t)(from.x[i] * scale + copy % scale);
            to.y[kept] = (uint16_t)(from.y[i] * scale + copy / scale);
            to.p[kept] = from.p[i];
        }
    }
    self->room.header.count = (int64_t)kept;
    return true;
}

static bool film(PhotoCamera *self, Chip *chip, Shot shot, Rng *rng, LoomError *error)
{
    const Settings *settings = &self->settings;
    const Canvas *canvas = &chip->canvas;
    size_t bytes = (size_t)canvas->row * canvas->height * sizeof(float);
    uint64_t key = loom_random(rng->key, rng->counter++);
    event_sensor_restart(chip->sensor, settings->model, key);
    memset(canvas->grey, 0, bytes);
    self->room.header.count = 0;
    for (int frame = 0; frame <= settings->frames; frame++) {
        expose(self, chip, rng, ~key, (float)frame / (float)settings->frames);
        if (!frame)
            memcpy(chip->first_grey, canvas->grey, bytes);
        int64_t t = shot.t_start + (shot.t_end - shot.t_start) * frame / settings->frames;
        size_t count;
        if (!event_sensor_see_levels(chip->sensor, self->levels, t, &count, error) ||
            !read_out(self, chip, count, error))
            return false;
    }
    LoomEvents events = loom_events(&self->room);
    memset(chip->fired, 0, bytes / sizeof(float));
    for (size_t i = 0, halved = settings->scale == COARSE; i < events.count; i++)
        chip->fired[(events.y[i] >> halved) * canvas->row + (events.x[i] >> halved)] = true;
    return true;
}

/* ---- Boxes -------------------------------------------------------------------------------- */

/* What the last frame shows of a target, within a box of whole pixels. */
typedef struct {
    Point low, high; /* around its own pixels */
    float own, hidden;
    float firing; /* its pixels that have both changed and fired */
} Visibility;

static Visibility look_at(const PhotoCamera *self, const Chip *chip, const Target *target,
                          LoomBox box)
{
    const Settings *settings = &self->settings;
    const Canvas *canvas = &chip->canvas;
    float dark = settings->exposure.dark;
    float least_change = (float)(settings->model.hysteresis + 0.05 * settings->model.threshold);
    Visibility seen = {.low = {INFINITY, INFINITY}};
    for (int y = (int)box.y; (float)y < box.y + box.h && y < canvas->height; y++) {
        for (int x = (int)box.x; (float)x < box.x + box.w && x < canvas->width; x++) {
            size_t pixel = (size_t)y * canvas->row + x;
            seen.hidden += (float)(canvas->owners[pixel] > target->last);
            if (canvas->owners[pixel] < target->first || canvas->owners[pixel] > target->last)
                continue;
            seen.own++;
            seen.low = (Point){MIN(seen.low.x, (float)x), MIN(seen.low.y, (float)y)};
            seen.high = (Point){MAX(seen.high.x, (float)x + 1), (float)y + 1};
            float before = MAX(chip->first_grey[pixel], 0), after = MAX(canvas->grey[pixel], 0);
            float change = 2 * fabsf(after - before) / (after + before + 2 * dark);
            seen.firing += (float)(chip->fired[pixel] && change > least_change);
        }
    }
    return seen;
}

/* Gives the box of a target's visible part, unless too little of it shows in the events. */
static bool find_box(const PhotoCamera *self, const Chip *chip, const Target *target, float seconds,
                     LoomBox *found)
{
    const Settings *settings = &self->settings;
    LoomBox box = target->box, crop = settings->crop;
    box.x -= crop.x;
    box.y -= crop.y;
    if (!loom_box_clip(&box, crop.w, crop.h))
        return false;
    box.x += crop.x;
    box.y += crop.y;
    Visibility seen = look_at(self, chip, target, box);
    float area = box.w * box.h, scale = (float)settings->scale;
    bool large = area > 0.15F * (float)(chip->canvas.width * chip->canvas.height);
    float shots = (float)settings->model.shot_hz * seconds * seen.own;
    if (seen.own < (target->in_place ? 0.5F : 0.18F) * area || seen.hidden > 0.5F * area ||
        area < (large ? 0.35F : 1) * LEAST_IN_VIEW * target->box.w * target->box.h ||
        seen.firing < 12 + 0.8F * (box.w + box.h) + 0.5F * fminf(shots, seen.own / 2))
        return false;
    *found = (LoomBox){.x = seen.low.x * scale,
                       .y = seen.low.y * scale,
                       .w = (seen.high.x - seen.low.x) * scale,
                       .h = (seen.high.y - seen.low.y) * scale,
                       .score = 1,
                       .class_id = target->box.class_id};
    return fmaxf(found->w, found->h) >= scale * LEAST_LONG_SIDE &&
           fminf(found->w, found->h) >= scale * LEAST_SHORT_SIDE;
}

bool photo_camera_shoot(PhotoCamera *self, Shot shot, LoomEvents *events, BoxSpan *boxes,
                        LoomError *error)
{
    Rng rng = {.key = loom_random(shot.key, 0)};
    float seconds = (float)(shot.t_end - shot.t_start) * 1e-6F;
    self->settings = draw_settings(self, &rng, seconds);
    Chip *chip = &self->chips[self->settings.scale - 1];
    Collage *collage = &self->collage;
    collage->album = shot.album;
    collage->view = chip->canvas;
    collage_begin(collage, loom_random(shot.key, 1), error);
    compose(collage, shot.figure_class);
    aim_crop(self, &rng);
    if (collage->failed || !film(self, chip, shot, &rng, error))
        return false;
    *events = loom_events(&self->room);
    *boxes = (BoxSpan){self->boxes, 0};
    for (int i = 0; i < collage->target_count; i++)
        boxes->count +=
            find_box(self, chip, &collage->targets[i], seconds, &self->boxes[boxes->count]);
    return true;
}

void photo_camera_free(PhotoCamera *self)
{
    if (!self)
        return;
    for (int i = 0; i < COARSE; i++)
        event_sensor_free(self->chips[i].sensor);
    collage_free(&self->collage);
    free(self->room.data);
    free(self->chip_room.data);
    arena_free(&self->arena);
    free(self);
}
