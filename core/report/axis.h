/* A chart's axes, and the frame that they make. */
#ifndef REPORT_AXIS_H
#define REPORT_AXIS_H

#include "report/page.h"

enum {
    AXIS_MAX_TICKS = 16
};

typedef struct {
    double low, high;
    bool logarithmic;
    double ticks[AXIS_MAX_TICKS];
    int tick_count;
} Axis;

/* Round ticks, at least `least_tick` apart. If `rounded`, the axis begins and ends at one. */
Axis axis_linear(double low, double high, double least_tick, bool rounded);

/* For values above 0, with a small margin. */
Axis axis_logarithmic(double low, double high);

/* From 0 at the low end to 1 at the high one, and never outside. */
double axis_fraction(const Axis *axis, double value);

typedef struct {
    int width, height;
    Axis across, up;
} Frame;

double frame_x(const Frame *frame, double value);
double frame_y(const Frame *frame, double value);

/* Opens an <svg>, and draws the grid, the ticks and the caption of the axis across. */
void frame_open(Page *page, const Frame *frame, const char *caption);

#endif
