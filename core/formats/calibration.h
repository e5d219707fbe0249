/*
 * Calibration files: OpenCV's YAML, XML, JSON and .npz, Kalibr's camera chains, ROS's camera info,
 * also in a bag, and the one line "fx fy cx cy k1 k2 p1 p2 k3". OpenCV fixes no names, so the usual
 * ones are known.
 */
#ifndef FORMATS_CALIBRATION_H
#define FORMATS_CALIBRATION_H

#include "data/rectification.h"

typedef struct {
    const char *path;
    const char *extrinsics; /* a second file with more of its entries, or NULL */
    const char *camera;     /* a name or a number from 0; NULL if the file has only one */
    const char *other;      /* the camera to rectify it with; NULL pairs 0 with 1, 2 with 3... */
    LoomLensModel model;    /* 0 unless the user names it */
    LoomSensor size;        /* that of the events, which the file must not contradict */
    bool rectifies;
} CalibrationRequest;

/* A rectification that the file holds is used as it is. Otherwise one is computed. */
bool calibration_read(const CalibrationRequest *request, LoomLens *lens, IdealCamera *ideal,
                      LoomError *error);

#endif
