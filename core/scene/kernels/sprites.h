/* Drawing pieces of photos, and the log brightness that a camera sees of the result. */
#ifndef SCENE_KERNELS_SPRITES_H
#define SCENE_KERNELS_SPRITES_H

#include "base/isa.h"
#include "scene/affine.h"

enum {
    SPRITE_WAVES = 2,
    CANVAS_UNIT = 16, /* a canvas's rows are whole multiples of this */
};

typedef struct {
    uint8_t grey, alpha;
} Texel;

/* A displacement in texels, times a function of the column, times one of the row. */
typedef struct {
    Point shift;
    const float *columns, *rows;
} Wave;

/* One sprite at one moment. Its grey g is drawn as gain * g + offset. */
typedef struct {
    const Texel *texels;
    int width, height;         /* at least 2 each */
    int left, top, right, end; /* the part of the canvas that it may cover */
    Affine to_texel;           /* from a pixel's column and row */
    Wave waves[SPRITE_WAVES];
    float gain, offset, opacity;
    int32_t number;
} SpritePose;

typedef struct {
    float *grey;
    int32_t *owners; /* the number of the sprite that each pixel shows */
    int width, height, row;
} Canvas;

/* level = log(max(gain * blurred grey + grain * noise, 0) + dark) */
typedef struct {
    float blur; /* the weight of each neighbour along a row or column, up to a third */
    float gain, grain, dark;
    const float *noise; /* for each pixel */
} Exposure;

typedef struct {
    void (*draw)(const SpritePose *pose, const Canvas *canvas);
    /* `spare` has room for a row and two more values. */
    void (*expose)(const Canvas *canvas, const Exposure *exposure, float *spare, float *levels);
} SpriteKernels;

DECLARE_KERNELS(SpriteKernels, sprites);

#endif
