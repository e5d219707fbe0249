/* A scene for one window: sprites from back to front, and which of them are to be found. */
#ifndef SCENE_COLLAGE_H
#define SCENE_COLLAGE_H

#include "scene/album.h"
#include "scene/rng.h"
#include "scene/sprite.h"

enum {
    COLLAGE_SPRITES = 128, /* any more are left out, and so are their boxes */
    COLLAGE_TARGETS = 256,
    SHAPE_POINTS = 32,
};

typedef struct {
    LoomBox box;     /* in the view at the window's end, with its class; not clipped */
    int first, last; /* the sprites that show it */
    bool in_place;   /* `first` is a whole photo, and so covers all of the box */
} Target;

/* Set `album` and `view`, and zero the rest. Once a step fails, all later ones do nothing. */
typedef struct {
    Album *album;
    Canvas view;
    Rng rng;
    Affine camera_motion;
    Sprite sprites[COLLAGE_SPRITES];
    int sprite_count;
    Target targets[COLLAGE_TARGETS];
    int target_count;
    Workspace spare;
    LoomError *error;
    bool failed;
} Collage;

/* Empties it. */
void collage_begin(Collage *self, uint64_t key, LoomError *error);

/* Loads the plan's photo, and returns the sprite's number. */
int collage_add(Collage *self, const SpritePlan *plan);

void collage_add_target(Collage *self, Target target);

/* A part of a photo that shows nothing to be found, to fill shapes with. */
typedef struct {
    Photo *photo;
    Affine to_view;
    Tone tone;
} Paint;

/* For shapes within `place` of the view. `contrast` is the most that its texture has. */
Paint collage_paint(Collage *self, LoomBox place, float contrast);

/* A polygon of the view, of at most SHAPE_POINTS. The plan gives what is not in the paint. */
int collage_add_shape(Collage *self, const Point *points, size_t count, Paint paint,
                      SpritePlan plan);

/* Writes the outline of a limb with round ends, and returns the number of its points. */
size_t capsule_outline(Point from, float from_radius, Point to, float to_radius,
                       Point points[SHAPE_POINTS]);

/* The same for a box with corners as round as `roundness` says: 1 gives an ellipse. */
size_t oval_outline(LoomBox box, float roundness, Point points[SHAPE_POINTS]);

void collage_free(Collage *self);

#endif
