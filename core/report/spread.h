/* Metrics that were measured several times, as curves with bands and as strips of dots. */
#ifndef REPORT_SPREAD_H
#define REPORT_SPREAD_H

#include "report/axis.h"

/* Of the finite values. Without any, all but the count are NAN. */
typedef struct {
    double mean, deviation; /* the population's */
    double least, median, most;
    size_t count;
} Spread;

/* Puts the finite values first, in order. */
Spread spread_of(double *values, size_t count);

/* With about three digits; a dash if it is not finite. */
void page_number(Page *page, double value);

/* The mean, and with several values their deviation. */
void page_spread(Page *page, Spread spread);

/* The name behind a sample of the line that page_bands() draws at this index. */
void page_key(Page *page, size_t index, const char *name);

typedef struct {
    double x;
    Spread y;
} BandPoint;

typedef struct {
    const char *name;
    const BandPoint *points; /* finite, in order of x, which is above 0 */
    size_t count;
    bool strong; /* stands out from the others */
} Band;

typedef struct {
    const char *title, *caption; /* of the axis up, and of that across */
    const Band *bands;
    size_t count;
    double level; /* a dashed line across the chart, unless it is NAN */
    const char *level_name;
} BandChart;

/* A figure of lines through the means, in bands of one deviation, over a logarithmic axis. */
void page_bands(Page *page, const BandChart *chart);

/* For a table's cells: an axis's ticks, and under them a dot for each value and the mean's bar. */
void page_strip_ticks(Page *page, const Axis *axis);
void page_strip(Page *page, const Axis *axis, double *values, size_t count);

/* Or a dot on a bar that reaches `margin` to either side, and a line at 0. */
void page_strip_interval(Page *page, const Axis *axis, double value, double margin);

#endif
