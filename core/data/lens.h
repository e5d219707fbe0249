/* OpenCV's two models of a lens. Coordinates are OpenCV's too: a pixel's centre is a whole number.
 */
#ifndef DATA_LENS_H
#define DATA_LENS_H

#include "data/matrix.h"

typedef struct {
    double x, y;
} Point;

/* Where a ray, in the camera's frame, meets the sensor. False if the lens does not see it. */
bool lens_project(const LoomLens *lens, Vector3 ray, Point *pixel);

/* The ray that meets the sensor at a pixel. False if the model has none. */
bool lens_unproject(const LoomLens *lens, Point pixel, Vector3 *ray);

/* Where a pixel lies for the ideal camera that `projection` describes. False if behind it. */
bool lens_undistort(const LoomLens *lens, const Matrix3 *projection, Point pixel, Point *ideal);

#endif
