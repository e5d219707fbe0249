#include "runtime/train/stored.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "graph/recall.h"

/* Weights from other programs have no version. */
static bool open_versioned(Safetensors **file, int copy, const char *path, LoomError *error)
{
    *file = copy < 0 ? safetensors_open(path, error) : safetensors_adopt(copy, path, error);
    if (!*file)
        return false;
    const char *format = safetensors_metadata(*file, STORED_FORMAT_KEY);
    return !format || strcmp(format, STORED_FORMAT) == 0 ||
           loom_fail(error, "%s has format version %.20s, and this evloom reads version %s", path,
                     format, STORED_FORMAT);
}

static bool open_checkpoint(Stored *stored, int copy, int64_t steps, LoomError *error)
{
    const char *path = stored->checkpoint_path;
    if (!open_versioned(&stored->checkpoint, copy, path, error))
        return false;
    const char *step = safetensors_metadata(stored->checkpoint, STORED_STEP_KEY);
    stored->first_step = step ? strtoll(step, NULL, 10) : 0;
    if (stored->first_step < 1 || !safetensors_find(stored->checkpoint, STORED_HISTORY))
        return loom_fail(error, "%s is not a checkpoint", path);
    return stored->first_step <= steps ||
           loom_fail(error, "%s is at step %" PRId64 ", beyond the %" PRId64 " asked for", path,
                     stored->first_step, steps);
}

bool stored_open(Stored *stored, const char *weights, const TrainSettings *train, const int *copies,
                 LoomError *error)
{
    if (weights &&
        !open_versioned(&stored->weights, copies ? copies[STORED_WEIGHTS] : -1, weights, error))
        return loom_fail_in(error, "weights");
    const char *model = weights ? safetensors_metadata(stored->weights, RECALL_MODEL_KEY) : NULL;
    if (model && (!(stored->model = source_parse(weights, model, strlen(model), error)) ||
                  !cJSON_IsObject(stored->model)))
        return loom_fail(error, "weights: %s: its " RECALL_MODEL_KEY " is damaged", weights);
    if (!train->steps)
        return true;
    if (snprintf(stored->checkpoint_path, PATH_MAX, "%s.checkpoint", train->output) >= PATH_MAX)
        return loom_fail(error, "train: the path of the output is too long");
    int copy = copies ? copies[STORED_CHECKPOINT] : -1;
    bool resumes = copies ? copy >= 0 : train->resume && access(stored->checkpoint_path, F_OK) == 0;
    return !resumes || open_checkpoint(stored, copy, train->steps, error) ||
           loom_fail_in(error, "train");
}

void stored_close(Stored *stored)
{
    cJSON_Delete(stored->model);
    safetensors_close(stored->weights);
    safetensors_close(stored->checkpoint);
}
