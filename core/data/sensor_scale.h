/* The scale at which a sensor's events suit a detector that was trained on a middling one. */
#ifndef DATA_SENSOR_SCALE_H
#define DATA_SENSOR_SCALE_H

#include <evloom/node.h>

#include <math.h>

enum {
    SENSOR_MOST_DIVISOR = 64
};

/* A side is multiplied by one and divided by the other. One of them is 1. */
typedef struct {
    int factor, divisor;
} SensorScale;

/* The whole divisor that comes nearest to a DAVIS346's size times `zoom`; a much smaller sensor is
 * doubled. */
static inline SensorScale sensor_scale(LoomSensor sensor, double zoom)
{
    double ratio = sqrt((double)sensor.width * sensor.height / (346 * 260)) / zoom;
    return ratio < 0.6 ? (SensorScale){2, 1}
                       : (SensorScale){1, (int)fmin(round(ratio), SENSOR_MOST_DIVISOR)};
}

#endif
