/* A piece of a photo that moves, bends and changes its tone during one window. */
#ifndef SCENE_SPRITE_H
#define SCENE_SPRITE_H

#include "base/memory.h"
#include "scene/kernels/sprites.h"
#include "scene/photo.h"

/* A grey g is drawn as middle + contrast * (g - 128). */
typedef struct {
    float middle, contrast;
} Tone;

/* A displacement, in the view's pixels, that varies as a sine along each axis. */
typedef struct {
    Point shift; /* during the window */
    Point frequency, phase;
} Bend;

typedef struct {
    const Photo *photo; /* with its pixels */
    /* In the photo's pixels; they may reach past it, where it is mirrored. */
    const Polygon *polygons; /* NULL takes all of `bounds` */
    size_t polygon_count;
    LoomBox bounds;
    Affine to_view; /* from the photo, at the window's end */
    Affine motion;  /* takes a point of the view from the window's start to its end */
    Bend bends[SPRITE_WAVES];
    Tone tone;
    float brightening; /* of its grey during the window */
    float clearness;   /* how much less than opaque it is */
    float fading_in;   /* and how much less still at the window's start */
    bool grainy;       /* random greys stand in for the photo's */
} SpritePlan;

/* Zeroed, it is ready for sprite_cut(), which may be called again and again. */
typedef struct {
    SpritePlan plan;
    SpritePose pose; /* at the window's end */
    Affine to_texel_at_start;
    Workspace texels, waves;
} Sprite;

/* Copies what a view will show of the piece. `spare` is for the call's own use. */
bool sprite_cut(Sprite *sprite, const SpritePlan *plan, const Canvas *view, Workspace *spare,
                LoomError *error);

/* `phase` runs from 0 at the window's start to 1 at its end. */
SpritePose sprite_pose(const Sprite *sprite, float phase);

void sprite_free(Sprite *sprite);

#endif
