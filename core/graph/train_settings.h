/* A graph's `train` object. It is read like the options of a node named "train". */
#ifndef GRAPH_TRAIN_SETTINGS_H
#define GRAPH_TRAIN_SETTINGS_H

#include <evloom/node.h>

#include "nn/optimiser.h"
#include "nn/rate_schedule.h"

enum {
    RECORD_BEST,
    RECORD_WORST,
};

typedef struct {
    int64_t steps, accumulate;
    const char *output, *log;
    OptimiserSettings optimiser;
    Schedule schedule;
    const char *watch;
    int record;
    double clip_norm;
    const char *frozen;
    int64_t validate_every;
    const char *best;
    int64_t checkpoint_every;
    bool resume, overwrite;
    const char *change;
} TrainSettings;

/* Has a name, a sentence, options and a size, and is in no catalog. */
extern const LoomNodeType train_type;

#endif
