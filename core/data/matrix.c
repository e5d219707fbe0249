#include "data/matrix.h"

#include <math.h>

Matrix3 matrix_product(Matrix3 a, Matrix3 b)
{
    Matrix3 product = {0};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            for (int i = 0; i < 3; i++)
                product.at[row][column] += a.at[row][i] * b.at[i][column];
    return product;
}

static double cofactor(const Matrix3 *m, int row, int column)
{
    const double *upper = m->at[(row + 1) % 3], *lower = m->at[(row + 2) % 3];
    int left = (column + 1) % 3, right = (column + 2) % 3;
    return upper[left] * lower[right] - upper[right] * lower[left];
}

static double matrix_determinant(Matrix3 m)
{
    return m.at[0][0] * cofactor(&m, 0, 0) + m.at[0][1] * cofactor(&m, 0, 1) +
           m.at[0][2] * cofactor(&m, 0, 2);
}

Matrix3 matrix_inverse(Matrix3 m)
{
    Matrix3 inverse;
    double determinant = matrix_determinant(m);
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            inverse.at[column][row] = cofactor(&m, row, column) / determinant;
    return inverse;
}

bool matrix_is_rotation(Matrix3 m)
{
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            if (!(fabs(m.at[row][column] - cofactor(&m, row, column)) < 0.01))
                return false;
    return matrix_determinant(m) > 0.5;
}

double vector_length(Vector3 v)
{
    return sqrt(v.x * v.x + v.y * v.y + v.z * v.z);
}

Vector3 vector_scaled(Vector3 v, double factor)
{
    return (Vector3){v.x * factor, v.y * factor, v.z * factor};
}

Matrix3 rotation_of_vector(Vector3 v)
{
    double angle = vector_length(v), c = cos(angle), s = sin(angle), rest = 1 - c;
    if (angle == 0)
        return MATRIX_IDENTITY;
    double x = v.x / angle, y = v.y / angle, z = v.z / angle;
    return (Matrix3){{{c + rest * x * x, rest * x * y - s * z, rest * x * z + s * y},
                      {rest * x * y + s * z, c + rest * y * y, rest * y * z - s * x},
                      {rest * x * z - s * y, rest * y * z + s * x, c + rest * z * z}}};
}

Vector3 vector_of_rotation(Matrix3 m)
{
    Vector3 axis = {m.at[2][1] - m.at[1][2], m.at[0][2] - m.at[2][0], m.at[1][0] - m.at[0][1]};
    double twice_sine = vector_length(axis);
    double angle = atan2(twice_sine, m.at[0][0] + m.at[1][1] + m.at[2][2] - 1);
    return twice_sine > 0 ? vector_scaled(axis, angle / twice_sine) : axis;
}
