/* ECF, the compression of events in Prophesee's HDF5 files. */
#ifndef FORMATS_ECF_H
#define FORMATS_ECF_H

#include <evloom/node.h>

#include "formats/bytes.h"

enum {
    ECF_MAX_EVENTS = 65535,
    /* Groups and runs are stored whole, even past the last event. */
    ECF_ROOM = ECF_MAX_EVENTS + 32,
};

/* Replaces the events, whose columns have ECF_ROOM places, by those of one chunk. */
bool ecf_decode(Bytes chunk, LoomEvents *events, LoomError *error);

#endif
