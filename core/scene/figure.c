#include "scene/figure.h"

#include "base/numbers.h"

#define PI ((float)M_PI)

/* From the hips, in body heights. */
typedef struct {
    float ahead, left, up;
} Joint;

enum {
    HIP,
    KNEE,
    ANKLE,
    TOE,
    SHOULDER,
    ELBOW,
    WRIST,
    FINGERS,
    SIDE_JOINTS, /* the other side's follow */
    PELVIS = 2 * SIDE_JOINTS,
    NECK,
    HEAD,
    JOINTS,
};

/* Angles are from straight down, in radians. */
typedef struct {
    float swing, raised, spread, elbow;
} Arm;

typedef struct {
    Point place;
    float height, yaw, pitch, roll; /* the last two are the camera's */
    float phase, stride, lean, stance;
    Arm arms[2];
} Posture;

enum {
    SHIRT,
    TROUSERS,
    SKIN,
    HAIR,
    SHOES,
    PAINTS,
};

typedef struct {
    Collage *collage;
    Posture postures[2]; /* at the window's start and end */
    Joint joints[2][JOINTS];
    float girth, shoulders, hem;
    bool short_sleeves, bare_legs, backpack;
    Paint paints[PAINTS];
    Point corners[2 * COLLAGE_SPRITES]; /* of its sprites' boxes */
    size_t corner_count;
} Figure;

static Joint reach(Joint from, float length, float angle, float spread)
{
    return (Joint){from.ahead + length * sinf(angle) * cosf(spread),
                   from.left + length * sinf(spread),
                   from.up - length * cosf(angle) * cosf(spread)};
}

static void place_joints(const Figure *self, const Posture *posture, Joint body[JOINTS])
{
    body[PELVIS] = (Joint){.up = 0.03F * posture->stride * cosf(2 * posture->phase)};
    Joint chest = reach(body[PELVIS], 0.275F, PI - posture->lean, 0);
    body[NECK] = reach(body[PELVIS], 0.31F, PI - posture->lean, 0);
    body[HEAD] = reach(body[NECK], 0.095F, PI - posture->lean - 0.15F, 0);
    for (int side = 0; side < 2; side++) {
        Joint *joints = body + side * SIDE_JOINTS;
        float out = side ? -1 : 1, phase = posture->phase + PI * (float)side;
        float thigh = posture->stride * (sinf(phase) + 0.25F),
              swinging = (1 + cosf(phase + 0.45F)) / 2;
        float shin = thigh - posture->stride * (0.25F + 2.3F * swinging * swinging * swinging);
        joints[HIP] = (Joint){0, out * 0.047F * self->girth, body[PELVIS].up};
        joints[KNEE] = reach(joints[HIP], 0.245F, thigh, out * posture->stance);
        joints[ANKLE] = reach(joints[KNEE], 0.245F, shin, out * posture->stance);
        joints[TOE] = reach(joints[ANKLE], 0.095F, 0.7F * shin + 1.35F, out * 0.2F);
        Arm arm = posture->arms[side];
        float upper = arm.raised - arm.swing * sinf(phase);
        joints[SHOULDER] = (Joint){chest.ahead, out * (self->shoulders - 0.02F), chest.up};
        joints[ELBOW] = reach(joints[SHOULDER], 0.17F, upper, out * arm.spread);
        joints[WRIST] =
            reach(joints[ELBOW], 0.145F, upper + arm.elbow, out * (arm.spread - 0.3F * arm.elbow));
        joints[FINGERS] = reach(joints[WRIST], 0.06F, upper + arm.elbow, 0);
    }
}

/* How near a joint is to the camera. */
static float nearness(const Posture *posture, Joint joint)
{
    return joint.ahead * cosf(posture->yaw) - joint.left * sinf(posture->yaw);
}

static Point project(const Posture *posture, Joint joint)
{
    Point flat = {joint.ahead * sinf(posture->yaw) + joint.left * cosf(posture->yaw),
                  nearness(posture, joint) * sinf(posture->pitch) -
                      joint.up * cosf(posture->pitch)};
    Affine to_view = affine_turn(posture->height, posture->roll);
    return affine_apply(affine_taking(to_view, (Point){0}, posture->place), flat);
}

/* Of the bone from a joint to the next. */
static Affine motion_of(const Figure *self, int joint)
{
    Point starts[2], ways[2];
    for (int time = 0; time < 2; time++) {
        starts[time] = project(&self->postures[time], self->joints[time][joint]);
        Point end = project(&self->postures[time], self->joints[time][joint + 1]);
        ways[time] = (Point){end.x - starts[time].x, end.y - starts[time].y};
    }
    /* A bone that points at the camera must not spin. */
    float least = 0.002F * self->postures->height * self->postures->height;
    float square = ways[0].x * ways[0].x + ways[0].y * ways[0].y + least;
    float along = (ways[0].x * ways[1].x + ways[0].y * ways[1].y + least) / square;
    float across = (ways[0].x * ways[1].y - ways[0].y * ways[1].x) / square;
    return affine_taking((Affine){along, -across, 0, across, along, 0}, starts[0], starts[1]);
}

static void add_part(Figure *self, Point *points, size_t count, int paint, Affine motion)
{
    Rng *rng = &self->collage->rng;
    float folds = paint == SKIN ? 0 : 0.004F * self->postures->height;
    for (size_t i = 0; i < count; i++) {
        points[i].x += between(rng, -folds, folds);
        points[i].y += between(rng, -folds, folds);
    }
    Paint shaded = self->paints[paint];
    shaded.tone.middle *= between(rng, 0.88F, 1.12F);
    collage_add_shape(self->collage, points, count, shaded, (SpritePlan){.motion = motion});
    LoomBox box = points_bounds(points, count, AFFINE_IDENTITY);
    self->corners[self->corner_count++] = (Point){box.x, box.y};
    self->corners[self->corner_count++] = (Point){box.x + box.w, box.y + box.h};
}

/* From a joint to the next. The radii are those of a person of ordinary girth. */
static void add_bone(Figure *self, int joint, float radius, float next_radius, int paint)
{
    const Posture *posture = &self->postures[1];
    float scale = posture->height * self->girth;
    Point points[SHAPE_POINTS];
    size_t count =
        capsule_outline(project(posture, self->joints[1][joint]), radius * scale,
                        project(posture, self->joints[1][joint + 1]), next_radius * scale, points);
    add_part(self, points, count, paint, motion_of(self, joint));
}

static void add_leg(Figure *self, int side)
{
    add_bone(self, side + ANKLE, 0.024F, 0.017F, SHOES);
    add_bone(self, side + KNEE, 0.035F, self->bare_legs ? 0.019F : 0.027F,
             self->bare_legs ? SKIN : TROUSERS);
    add_bone(self, side + HIP, 0.052F, 0.036F, TROUSERS);
}

static void add_arm(Figure *self, int side)
{
    add_bone(self, side + WRIST, 0.017F, 0.016F, SKIN);
    add_bone(self, side + ELBOW, 0.025F, 0.018F, self->short_sleeves ? SKIN : SHIRT);
    add_bone(self, side + SHOULDER, 0.033F, 0.027F, SHIRT);
}

static void add_torso(Figure *self)
{
    const Posture *posture = &self->postures[1];
    const Joint *body = self->joints[1];
    float girth = self->girth, flare = 1 - 1.2F * fminf(self->hem, 0);
    const struct {
        float up, width, depth; /* halves, of a slice through it */
    } slices[] = {{0.325F, 0.035F, 0.033F},
                  {0.3F, self->shoulders - 0.015F, 0.05F * girth},
                  {0.24F, self->shoulders - 0.01F, 0.07F * girth},
                  {0.11F, 0.085F * girth, 0.063F * girth},
                  {self->hem, 0.1F * girth * flare, 0.068F * girth * flare}};
    Point points[2 * COUNT_OF(slices)];
    for (size_t i = 0; i < COUNT_OF(slices); i++) {
        Point middle = project(posture, reach(body[PELVIS], slices[i].up, PI - posture->lean, 0));
        float half = posture->height * hypotf(slices[i].width * cosf(posture->yaw),
                                              slices[i].depth * sinf(posture->yaw));
        Point side = {half * cosf(posture->roll), half * sinf(posture->roll)};
        points[i] = (Point){middle.x + side.x, middle.y + side.y};
        points[COUNT_OF(points) - 1 - i] = (Point){middle.x - side.x, middle.y - side.y};
    }
    add_part(self, points, COUNT_OF(points), SHIRT, motion_of(self, PELVIS));
}

/* It moves with the spine. `size` has the halves of its width and height. */
static void add_oval(Figure *self, Joint centre, Point size, float roundness, int paint)
{
    const Posture *posture = &self->postures[1];
    Point middle = project(posture, centre), points[SHAPE_POINTS];
    size = (Point){size.x * posture->height, size.y * posture->height};
    LoomBox box = {
        .x = middle.x - size.x, .y = middle.y - size.y, .w = 2 * size.x, .h = 2 * size.y};
    add_part(self, points, oval_outline(box, roundness, points), paint, motion_of(self, PELVIS));
}

static void add_trunk(Figure *self)
{
    Rng *rng = &self->collage->rng;
    const Joint *body = self->joints[1];
    bool faces_us = cosf(self->postures->yaw) > -0.3F;
    Joint pack = {body[NECK].ahead - 0.1F, 0, 0.19F};
    if (self->backpack && faces_us)
        add_oval(self, pack, (Point){0.065F, 0.11F}, 0.6F, SHOES);
    add_bone(self, NECK, 0.028F, 0.026F, SKIN);
    add_torso(self);
    if (self->backpack && !faces_us)
        add_oval(self, pack, (Point){0.075F, 0.11F}, 0.6F, SHOES);
    float size = between(rng, 0.95F, 1.15F), mane = chance(rng, 0.25F) ? between(rng, 0, 0.04F) : 0;
    Joint hair = {body[HEAD].ahead - 0.008F, 0, body[HEAD].up + 0.008F - mane};
    Joint face = {body[HEAD].ahead + 0.017F, 0, body[HEAD].up - 0.012F};
    add_oval(self, hair, (Point){0.052F * size + mane / 4, 0.062F * size + mane}, 0.9F, HAIR);
    if (faces_us)
        add_oval(self, face, (Point){0.041F * size, 0.054F * size}, 0.9F, SKIN);
}

static Arm draw_arm(Rng *rng, float stride)
{
    Arm arm = {.swing = stride * between(rng, 0.2F, 1.1F)};
    arm.spread = between(rng, 0.04F, 0.2F);
    arm.elbow = between(rng, 0.1F, 0.6F);
    if (chance(rng, 0.25F)) {
        arm.elbow = between(rng, 0.6F, 2.4F);
        arm.raised = between(rng, -0.3F, 0.7F);
    } else if (chance(rng, 0.1F)) {
        arm.raised = between(rng, 0, 2.8F);
        arm.spread = between(rng, 0, 1.4F);
    }
    return arm;
}

static void draw_postures(Figure *self, Point hips, float height)
{
    Rng *rng = &self->collage->rng;
    bool walks = chance(rng, 0.75F);
    Posture end = {.place = hips, .height = height, .yaw = between(rng, 0, 2 * PI)};
    end.pitch = chance(rng, 0.25F) ? between(rng, 0, 0.8F) : normal(rng, 0.1F);
    end.roll = normal(rng, 0.05F);
    end.phase = between(rng, 0, 2 * PI);
    end.stride = walks ? between(rng, 0.2F, 0.5F) : between(rng, 0, 0.15F);
    end.lean = normal(rng, 0.05F) + (chance(rng, 0.1F) ? between(rng, 0, 0.7F) : 0.03F);
    end.stance = between(rng, -0.03F, walks ? 0.04F : 0.14F);
    for (int side = 0; side < 2; side++)
        end.arms[side] = draw_arm(rng, end.stride);

    Posture start = end;
    float tempo = log_between(rng, 0.08F, 0.45F); /* radians of the gait in a window */
    start.phase -= tempo;
    start.yaw += normal(rng, 0.15F * tempo);
    start.roll += normal(rng, 0.04F * tempo);
    for (int side = 0; side < 2; side++) {
        start.arms[side].elbow += normal(rng, 0.25F * tempo);
        start.arms[side].spread += normal(rng, 0.06F * tempo);
    }
    float step = walks ? 0.36F * end.stride * tempo : normal(rng, 0.03F * tempo);
    start.height *= 1 - step * cosf(end.yaw) * between(rng, 0, 0.6F);
    start.place = project(&end, (Joint){.ahead = -step, .left = normal(rng, 0.02F * tempo)});
    /* A camera that follows the person takes the step out of the view. */
    start.place = chance(rng, 0.12F)
                      ? (Point){hips.x + normal(rng, 1), hips.y + normal(rng, 1)}
                      : affine_apply(affine_inverse(self->collage->camera_motion), start.place);
    self->postures[0] = start;
    self->postures[1] = end;
}

static void dress(Figure *self, LoomBox place)
{
    Rng *rng = &self->collage->rng;
    self->girth = log_between(rng, 0.85F, 1.4F);
    self->shoulders = between(rng, 0.1F, 0.125F) * sqrtf(self->girth);
    self->hem = chance(rng, 0.2F) ? between(rng, -0.27F, -0.05F) : between(rng, -0.05F, 0.04F);
    self->short_sleeves = chance(rng, 0.35F);
    self->bare_legs = chance(rng, 0.15F);
    self->backpack = chance(rng, 0.15F);
    for (int paint = 0; paint < PAINTS; paint++) {
        self->paints[paint] = collage_paint(self->collage, place, log_between(rng, 0.2F, 1.1F));
        if (paint != SKIN && chance(rng, 0.5F)) { /* much clothing and hair is dark */
            self->paints[paint].tone.middle *= 0.35F;
            self->paints[paint].tone.contrast *= 0.4F;
        }
    }
}

void figure_add(Collage *collage, int class_id, Point hips, float height)
{
    Figure self = {.collage = collage};
    dress(&self,
          (LoomBox){
              .x = hips.x - height / 5, .y = hips.y - height / 2, .w = height / 2.5F, .h = height});
    draw_postures(&self, hips, height);
    for (int time = 0; time < 2; time++)
        place_joints(&self, &self.postures[time], self.joints[time]);
    int near = nearness(&self.postures[1], self.joints[1][HIP]) > 0 ? 0 : SIDE_JOINTS;
    int far = SIDE_JOINTS - near;
    int first = collage->sprite_count;
    add_arm(&self, far);
    add_leg(&self, far);
    add_leg(&self, near);
    add_trunk(&self);
    add_arm(&self, near);
    Target target = {points_bounds(self.corners, self.corner_count, AFFINE_IDENTITY), first,
                     first + (int)self.corner_count / 2 - 1, .in_place = false};
    target.box.class_id = class_id;
    collage_add_target(collage, target);
}
