#include "scene/composition.h"

#include "data/boxes.h"
#include "scene/clutter.h"
#include "scene/figure.h"

enum {
    SIZE_TRIES = 6
};

#define MOST_ZOOM 1.9F /* of a photo's own pixels; more would show no edges */

typedef struct {
    Collage *collage;
    Rng *rng;
    float width, height;
    bool camera_moves;
} Composer;

/* ---- Motion ------------------------------------------------------------------------------- */

/* In pixels a window, and more often sideways than up or down. */
static Point draw_shift(Rng *rng, float speed)
{
    float angle = between(rng, 0, 2 * (float)M_PI), rise = between(rng, 0.2F, 1);
    return (Point){speed * cosf(angle), speed * rise * sinf(angle)};
}

/* About `speed` at `centre`, with `spread` more at `radius` from it by nearing and turning. */
static Affine draw_motion(Rng *rng, Point centre, float radius, float speed, float spread)
{
    Point shift = draw_shift(rng, speed);
    float growth = fminf(fmaxf(normal(rng, spread / radius), -0.2F), 0.2F);
    return affine_taking(affine_turn(1 + growth, normal(rng, fminf(0.5F * spread / radius, 0.1F))),
                         centre, (Point){centre.x + shift.x, centre.y + shift.y});
}

/* A camera in a hand mostly pans, and one on a vehicle mostly goes forward. */
static void draw_camera(Composer *self)
{
    Rng *rng = self->rng;
    self->camera_moves = chance(rng, 0.6F);
    if (!self->camera_moves)
        return;
    Point centre = {between(rng, 0.2F, 0.8F) * self->width,
                    between(rng, 0.3F, 0.7F) * self->height};
    float speed = log_between(rng, 0.6F, 8) * sqrtf(self->height / 224);
    bool forward = chance(rng, 0.3F);
    self->collage->camera_motion =
        draw_motion(rng, centre, self->width / 2, forward ? 0.3F * speed : speed,
                    forward ? speed : 0.3F * speed);
}

static float camera_speed(const Composer *self)
{
    Point corner = affine_apply(self->collage->camera_motion, (Point){0});
    return hypotf(corner.x, corner.y);
}

/* The motion of a thing in a place, which large things make faster. */
static Affine draw_own_motion(Composer *self, LoomBox place, float *speed)
{
    Rng *rng = self->rng;
    float size = sqrtf(place.w * place.h);
    *speed = log_between(rng, 0.8F, 7) * powf(size / 60, 0.4F);
    bool nears = chance(rng, 0.25F);
    Affine own = draw_motion(rng, box_centre(place), size / 2, nears ? 0.3F * *speed : *speed,
                             *speed * (nears ? 0.5F : 0.12F));
    return chance(rng, 0.25F) ? own : affine_then(own, self->collage->camera_motion);
}

/* Parts of a thing, or depths of a scene, move by about `speed` against each other. */
static void draw_bends(Rng *rng, LoomBox place, float speed, Bend bends[SPRITE_WAVES])
{
    for (Bend *bend = bends; bend < bends + SPRITE_WAVES; bend++) {
        bend->shift = draw_shift(rng, speed);
        bend->frequency.x = log_between(rng, 2, 9) / place.w;
        bend->frequency.y = log_between(rng, 2, 10) / place.h;
        bend->phase.x = between(rng, 0, 7);
        bend->phase.y = between(rng, 0, 7);
    }
}

/* Tall things, such as people, bend as they move, and wide ones are mostly rigid. */
static void move_object(Composer *self, LoomBox place, SpritePlan *plan)
{
    float speed;
    plan->motion = draw_own_motion(self, place, &speed);
    float most = place.h > place.w ? 0.8F : 0.15F;
    speed = fminf(speed * between(self->rng, 0, most), 0.08F * place.w);
    draw_bends(self->rng, place, speed, plan->bends);
}

/* ---- Photos ------------------------------------------------------------------------------- */

static Tone draw_tone(Rng *rng)
{
    float contrast = log_between(rng, 0.6F, 1.15F);
    float middle = 128 + between(rng, -1, 1) * fmaxf(128 * (1 - contrast), 15);
    return (Tone){middle, chance(rng, 0.2F) ? -contrast : contrast};
}

static bool is_taken(const Collage *collage, Point place)
{
    for (int i = 0; i < collage->target_count; i++) {
        LoomBox box = box_grown(collage->targets[i].box, 0.05F * (float)collage->view.width);
        if (place.x > box.x && place.x < box.x + box.w && place.y > box.y &&
            place.y < box.y + box.h)
            return true;
    }
    return false;
}

/* Mostly away from the objects so far, which would be hidden too often otherwise. */
static Point draw_place(Composer *self)
{
    Point place;
    do {
        place.x = between(self->rng, 0.04F, 0.96F) * self->width;
        place.y = between(self->rng, 0.2F, 0.8F) * self->height;
    } while (is_taken(self->collage, place) && chance(self->rng, 0.85F));
    return place;
}

/* A place of any shape, for a thing that is drawn. */
static LoomBox draw_box(Composer *self)
{
    Point centre = draw_place(self);
    float size = log_between(self->rng, 0.06F, 0.8F) * self->height;
    float stretch = log_between(self->rng, 0.5F, 1.8F), w = size * stretch, h = size / stretch;
    return (LoomBox){.x = centre.x - w / 2, .y = centre.y - h / 2, .w = w, .h = h};
}

/* Mirrored, stretched, sheared and tilted a little, with `centre` somewhere in the view. */
static Affine draw_placing(Composer *self, Point centre, float zoom)
{
    Rng *rng = self->rng;
    float stretch = log_between(rng, 0.85F, 1.18F) * (chance(rng, 0.5F) ? -1 : 1);
    Affine shape = {.xx = stretch, .yy = 1 / fabsf(stretch)};
    shape.yx = normal(rng, 0.08F);
    float tilt = normal(rng, chance(rng, 0.18F) ? 0.28F : 0.05F);
    return affine_taking(affine_then(shape, affine_turn(zoom, tilt)), centre, draw_place(self));
}

/* Picks an object that has pixels enough for a random size, and the zoom that gives it that. */
static Pick draw_object(Composer *self, const Picks *picks, float *zoom)
{
    float size = self->height * log_between(self->rng, 0.08F, 0.8F);
    Pick pick;
    int tries = 0;
    do {
        pick = picks->items[one_of(self->rng, picks->count)];
        *zoom = size / sqrtf(pick.object->box.w * pick.object->box.h);
    } while (*zoom > MOST_ZOOM && ++tries < SIZE_TRIES);
    *zoom = fminf(*zoom, MOST_ZOOM);
    return pick;
}

static LoomBox object_in_view(const PhotoObject *object, Affine to_view)
{
    /* A box's corners reach further than what is in it. */
    Point points[SHAPE_POINTS];
    LoomBox box = points_bounds(points, oval_outline(object->box, 0.7F, points), to_view);
    for (size_t i = 0; i < object->polygon_count; i++) {
        LoomBox part =
            points_bounds(object->polygons[i].points, object->polygons[i].count, to_view);
        box = i ? box_union(box, part) : part;
    }
    box.class_id = object->box.class_id;
    return box;
}

/* An object without an outline takes the rounded inside of its box. */
static int add_object(Composer *self, const PhotoObject *object, SpritePlan plan)
{
    Point points[SHAPE_POINTS];
    Polygon inside = {points, oval_outline(object->box, 0.5F, points)};
    plan.polygons = object->polygon_count ? object->polygons : &inside;
    plan.polygon_count = object->polygon_count ? object->polygon_count : 1;
    plan.bounds = box_grown(object->box, 2);
    return collage_add(self->collage, &plan);
}

static SpritePlan plan_whole(Composer *self, Photo *photo, Affine to_view)
{
    SpritePlan plan = {.photo = photo,
                       .bounds = {.w = (float)photo->size.width, .h = (float)photo->size.height},
                       .to_view = to_view,
                       .tone = draw_tone(self->rng)};
    float depth = log_between(self->rng, 0.6F, 1.4F);
    plan.motion = affine_between(AFFINE_IDENTITY, self->collage->camera_motion, depth);
    draw_bends(self->rng, (LoomBox){.w = self->width, .h = self->height},
               camera_speed(self) * between(self->rng, 0, 0.25F), plan.bends);
    return plan;
}

/* A whole photo, some of whose objects move on their own. */
static void add_photo(Composer *self, Photo *photo, Affine to_view)
{
    SpritePlan plan = plan_whole(self, photo, to_view);
    int whole = collage_add(self->collage, &plan);
    float restless =
        self->camera_moves ? between(self->rng, 0, 0.7F) : between(self->rng, 0.5F, 1.3F);
    for (const PhotoObject *object = photo->objects; object < photo->objects + photo->object_count;
         object++) {
        Target target = {object_in_view(object, to_view), whole, whole, .in_place = true};
        LoomBox seen = target.box;
        if (!loom_box_clip(&seen, self->width, self->height) || object->crowd)
            continue;
        bool wanted = target.box.class_id != OTHER_THING;
        /* Another thing that moved would hide the objects that stand before it. */
        float moves = restless * (pick_is_clear((Pick){photo, object}) ? 1 : 0.25F);
        if (wanted && seen.w * seen.h > 80 && chance(self->rng, moves)) {
            SpritePlan moving = plan;
            move_object(self, target.box, &moving);
            target.first = target.last = add_object(self, object, moving);
            target.in_place = false;
        }
        if (wanted)
            collage_add_target(self->collage, target);
    }
}

static const ClassPicks *draw_class(Composer *self)
{
    const Album *album = self->collage->album;
    return &album->classes.items[album->populated.items[one_of(self->rng, album->populated.count)]];
}

static void add_photo_around(Composer *self, const Picks *picks)
{
    float zoom;
    Pick pick = draw_object(self, picks, &zoom);
    add_photo(self, pick.photo, draw_placing(self, box_centre(pick.object->box), zoom));
}

/* A photo or a frame at about the view's size, whatever is in it. */
static Affine draw_framing(Composer *self, const Photo *photo, float least, float most)
{
    Point centre = {(float)photo->size.width / 2, (float)photo->size.height / 2};
    float zoom = self->height / (float)photo->size.height * log_between(self->rng, least, most);
    Affine to_view = draw_placing(self, centre, zoom);
    Point place = affine_apply(to_view, centre);
    return affine_taking(
        to_view, centre,
        (Point){(place.x + self->width / 2) / 2, (place.y + self->height / 2) / 2});
}

/* One of a video's frames fades into the next, which is how a sensor takes any video. */
static void add_video(Composer *self)
{
    const Album *album = self->collage->album;
    const Picks *frames = &album->videos.items[one_of(self->rng, album->videos.count)];
    Photo *frame = frames->items[one_of(self->rng, frames->count)].photo;
    Affine to_view = draw_framing(self, frame, 0.35F, 2);
    SpritePlan plan = plan_whole(self, frame->earlier, to_view);
    collage_add(self->collage, &plan);
    plan.photo = frame;
    plan.fading_in = 1;
    int whole = collage_add(self->collage, &plan);
    for (size_t i = 0; i < frame->object_count; i++)
        if (frame->objects[i].box.class_id != OTHER_THING)
            collage_add_target(self->collage, (Target){object_in_view(&frame->objects[i], to_view),
                                                       whole, whole, .in_place = true});
}

/* Whether an object to be found lies mostly within another thing's box, as a rider does. */
static bool holds_target(Pick pick)
{
    for (size_t i = 0; i < pick.photo->object_count; i++) {
        const LoomBox *other = &pick.photo->objects[i].box;
        if (other->class_id != OTHER_THING && loom_box_iou(other, &pick.object->box) > 0.15F)
            return true;
    }
    return false;
}

/* It moves with its object, and is no part of the box. */
static void add_shadow(Composer *self, LoomBox box, const SpritePlan *object)
{
    Rng *rng = self->rng;
    LoomBox shadow = {.w = box.w * between(rng, 0.9F, 1.3F) + box.h * between(rng, 0, 0.3F)};
    shadow.h = fminf(box.w, box.h) * between(rng, 0.15F, 0.6F);
    shadow.x = box_centre(box).x - shadow.w * between(rng, 0.3F, 0.7F);
    shadow.y = box.y + box.h - shadow.h * between(rng, 0.4F, 0.9F);
    Point points[SHAPE_POINTS];
    size_t count = oval_outline(shadow, between(rng, 0.3F, 1), points);
    Paint black = {.photo = (Photo *)object->photo, .to_view = object->to_view};
    collage_add_shape(
        self->collage, points, count, black,
        (SpritePlan){.motion = object->motion, .clearness = between(rng, 0.5F, 0.9F)});
}

static void add_cut_out(Composer *self, const ClassPicks *picks)
{
    const Picks *usable =
        picks->cut_outs.count * 4 > picks->boxed.count ? &picks->cut_outs : &picks->boxed;
    if (!usable->count)
        return;
    float zoom;
    Pick pick = draw_object(self, usable, &zoom);
    bool wanted = pick.object->box.class_id != OTHER_THING;
    if (!wanted && holds_target(pick))
        return;
    /* Of a tall object that is close up, the view shows the top. */
    bool close = pick.object->box.h > pick.object->box.w && chance(self->rng, 0.2F);
    if (close)
        zoom = fminf(self->height * between(self->rng, 1, 2.8F) / pick.object->box.h, MOST_ZOOM);
    SpritePlan plan = {.photo = pick.photo, .tone = draw_tone(self->rng)};
    plan.to_view = draw_placing(self, box_centre(pick.object->box), zoom);
    LoomBox box = object_in_view(pick.object, plan.to_view);
    float drop = close ? between(self->rng, 0, 0.2F) * self->height - box.y : 0;
    if (wanted && pick_is_cut_off(pick)) /* then the view cuts it off too */
        drop = fmaxf(drop, self->height + 0.05F * box.h - (box.y + box.h));
    plan.to_view.y0 += drop;
    box = object_in_view(pick.object, plan.to_view);
    move_object(self, box, &plan);
    if (self->camera_moves && chance(self->rng, 0.25F)) /* it is parked */
        plan.motion =
            affine_between(AFFINE_IDENTITY, self->collage->camera_motion, between(self->rng, 1, 2));
    if (chance(self->rng, 0.35F))
        add_shadow(self, box, &plan);
    int sprite = add_object(self, pick.object, plan);
    if (wanted)
        collage_add_target(self->collage, (Target){box, sprite, sprite, .in_place = false});
}

/* ---- The scene ---------------------------------------------------------------------------- */

/* It fills the view, and shows nothing to be found. */
static void add_backdrop(Composer *self)
{
    const Picks *empty = &self->collage->album->empty;
    LoomBox view = {.w = self->width, .h = self->height};
    Paint paint = collage_paint(self->collage, view, chance(self->rng, 0.3F) ? 0.15F : 1.2F);
    SpritePlan plan = plan_whole(self, paint.photo, paint.to_view);
    plan.tone = paint.tone;
    if (empty->count && chance(self->rng, 0.4F)) {
        Photo *photo = empty->items[one_of(self->rng, empty->count)].photo;
        plan = plan_whole(self, photo, draw_framing(self, photo, 0.7F, 2.5F));
    }
    plan.bounds = box_bounds(box_grown(view, self->width), affine_inverse(plan.to_view));
    collage_add(self->collage, &plan);
}

static void add_distractor(Composer *self, bool moves)
{
    if (moves && chance(self->rng, 0.4F)) {
        add_cut_out(self, &self->collage->album->others);
        return;
    }
    LoomBox place = draw_box(self);
    float speed;
    clutter_add(self->collage, place,
                moves ? draw_own_motion(self, place, &speed) : self->collage->camera_motion);
}

static void add_figure(Composer *self, int class_id)
{
    float height = self->height * log_between(self->rng, 0.11F, 1.3F);
    Point hips = draw_place(self);
    if (chance(self->rng, 0.1F)) { /* close up, with the head in view */
        height = self->height * between(self->rng, 1.2F, 3);
        hips.y = 0.47F * height + between(self->rng, -0.05F, 0.35F) * self->height;
    }
    figure_add(self->collage, class_id, hips, height);
}

void compose(Collage *collage, int figure_class)
{
    Rng *rng = &collage->rng;
    const Album *album = collage->album;
    Composer self = {collage, rng, (float)collage->view.width, (float)collage->view.height,
                     .camera_moves = false};
    draw_camera(&self);
    add_backdrop(&self);
    bool bare = chance(rng, 0.13F);
    for (size_t count = one_of(rng, 3); count; count--)
        add_distractor(&self, false);
    if (bare) {
        if (album->others.in_place.count && chance(rng, 0.4F))
            add_photo_around(&self, &album->others.in_place);
    } else if (album->videos.count && chance(rng, 0.12F)) {
        add_video(&self);
    } else {
        for (int photos = 0; photos < 2 && chance(rng, photos ? 0.3F : 0.7F); photos++)
            add_photo_around(&self, &draw_class(&self)->in_place);
    }
    for (size_t count = self.camera_moves ? one_of(rng, 4) : 0; count; count--)
        add_distractor(&self, false);
    for (size_t count = one_of(rng, 5); count; count--) {
        if (bare || chance(rng, 0.42F))
            add_distractor(&self, true);
        else if (figure_class != NO_FIGURES && chance(rng, 0.3F))
            add_figure(&self, figure_class);
        else
            add_cut_out(&self, draw_class(&self));
    }
}
