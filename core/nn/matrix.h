/* Matrix products, by oneDNN on the calling thread. */
#ifndef NN_MATRIX_H
#define NN_MATRIX_H

#include <stdbool.h>
#include <stddef.h>

/* Stored row by row, `pitch` floats apart, and read as it is or transposed. */
typedef struct {
    const float *values;
    size_t pitch;
    bool transposed;
} Matrix;

typedef struct {
    float *values;
    size_t pitch;
    size_t rows, columns;
    bool accumulate; /* add to what is there */
} Product;

/* product = left (rows by depth) times right (depth by columns). */
void matrix_multiply(Product product, Matrix left, Matrix right, size_t depth);

#endif
