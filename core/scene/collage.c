#include "scene/collage.h"

#include <stdlib.h>

#include "data/boxes.h"

enum {
    PAINT_TRIES = 16,
    CAP_POINTS = 6,
    OVAL_POINTS = 24,
};

void collage_begin(Collage *self, uint64_t key, LoomError *error)
{
    album_trim(self->album);
    self->rng = (Rng){.key = key};
    self->camera_motion = AFFINE_IDENTITY;
    self->sprite_count = self->target_count = 0;
    self->error = error;
    self->failed = false;
}

int collage_add(Collage *self, const SpritePlan *plan)
{
    int number = self->sprite_count;
    if (self->failed || number == COLLAGE_SPRITES)
        return number;
    self->failed =
        !album_load(self->album, (Photo *)plan->photo, self->error) ||
        !sprite_cut(&self->sprites[number], plan, &self->view, &self->spare, self->error);
    self->sprites[number].pose.number = number;
    return self->sprite_count++;
}

void collage_add_target(Collage *self, Target target)
{
    LoomBox seen = target.box;
    if (self->target_count < COLLAGE_TARGETS && target.last < self->sprite_count &&
        loom_box_clip(&seen, (float)self->view.width, (float)self->view.height))
        self->targets[self->target_count++] = target;
}

/* Whether a part of a photo lies inside it, and is free of the objects to be found. */
static bool is_bare(const Photo *photo, LoomBox part)
{
    bool inside = part.x >= 0 && part.y >= 0 && part.x + part.w <= (float)photo->size.width &&
                  part.y + part.h <= (float)photo->size.height;
    for (size_t i = 0; i < photo->object_count; i++)
        if (photo->objects[i].box.class_id != OTHER_THING &&
            (!inside || loom_box_iou(&photo->objects[i].box, &part) > 0))
            return false;
    return true;
}

Paint collage_paint(Collage *self, LoomBox place, float contrast)
{
    Rng *rng = &self->rng;
    const Album *album = self->album;
    Paint paint = {.tone.middle = between(rng, 15, 235)};
    for (int tries = 0; tries < PAINT_TRIES; tries++) {
        const Picks *picks =
            album->empty.count && chance(rng, 0.4F) ? &album->empty : &album->photos;
        Photo *photo = paint.photo = picks->items[one_of(rng, picks->count)].photo;
        Point centre = {between(rng, 0.15F, 0.85F), between(rng, 0.15F, 0.85F)};
        centre = (Point){centre.x * (float)photo->size.width, centre.y * (float)photo->size.height};
        float zoom = log_between(rng, 200, 900) / (float)photo->size.width;
        float angle = (float)one_of(rng, 4) * (float)M_PI_2 * (float)chance(rng, 0.4F);
        paint.to_view =
            affine_taking(affine_turn(zoom, angle + normal(rng, 0.1F)), centre, box_centre(place));
        if (is_bare(photo, box_bounds(place, affine_inverse(paint.to_view)))) {
            paint.tone.contrast = either_sign(rng, 0.1F, 1) * contrast;
            break;
        }
    }
    /* Black or white with a texture would be clipped. */
    paint.tone.middle += (128 - paint.tone.middle) * fminf(fabsf(paint.tone.contrast), 1);
    return paint;
}

int collage_add_shape(Collage *self, const Point *points, size_t count, Paint paint,
                      SpritePlan plan)
{
    Point in_photo[SHAPE_POINTS];
    Affine to_photo = affine_inverse(paint.to_view);
    for (size_t i = 0; i < count; i++)
        in_photo[i] = affine_apply(to_photo, points[i]);
    Polygon polygon = {in_photo, count};
    plan.photo = paint.photo;
    plan.polygons = &polygon;
    plan.polygon_count = 1;
    plan.bounds = points_bounds(points, count, to_photo);
    plan.to_view = paint.to_view;
    plan.tone = paint.tone;
    return collage_add(self, &plan);
}

size_t capsule_outline(Point from, float from_radius, Point to, float to_radius,
                       Point points[SHAPE_POINTS])
{
    float heading = atan2f(to.y - from.y, to.x - from.x);
    for (int i = 0; i < CAP_POINTS; i++) {
        float angle = heading + (float)M_PI * ((float)i / (CAP_POINTS - 1) - 0.5F);
        Point way = {cosf(angle), sinf(angle)};
        points[i] = (Point){to.x + to_radius * way.x, to.y + to_radius * way.y};
        points[CAP_POINTS + i] =
            (Point){from.x - from_radius * way.x, from.y - from_radius * way.y};
    }
    return 2 * (size_t)CAP_POINTS;
}

size_t oval_outline(LoomBox box, float roundness, Point points[SHAPE_POINTS])
{
    Point centre = box_centre(box);
    for (int i = 0; i < OVAL_POINTS; i++) {
        float angle = 2 * (float)M_PI * (float)i / OVAL_POINTS, x = cosf(angle), y = sinf(angle);
        points[i] = (Point){centre.x + box.w / 2 * copysignf(powf(fabsf(x), roundness), x),
                            centre.y + box.h / 2 * copysignf(powf(fabsf(y), roundness), y)};
    }
    return OVAL_POINTS;
}

void collage_free(Collage *self)
{
    for (int i = 0; i < COLLAGE_SPRITES; i++)
        sprite_free(&self->sprites[i]);
    free(self->spare.data);
}
