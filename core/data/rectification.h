/* Stereo rectification: two ideal cameras in which a point of the scene lies on the same row. */
#ifndef DATA_RECTIFICATION_H
#define DATA_RECTIFICATION_H

#include "data/lens.h"

/* Takes a point of one camera's frame to another's: rotation * point + translation. */
typedef struct {
    Matrix3 rotation;
    Vector3 translation;
} Pose;

typedef struct {
    Matrix3 rotation; /* from the real camera's frame to the ideal one's */
    Matrix3 camera;   /* the ideal one's matrix */
    double baseline;  /* in the calibration's unit; 0 if it is not known */
} IdealCamera;

/* One that looks the same way, with the same focal lengths and centre. */
IdealCamera ideal_camera_of(const LoomLens *lens);

/*
 * As OpenCV's stereoRectify() does by default, or its fisheye twin. Far points get no disparity.
 * Cameras that stand one above the other get the same columns instead of rows.
 */
bool rectify_pair(const LoomLens lenses[2], Pose first_to_second, IdealCamera ideals[2],
                  LoomError *error);

#endif
