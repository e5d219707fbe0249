/* The files that training writes: its checkpoint, and the weights. */
#ifndef RUNTIME_TRAIN_CHECKPOINT_H
#define RUNTIME_TRAIN_CHECKPOINT_H

#include "base/list.h"
#include "formats/safetensors.h"
#include "runtime/observe/history.h"
#include "runtime/observe/round_reports.h"

/* The texts that go with the tensors. Zeroed, there are none. */
typedef struct {
    LIST(Metadata) list;
    Arena arena;
} Records;

/* Copies both texts. Records stay in order of key, whatever the order in which they come. */
bool records_set(Records *records, const char *key, const char *value, LoomError *error);

void records_free(Records *records);

/* Both take the tensors of a ROUND_SAVE. A checkpoint also serves as weights. */
bool checkpoint_write(const char *path, const RoundReports *reports, const Records *records,
                      const History *history, LoomError *error);
bool weights_write(const char *path, const RoundReports *reports, const Records *records,
                   LoomError *error);

bool checkpoint_read_history(const Safetensors *checkpoint, History *history, LoomError *error);

#endif
