/* One node's part of a checkpoint, on its way to the supervisor and back. */
#ifndef RUNTIME_SAVING_H
#define RUNTIME_SAVING_H

#include "base/memory.h"
#include "formats/safetensors.h"

/* What one call of loom_save() left in the checkpoint. */
typedef struct Restored {
    const StoredTensor *tensor;
    struct Restored *next;
    _Alignas(MEMORY_ALIGNMENT) char data[];
} Restored;

/* Before `start`: reads all that loom_saved() may be asked for. */
bool actor_restore(LoomNode *node, LoomError *error);

/* Sends its parameters, their optimiser's state, and what its `save` gives. */
bool actor_save(LoomNode *node, LoomError *error);

#endif
