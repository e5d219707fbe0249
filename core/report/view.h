/* What a detector saw of one window, with its labels and detections over it. */
#ifndef REPORT_VIEW_H
#define REPORT_VIEW_H

#include "data/labels.h"
#include "report/page.h"

typedef struct {
    BoxSpan boxes; /* in the sensor's pixels */
    const char *classes;
} NamedBoxes;

/* A figure of the first sample in a message of counts, frames or signed events in a tensor. */
bool page_view(Page *page, const LoomStream *stream, const LoomMessage *message, NamedBoxes labels,
               NamedBoxes detections, LoomError *error);

#endif
