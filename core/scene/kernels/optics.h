/* The simulated camera's work on every pixel. */
#ifndef SCENE_KERNELS_OPTICS_H
#define SCENE_KERNELS_OPTICS_H

#include <evloom/node.h>

#include "base/isa.h"

/* A box with rounded corners, at any angle: also a disc, a limb or a pole. */
typedef struct {
    float x, y;                    /* its centre */
    float along_x, along_y;        /* the direction of its length, as a unit vector */
    float half_length, half_width; /* the corners included */
    float radius;                  /* of the corners */
    float shade;                   /* log brightness; the backdrop's is 0 */
} Stroke;

/* How far a stroke reaches from its centre, across and down. */
static inline void stroke_reach(const Stroke *stroke, float *x, float *y)
{
    float along_x = __builtin_fabsf(stroke->along_x), along_y = __builtin_fabsf(stroke->along_y);
    float length = stroke->half_length - stroke->radius,
          width = stroke->half_width - stroke->radius;
    *x = length * along_x + width * along_y + stroke->radius;
    *y = length * along_y + width * along_x + stroke->radius;
}

enum {
    PIXEL_GROUP = 16
};

/* Planes of `pitch` floats to a row. `pitch` is a multiple of PIXEL_GROUP. */
typedef struct {
    int width, height, pitch;
    float *light;
    /* A pixel fires whenever its level, light * gain + offset, crosses a whole number. */
    float *gain, *offset, *level;
} PixelArray;

/* A pixel whose level crossed at least one whole number. Levels are positive. */
typedef struct {
    uint16_t x, y;
    float before, after;
} Crossing;

typedef struct {
    /* Paints over the light, with smooth edges. */
    void (*paint)(const PixelArray *pixel_array, const Stroke *stroke);
    /* Turns one row's light into levels, and clears it. Returns how many pixels it lists. */
    size_t (*sense)(const PixelArray *pixel_array, int y, Crossing *crossings);
} OpticsKernels;

DECLARE_KERNELS(OpticsKernels, optics);

#endif
