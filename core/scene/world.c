#include "scene/world.h"

#include <math.h>

#include "base/numbers.h"
#include "scene/rng.h"

enum {
    CAR,
    PERSON,
    BALL,
    CLASSES,
};

/* Clutter goes round a loop that is this many units wider than the picture on either side. */
#define OFFSTAGE 32.0F

/* ---- Strokes ------------------------------------------------------------------------------ */

static Stroke slab(float x, float y, float width, float height, float radius, float shade)
{
    return (Stroke){x, y, 1, 0, width / 2, height / 2, radius, shade};
}

static Stroke disc(float x, float y, float radius, float shade)
{
    return slab(x, y, 2 * radius, 2 * radius, radius, shade);
}

/* Hangs from a joint, at an angle from straight down. */
static Stroke limb(float x, float y, float angle, float length, float radius, float shade)
{
    float across = sinf(angle), down = cosf(angle), half = length / 2;
    return (Stroke){x + across * half, y + down * half, across, down,
                    half + radius,     radius,          radius, shade};
}

/* ---- Figures, about 1 long and centred on 0. `travel` is how far they have come. ----------- */

static size_t car(const Actor *actor, float travel, Stroke *strokes)
{
    float shade = actor->shade, cabin = 0.08F * actor->build, roof = 0.02F * actor->build;
    size_t count = 0;
    strokes[count++] = slab(cabin, -0.09F - roof, 0.58F, 0.26F, 0.09F, shade);
    strokes[count++] = slab(0, 0.06F, 1, 0.21F, 0.06F, shade);
    for (int side = -1; side <= 1; side += 2) {
        float x = 0.29F * (float)side, turn = -travel / 0.1F;
        strokes[count++] =
            slab(cabin + 0.12F * (float)side, -0.11F - roof, 0.19F, 0.11F, 0.02F, 0.2F * shade);
        strokes[count++] = disc(x, 0.14F, 0.1F, -1);
        strokes[count++] =
            limb(x - 0.04F * sinf(turn), 0.14F - 0.04F * cosf(turn), turn, 0.08F, 0.02F, -0.2F);
    }
    return count;
}

static size_t person(const Actor *actor, float travel, Stroke *strokes)
{
    float shade = actor->shade, swing = sinf(travel * 5), girth = 0.24F + 0.03F * actor->build;
    size_t count = 0;
    for (int side = -1; side <= 1; side += 2) {
        float sign = (float)side;
        strokes[count++] =
            limb(0.04F * sign, 0.05F, sign * (0.08F + 0.3F * swing), 0.4F, 0.05F, 0.8F * shade);
        strokes[count++] = limb(0.45F * girth * sign, -0.25F, sign * (0.3F - 0.15F * swing), 0.3F,
                                0.035F, 0.7F * shade);
    }
    strokes[count++] = slab(0, -0.11F, girth, 0.4F, 0.07F, shade);
    strokes[count++] = disc(0, -0.405F, 0.095F, 0.8F * shade);
    return count;
}

static size_t ball(const Actor *actor, float travel, Stroke *strokes)
{
    size_t count = 0;
    strokes[count++] = disc(0, 0, 0.5F, actor->shade);
    for (int spot = 0; spot < 3; spot++) {
        float angle = 2 * travel + (float)spot * 2 * (float)M_PI / 3;
        strokes[count++] = disc(0.25F * cosf(angle), 0.25F * sinf(angle),
                                0.1F + 0.02F * actor->build, 0.4F * actor->shade);
    }
    return count;
}

static const struct {
    size_t (*draw)(const Actor *actor, float travel, Stroke *strokes);
    float least, most;   /* its size, in units */
    float width, height; /* the room that it needs, in sizes */
} figures[CLASSES] = {
    [CAR] = {car, 36, 58, 1, 0.5F},
    [PERSON] = {person, 30, 48, 0.6F, 1},
    [BALL] = {ball, 17, 28, 1, 1},
};

/* ---- Actors ------------------------------------------------------------------------------- */

static Oscillation oscillation(Rng *rng, float low, float range, float speed)
{
    range = MAX(range, 1);
    return (Oscillation){low, range, between(rng, 0, 2 * range), speed};
}

static float oscillation_at(Oscillation oscillation, double seconds)
{
    double lap = fmod(oscillation.start + oscillation.speed * seconds, 2 * oscillation.range);
    return (float)(oscillation.low + oscillation.range - fabs(lap - oscillation.range));
}

/* Each actor keeps to a band of the picture, so that they pass in front but seldom hide. */
static Actor cast(const World *world, Rng *rng, int band, int class_id)
{
    const SceneRecipe *recipe = &world->recipe;
    float bands = (float)recipe->objects, unit = world->unit * MIN(1, 2 / sqrtf(bands));
    Actor actor = {.class_id = class_id};
    actor.size = unit * between(rng, figures[class_id].least, figures[class_id].most);
    actor.shade = either_sign(rng, 0.6F, 1.1F);
    actor.build = between(rng, -1, 1);
    float width = actor.size * figures[class_id].width;
    float height = actor.size * figures[class_id].height;
    float depth = ((float)recipe->sensor.height - height) / bands;
    actor.x = oscillation(rng, width / 2, (float)recipe->sensor.width - width,
                          unit * between(rng, 35, 85));
    actor.y = oscillation(rng, height / 2 + depth * (float)band, depth, unit * between(rng, 8, 24));
    actor.period = between(rng, 1, 1.6F);
    actor.phase = between(rng, 0, (float)actor.period);
    return actor;
}

/* An actor's own clock, which stands while it pauses. */
static double seconds_moving(const Actor *actor, double pause, double seconds)
{
    double periods = (seconds + actor->phase) / actor->period, past = floor(periods);
    return (past * (1 - pause) + MIN(periods - past, 1 - pause)) * actor->period;
}

size_t world_figure(const World *world, int index, double seconds,
                    Stroke strokes[FIGURE_MAX_STROKES])
{
    const Actor *actor = &world->actors[index];
    seconds = seconds_moving(actor, world->recipe.pause, seconds);
    float x = oscillation_at(actor->x, seconds), y = oscillation_at(actor->y, seconds),
          size = actor->size;
    size_t count = figures[actor->class_id].draw(actor, x / size, strokes);
    for (Stroke *stroke = strokes; stroke < strokes + count; stroke++) {
        stroke->x = x + stroke->x * size;
        stroke->y = y + stroke->y * size;
        stroke->half_length *= size;
        stroke->half_width *= size;
        stroke->radius *= size;
    }
    return count;
}

/* ---- Clutter ------------------------------------------------------------------------------ */

/* One thing in the making. Its strokes are given in units, from its place. */
typedef struct {
    World *world;
    Rng *rng;
    float x, y, speed, shade;
} Thing;

static void add(const Thing *thing, Stroke stroke)
{
    World *world = thing->world;
    if (world->clutter_count == WORLD_MAX_CLUTTER)
        return;
    stroke.x *= world->unit;
    stroke.y = thing->y + stroke.y * world->unit;
    stroke.half_length *= world->unit;
    stroke.half_width *= world->unit;
    stroke.radius *= world->unit;
    world->clutter[world->clutter_count++] = (Clutter){stroke, thing->x, thing->speed};
}

static void building(const Thing *thing)
{
    int columns = (int)between(thing->rng, 2, 4), rows = (int)between(thing->rng, 2, 5);
    float step = between(thing->rng, 9, 14);
    float width = step * (float)columns, height = step * (float)rows;
    add(thing, slab(0, 0, width + 4, height + 6, 0, thing->shade));
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            add(thing,
                slab(((float)column + 0.5F) * step - width / 2,
                     ((float)row + 0.5F) * step - height / 2, 0.45F * step, 0.6F * step, 0, 0));
}

static void tree(const Thing *thing)
{
    float crown = between(thing->rng, 7, 13);
    add(thing, slab(0, 1.5F * crown, 2.5F, 2.5F * crown, 0, thing->shade));
    for (int leaf = 0; leaf < 9; leaf++) {
        float x = between(thing->rng, -crown, crown), y = between(thing->rng, -crown, crown);
        float radius = between(thing->rng, 1.5F, 4.5F);
        add(thing, disc(x, y, radius, thing->shade * between(thing->rng, 0.5F, 1.3F)));
    }
}

static void signpost(const Thing *thing)
{
    float height = between(thing->rng, 25, 60), sign = between(thing->rng, 5, 12);
    add(thing, slab(0, 0, 1.6F, height, 0, thing->shade));
    add(thing, slab(0, -height / 2, sign, 6, 0, thing->shade));
}

static void stick(const Thing *thing)
{
    float angle = between(thing->rng, -1.5F, 1.5F);
    add(thing, limb(0, 0, angle, between(thing->rng, 8, 28), 0.8F, thing->shade));
}

static void scatter_clutter(World *world, Rng *rng)
{
    static void (*const kinds[])(const Thing *) = {building, tree, signpost, stick, tree, stick};
    float loop = (float)world->recipe.sensor.width + 2 * OFFSTAGE * world->unit;
    float height = (float)world->recipe.sensor.height;
    float area = loop * height / (world->unit * world->unit);
    int count = (int)ceil(world->recipe.clutter * area / 1700);
    float pan = world->unit * either_sign(rng, 20, 50);
    world->clutter_count = 0;
    for (int i = 0; i < count; i++) {
        /* Nearer things come later, and pass faster. */
        Thing thing = {world, rng, .speed = pan * (0.4F + 0.6F * (float)i / (float)count)};
        thing.x = between(rng, 0, loop);
        thing.y = between(rng, 0, height);
        thing.shade = either_sign(rng, 0.2F, 0.5F);
        kinds[i % (int)COUNT_OF(kinds)](&thing);
    }
}

void world_create(World *world, const SceneRecipe *recipe, uint64_t seed)
{
    Rng rng = {loom_random(seed, 0), 0};
    world->recipe = *recipe;
    world->unit = MIN((float)recipe->sensor.width / 160, (float)recipe->sensor.height / 128);
    world->sway_phase = between(&rng, 0, 2 * (float)M_PI);
    scatter_clutter(world, &rng);
    int first_class = (int)(loom_random(rng.key, rng.counter++) % CLASSES);
    for (int i = 0; i < recipe->objects; i++)
        world->actors[i] = cast(world, &rng, i, (first_class + i) % CLASSES);
}

void world_paint(const World *world, double seconds, const OpticsKernels *optics,
                 const PixelArray *pixel_array)
{
    double offstage = OFFSTAGE * world->unit, loop = pixel_array->width + 2 * offstage;
    float sway = 2 * world->unit * (float)sin(4 * seconds + world->sway_phase);
    for (const Clutter *part = world->clutter; part < world->clutter + world->clutter_count;
         part++) {
        double laps = (part->anchor + part->speed * seconds) / loop;
        Stroke stroke = part->stroke;
        stroke.x += (float)((laps - floor(laps)) * loop - offstage);
        stroke.y += sway;
        optics->paint(pixel_array, &stroke);
    }
    for (int actor = 0; actor < world->recipe.objects; actor++) {
        Stroke strokes[FIGURE_MAX_STROKES];
        size_t count = world_figure(world, actor, seconds, strokes);
        for (size_t i = 0; i < count; i++)
            optics->paint(pixel_array, &strokes[i]);
    }
}
