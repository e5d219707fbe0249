/* Memory that a program outside the graph shares with a node, to spare messages the socket. */
#ifndef RUNTIME_SLOTS_H
#define RUNTIME_SLOTS_H

#include <evloom/node.h>

/* One for each credit, so that a slot is free again when its turn comes round. */
enum {
    SLOT_COUNT = 4
};

/* Zeroed, it has room for nothing. */
typedef struct {
    char *memory;
    size_t slot_bytes;
} Slots;

/* Maps a memfd, which must be sealed against shrinking. The descriptor stays open. */
bool slots_open(Slots *slots, int descriptor, LoomError *error);

/* Where the data of the packet with this sequence number lies, or NULL if it would not fit. */
char *slots_find(const Slots *slots, uint64_t sequence, size_t bytes);

void slots_close(Slots *slots);

#endif
