/* A subsampler's `latency`: feeds a governor from the running graph, and counts what is lost. */
#ifndef SUBSAMPLE_BUDGET_H
#define SUBSAMPLE_BUDGET_H

#include "subsample/governor.h"

typedef struct {
    Governor governor; /* whose budget is 0 unless the stream is live and has one */
    double allowed;    /* events of the window in hand, or GOVERNOR_DROPS */
    int64_t windows, windows_thinned, events_thinned, windows_dropped, events_dropped;
} Budget;

/* `latency_us` is 0 if none was given. */
bool budget_start(Budget *budget, LoomNode *node, const LoomStream *input, int64_t latency_us,
                  LoomError *error);

/* Sets `allowed` for a window, of which the subsampler would by itself keep about this fraction. */
bool budget_judge(Budget *budget, LoomNode *node, const LoomHeader *window, double fraction,
                  LoomError *error);

/* Waits a little for the last windows, and reports. */
bool budget_finish(Budget *budget, LoomNode *node, LoomError *error);

#endif
