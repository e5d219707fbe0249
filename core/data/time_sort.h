/* Sorting events by time. */
#ifndef DATA_TIME_SORT_H
#define DATA_TIME_SORT_H

#include "base/memory.h"

/*
 * Copies events to `to` in order of time; equal times keep their order. All times lie from `low` to
 * `high`. The two share no memory.
 */
bool events_sort(const LoomEvents *from, int64_t low, int64_t high, const LoomEvents *to,
                 Workspace *workspace, LoomError *error);

/* Merges two runs that are each in order. Of equal times, those of the first run come first. */
void events_merge(const LoomEvents runs[2], LoomEvents to);

#endif
