/* The event rate over a recording of unknown length, and its chart. */
#ifndef REPORT_EVENT_RATE_H
#define REPORT_EVENT_RATE_H

#include <stdio.h>

#include "picture/picture.h"

enum {
    RATE_BINS = 512
};

/* Zeroed, it is empty. Its bins double in length whenever they run out. */
typedef struct {
    int64_t origin, latest; /* the first event's time, and the latest time less that */
    int shift;              /* a bin lasts 2^shift microseconds */
    int64_t first, end;     /* the bins in use, counted from the origin */
    int64_t counts[RATE_BINS][2];
} EventRate;

/* `t_min` and `t_max` bound the events' times. */
void event_rate_add(EventRate *rate, const LoomEvents *events, int64_t t_min, int64_t t_max);

/* End with picture_free(). */
bool event_rate_draw(const EventRate *rate, Picture *picture, LoomError *error);

/* Ten lines of UTF-8, for a terminal. */
void event_rate_print(const EventRate *rate, FILE *file);

#endif
