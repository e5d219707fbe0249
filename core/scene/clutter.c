#include "scene/clutter.h"

#include "base/numbers.h"

typedef struct {
    Collage *collage;
    Rng *rng;
    LoomBox place;
    Affine turn; /* of the whole, about its centre */
    SpritePlan plan;
    Paint paint;
} Clutter;

static void add_turned(Clutter *self, Point *points, size_t count)
{
    for (size_t i = 0; i < count; i++)
        points[i] = affine_apply(self->turn, points[i]);
    collage_add_shape(self->collage, points, count, self->paint, self->plan);
}

static void add_oval(Clutter *self, LoomBox box, float roundness)
{
    Point points[SHAPE_POINTS];
    add_turned(self, points, oval_outline(box, roundness, points));
}

/* Anything from an ellipse to a rectangle. */
static void add_blob(Clutter *self)
{
    add_oval(self, self->place, chance(self->rng, 0.4F) ? 1 : between(self->rng, 0.05F, 1));
}

static void add_polygon(Clutter *self)
{
    Point centre = box_centre(self->place), points[SHAPE_POINTS];
    size_t count = 3 + one_of(self->rng, chance(self->rng, 0.5F) ? 4 : SHAPE_POINTS - 3);
    float jagged = between(self->rng, 0, 0.7F);
    for (size_t i = 0; i < count; i++) {
        float angle = 2 * (float)M_PI * ((float)i + between(self->rng, 0, 0.6F)) / (float)count;
        float radius = 0.6F * (1 - between(self->rng, 0, jagged));
        points[i] = (Point){centre.x + radius * self->place.w * cosf(angle),
                            centre.y + radius * self->place.h * sinf(angle)};
    }
    add_turned(self, points, count);
}

/* A box, of which up to three faces show. */
static void add_box(Clutter *self)
{
    LoomBox box = self->place;
    float right = box.x + box.w, bottom = box.y + box.h;
    Point back = {between(self->rng, 0, 0.4F) * box.w, between(self->rng, -0.4F, 0) * box.h};
    Point faces[][4] = {
        {{box.x, box.y}, {right, box.y}, {right, bottom}, {box.x, bottom}},
        {{box.x, box.y},
         {box.x + back.x, box.y + back.y},
         {right + back.x, box.y + back.y},
         {right, box.y}},
        {{right, box.y},
         {right + back.x, box.y + back.y},
         {right + back.x, bottom + back.y},
         {right, bottom}},
    };
    for (size_t face = 0, count = chance(self->rng, 0.5F) ? 1 : 3; face < count; face++) {
        add_turned(self, faces[face], 4);
        self->paint.tone.middle *= log_between(self->rng, 0.6F, 1.5F);
    }
}

/* Rods and knobs that hang together, such as a lamp, a branch or a chair. */
static void add_rods(Clutter *self)
{
    Rng *rng = self->rng;
    float size = fmaxf(self->place.w, self->place.h);
    Point from = {box_centre(self->place).x, self->place.y}, points[SHAPE_POINTS];
    for (size_t rods = 1 + one_of(rng, 5); rods; rods--) {
        float angle = chance(rng, 0.5F) ? normal(rng, 0.3F) : between(rng, -3, 3);
        float length = size * between(rng, 0.2F, 0.9F);
        float radius = fmaxf(size * log_between(rng, 0.004F, 0.08F), 0.6F);
        Point to = {from.x + length * sinf(angle), from.y + length * cosf(angle)};
        add_turned(self, points, capsule_outline(from, radius, to, radius, points));
        if (chance(rng, 0.3F))
            add_oval(self,
                     box_grown((LoomBox){.x = to.x, .y = to.y}, size * between(rng, 0.04F, 0.2F)),
                     between(rng, 0.2F, 1.2F));
        if (chance(rng, 0.6F))
            from = to;
    }
}

/* Tufts or leaves, each with its own shade, within a box. */
static void add_tufts(Clutter *self, LoomBox box, size_t count)
{
    Rng *rng = self->rng;
    float radius = fminf(box.w, box.h) * between(rng, 0.3F, 0.8F) / sqrtf((float)count);
    Tone tone = self->paint.tone;
    for (; count; count--) {
        LoomBox centre = {.x = box.x + box.w * between(rng, 0.15F, 0.85F)};
        centre.y = box.y + box.h * between(rng, 0.15F, 0.85F);
        add_oval(self, box_grown(centre, radius * between(rng, 0.7F, 1.3F)), 1);
        self->paint.tone.middle = tone.middle * log_between(rng, 0.7F, 1.3F);
    }
}

static void add_foliage(Clutter *self)
{
    add_tufts(self, self->place, 5 + one_of(self->rng, 12));
}

/* A tree, a sign or a tripod: upright and with a head, as a person is. */
static void add_standing(Clutter *self)
{
    Rng *rng = self->rng;
    float height = fmaxf(self->place.w, self->place.h) * between(rng, 0.8F, 1.4F);
    LoomBox head = {.w = height * between(rng, 0.15F, 0.6F)};
    head.h = fminf(head.w * log_between(rng, 0.6F, 1.6F), 0.7F * height);
    head.x = box_centre(self->place).x - head.w / 2;
    head.y = box_centre(self->place).y - height / 2;
    float radius = fmaxf(height * log_between(rng, 0.008F, 0.05F), 0.6F);
    Point top = box_centre(head), points[SHAPE_POINTS];
    for (int most = chance(rng, 0.2F), leg = -most; leg <= most; leg++) {
        Point foot = {top.x + (float)leg * height * between(rng, 0.1F, 0.35F), head.y + height};
        add_turned(self, points, capsule_outline(top, radius, foot, radius, points));
    }
    if (chance(rng, 0.6F))
        add_tufts(self, head, 2 + one_of(rng, 6));
    else
        add_oval(self, head, chance(rng, 0.7F) ? 0.05F : 1);
}

/* Smaller shapes on a larger one, or on nothing: a poster, a facade, a pattern. */
static void add_panel(Clutter *self)
{
    Rng *rng = self->rng;
    if (chance(rng, 0.6F))
        add_oval(self, self->place, 0.05F);
    self->paint = collage_paint(self->collage, self->place, 0.3F);
    int columns = 1 + (int)one_of(rng, 4), rows = 1 + (int)one_of(rng, 3);
    float roundness = chance(rng, 0.6F) ? 0.05F : 1, fill = between(rng, 0.3F, 0.85F);
    Point cell = {self->place.w / (float)columns, self->place.h / (float)rows};
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            add_oval(self,
                     (LoomBox){.x = self->place.x + cell.x * ((float)column + (1 - fill) / 2),
                               .y = self->place.y + cell.y * ((float)row + (1 - fill) / 2),
                               .w = cell.x * fill,
                               .h = cell.y * fill},
                     roundness);
}

/* Bars that are parallel or converge: a fence, a blind, or the markings of a road. */
static void add_stripes(Clutter *self)
{
    Rng *rng = self->rng;
    Point centre = box_centre(self->place), points[SHAPE_POINTS];
    float angle = chance(rng, 0.4F) ? 0 : (float)M_PI_2 + normal(rng, 0.5F);
    self->turn = affine_then(affine_taking(affine_turn(1, angle), centre, centre), self->turn);
    size_t count = 2 + one_of(rng, 11);
    float pitch = self->place.w * log_between(rng, 1, 2.5F) / (float)count;
    float radius = fmaxf(pitch * log_between(rng, 0.03F, 0.3F), 0.6F);
    float taper = chance(rng, 0.5F) ? 1 : between(rng, 0.2F, 1), ragged = between(rng, 0, 0.4F);
    for (size_t i = 0; i < count; i++) {
        float across = pitch * ((float)i - (float)(count - 1) / 2 + normal(rng, ragged));
        float half = self->place.h * (0.7F - between(rng, 0, ragged));
        Point top = {centre.x + taper * across, centre.y - half};
        Point foot = {centre.x + across, centre.y + half};
        add_turned(self, points, capsule_outline(top, taper * radius, foot, radius, points));
    }
}

/* A lamp or a screen. What is left of its cycles in a window is even, or else is speckle. */
static void make_flicker(Clutter *self)
{
    self->plan.motion = self->collage->camera_motion;
    if (chance(self->rng, 0.5F)) {
        self->plan.brightening = either_sign(self->rng, 0.1F, 1) * log_between(self->rng, 10, 200);
        return;
    }
    self->plan.grainy = true;
    self->plan.fading_in = log_between(self->rng, 0.05F, 1);
    self->paint.tone = (Tone){.middle = 128, .contrast = between(self->rng, 0.1F, 1)};
}

void clutter_add(Collage *collage, LoomBox place, Affine motion)
{
    static void (*const kinds[])(Clutter *) = {
        add_blob,     add_blob,     add_polygon, add_box,     add_box,
        add_rods,     add_rods,     add_panel,   add_foliage, add_standing,
        add_standing, add_standing, add_stripes, add_stripes, add_stripes};
    Rng *rng = &collage->rng;
    float angle = chance(rng, 0.25F) ? between(rng, -3, 3) : normal(rng, 0.08F);
    Clutter self = {.collage = collage,
                    .rng = rng,
                    .place = place,
                    .turn =
                        affine_taking(affine_turn(1, angle), box_centre(place), box_centre(place)),
                    .plan.motion = motion,
                    .paint = collage_paint(collage, place, chance(rng, 0.3F) ? 0.1F : 1.2F)};
    if (chance(rng, 0.15F))
        make_flicker(&self);
    kinds[one_of(rng, COUNT_OF(kinds))](&self);
}
