/* What the supervisor makes of each round: metrics, and in training updates and files. */
#ifndef RUNTIME_TRAIN_TRAINER_H
#define RUNTIME_TRAIN_TRAINER_H

#include <evloom/run.h>

#include "runtime/train/checkpoint.h"
#include "runtime/train/training.h"

typedef struct {
    const Training *training;
    const LoomRunSettings *settings;
    History history;
    Records records;
    int64_t step; /* finished */
    double loss;  /* smoothed */
    double rate;
    double plateau_share; /* of the schedule's rate */
    bool has_saved;
} Trainer;

/* Refuses to replace an earlier run's files unasked. End with trainer_close() even on failure. */
bool trainer_open(Trainer *trainer, const Training *training, const LoomRunSettings *settings,
                  LoomError *error);

/* Takes "NODE.OPTION=VALUE" for the weights. A resumed run must agree with its checkpoint. */
bool trainer_record(Trainer *trainer, char *text, LoomError *error);

/* Once every node has started: removes the checkpoint of a run that this one overwrites. */
bool trainer_begin(const Trainer *trainer, LoomError *error);

/* After a ROUND_STEP, `update` is for the nodes that learn. */
bool trainer_close_round(Trainer *trainer, const RoundReports *reports, Update *update,
                         LoomError *error);

void trainer_close(Trainer *trainer);

#endif
