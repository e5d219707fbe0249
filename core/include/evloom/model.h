/*
 * What a node must know of a described network to stand in front of it. `name` is a .cfg, .json or
 * .onnx file, or a built-in name.
 */
#ifndef EVLOOM_MODEL_H
#define EVLOOM_MODEL_H

#include <evloom/network.h>

#pragma GCC visibility push(default)

/* The input that it expects. */
typedef struct {
    LoomExtent extent;           /* that it was made for; other sizes work too */
    float mean[3], deviation[3]; /* to be removed from a frame's channels, out of 1 */
    bool blue_first;
    bool letter_box, top_left; /* frames keep their own shape: centred, or in the corner */
    bool rounds;               /* their size is then rounded to the nearest pixel, and not down */
    float border;              /* the level of grey around them, out of 255 */
    bool compressed;           /* a representation's v comes as v / sqrt(1 + |v|) */
} LoomModelInput;

bool loom_model_input(const char *name, LoomModelInput *input, LoomError *error);

/* Its first layers, which a graft replaces. */
typedef struct {
    int layers;           /* for the stream's field of that name */
    int channels, stride; /* of their output */
} LoomModelFront;

/* `cut` is the number or name of the front's last layer. NULL or "" picks a good one. */
bool loom_model_front(const char *name, const char *cut, LoomModelFront *front, LoomError *error);

#pragma GCC visibility pop

#endif
