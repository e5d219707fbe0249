/* One call of a chain, and the nodes at its two ends, which take from the call and add to it. */
#ifndef NATIVE_CHAIN_H
#define NATIVE_CHAIN_H

#include "packet.h"

#include "base/list.h"
#include "data/message.h"

typedef struct {
    /* What goes in: a sample, a recording's path, or the number of a data set's item. */
    LoomMessage events, boxes;
    LoomSensor grid;
    bool whole;
    int64_t sample, span_us;
    const char *path;
    const struct Direct *direct; /* while a path is read */

    /* What comes out. The events of a path are gathered in one message, as are a sample's
     * dense windows, in memory from `stacks`. */
    BufferPool *stacks;
    LoomStream *output;
    LIST(LoomMessage) results;
    LoomMessage boxes_out;
    bool has_boxes;

    double signals_due;
    PyObject *exception[3];
} Call;

/* The call that this thread is making. */
extern _Thread_local Call *current_call;

extern const LoomCatalog chain_ends;

/* With the lock: puts a pending exception aside, to end the call with. */
void call_keep_exception(Call *call);

/* Without the lock: lets Python handle its signals now and then. False after an exception. */
bool call_may_go_on(LoomError *error);

/* With the lock: frees the call. Gives its results and then its boxes, or raises. */
PyObject *call_conclude(Call *call, const LoomError *failure);

#endif
