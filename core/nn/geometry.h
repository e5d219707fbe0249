/* The sizes of a convolution, and where a weight lies in PyTorch's layout and in ours. */
#ifndef NN_GEOMETRY_H
#define NN_GEOMETRY_H

#include <stdbool.h>
#include <stddef.h>

/* Data is [sample][height][width][bins][channels], with padding() zeros around each image. */
typedef struct {
    int width, height; /* of the input */
    int bins;          /* images that lie interleaved in one sample; 1 for a plain tensor */
    int inputs, outputs;
    int size, stride;
    int trim; /* how many zeros fewer than size / 2 lie on each side */
} Geometry;

static inline int padding(const Geometry *geometry)
{
    return geometry->size / 2 - geometry->trim;
}

static inline int output_length(const Geometry *geometry, int length)
{
    return (length + 2 * padding(geometry) - geometry->size) / geometry->stride + 1;
}

static inline int output_width(const Geometry *geometry)
{
    return output_length(geometry, geometry->width);
}

static inline int output_height(const Geometry *geometry)
{
    return output_length(geometry, geometry->height);
}

/* The weights that one output has. */
static inline size_t fan_in(const Geometry *geometry)
{
    return (size_t)geometry->size * geometry->size * geometry->inputs;
}

/*
 * From [output][input][y][x] to a matrix [y][x][input][output] whose rows are `pitch` apart, for
 * the geometry's outputs.
 */
void weights_to_matrix(const Geometry *geometry, const float *weights, float *matrix, size_t pitch);

/* The way back, for gradients: adds the matrix to the weights. */
void weights_add_matrix(const Geometry *geometry, float *weights, const float *matrix,
                        size_t pitch);

#endif
