/* The units in which iniVation's formats hold IMU samples, each in SI units. */
#ifndef FORMATS_IMU_UNITS_H
#define FORMATS_IMU_UNITS_H

#include <math.h>

#define IMU_GRAVITY 9.80665
#define IMU_DEGREE (M_PI / 180)
#define IMU_MICROTESLA 1e-6

#endif
