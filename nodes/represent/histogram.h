/* The stacked histogram: a window's events counted by pixel, time bin and polarity. */
#ifndef REPRESENT_HISTOGRAM_H
#define REPRESENT_HISTOGRAM_H

#include <evloom/node.h>

enum {
    HISTOGRAM_CAP = 10,
    HISTOGRAM_MAX_BINS = 50,
};

typedef enum {
    HALVING_SUM, /* each cell counts 2x2 pixels */
    HALVING_ODD, /* only pixels with odd x and odd y count */
    HALVING_NONE,
} Halving;

typedef struct {
    int width, height, bins; /* of the counts; every event, once halved, lies inside */
    Halving halving;
} HistogramShape;

/*
 * Fills counts[height][width][bins][2], each at most HISTOGRAM_CAP. The bins divide the time from
 * the first event to the last. Times must not step back.
 */
void histogram_count(HistogramShape shape, const LoomEvents *events, uint8_t *counts);

#endif
