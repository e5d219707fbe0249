/* One node's part of a checkpoint, on its way to the supervisor and back. */
#ifndef RUNTIME_TRAIN_SAVING_H
#define RUNTIME_TRAIN_SAVING_H

#include "runtime/train/parameters.h"

/* Before `start`: reads all that saved_state_find() may be asked for. */
bool saved_state_read(Parameters *parameters, LoomError *error);

/* As loom_saved() and loom_save(). */
const void *saved_state_find(const Parameters *parameters, const char *name, size_t *bytes);
bool saved_state_send(const Parameters *parameters, const char *name, const void *data,
                      size_t bytes, LoomError *error);

/* Sends them with their optimiser's state. */
bool parameters_send(const Parameters *parameters, LoomError *error);

#endif
