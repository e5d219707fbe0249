/* The files that a run starts from, and the names that evloom gives to what is in them. */
#ifndef RUNTIME_TRAIN_STORED_H
#define RUNTIME_TRAIN_STORED_H

#include <cJSON.h>
#include <limits.h>

#include "formats/safetensors.h"
#include "graph/train_settings.h"

#define STORED_FORMAT_KEY "evloom.format"
#define STORED_FORMAT "1"
#define STORED_STEP_KEY "train.step"
/* After NODE.OPTION, for the fingerprint of the file that it names. */
#define STORED_CONTENTS "_contents"

/* A checkpoint has these before NODE.NAME. No node's name has a slash. */
#define STORED_MEAN "mean/"
#define STORED_SQUARE "square/"
#define STORED_STATE "state/"
#define STORED_HISTORY "run/history"

typedef enum {
    STORED_WEIGHTS,
    STORED_CHECKPOINT,
    STORED_FILES,
} StoredFile;

typedef struct {
    Safetensors *weights;    /* NULL unless the graph has some */
    Safetensors *checkpoint; /* NULL unless the run resumes */
    cJSON *model;            /* the weights' RECALL_MODEL_KEY, or NULL */
    int64_t first_step;
    char checkpoint_path[PATH_MAX];
} Stored;

/*
 * `weights` may be NULL. `copies`, unless NULL, takes the place of this host's files, with a
 * descriptor or -1 for each StoredFile. Whether or not it fails, end with stored_close().
 */
bool stored_open(Stored *stored, const char *weights, const TrainSettings *train, const int *copies,
                 LoomError *error);

void stored_close(Stored *stored);

#endif
