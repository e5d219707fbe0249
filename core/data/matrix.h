/* 3x3 matrices, for cameras. */
#ifndef DATA_MATRIX_H
#define DATA_MATRIX_H

#include <evloom/node.h>

typedef struct {
    double x, y, z;
} Vector3;

typedef struct {
    double at[3][3]; /* row, then column */
} Matrix3;

#define MATRIX_IDENTITY ((Matrix3){{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}})

static inline Vector3 matrix_apply(const Matrix3 *m, Vector3 v)
{
    return (Vector3){m->at[0][0] * v.x + m->at[0][1] * v.y + m->at[0][2] * v.z,
                     m->at[1][0] * v.x + m->at[1][1] * v.y + m->at[1][2] * v.z,
                     m->at[2][0] * v.x + m->at[2][1] * v.y + m->at[2][2] * v.z};
}

Matrix3 matrix_product(Matrix3 a, Matrix3 b);
Matrix3 matrix_inverse(Matrix3 m);

/* Whether it is a rotation, to the few digits that a file may keep. */
bool matrix_is_rotation(Matrix3 m);

/* A rotation vector is the axis times the angle. Going back needs an angle under 180 degrees. */
Matrix3 rotation_of_vector(Vector3 v);
Vector3 vector_of_rotation(Matrix3 m);

double vector_length(Vector3 v);
Vector3 vector_scaled(Vector3 v, double factor);

#endif
