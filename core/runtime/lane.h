/*
 * A short cut beside an edge's connection, for two ends on one machine: a ring of packets each way,
 * in memory that both see. A message passes as a reference to its buffer. Whatever a ring cannot
 * take goes by the connection, and sequence numbers keep the two in one order.
 */
#ifndef RUNTIME_LANE_H
#define RUNTIME_LANE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/list.h"
#include "runtime/wire.h"

typedef struct Ring Ring;

/* What one process has to do with lanes. */
typedef struct {
    SharedMemory *memory;
    atomic_bool stopping;
    pthread_mutex_t lock;
    LIST(Ring *) awaited; /* by its threads */
    LIST(Ring *) owned;   /* the pairs between two of its threads */
} Lanes;

/* One end. Zeroed, there is no lane. */
typedef struct {
    Lanes *lanes;
    Ring *inward, *outward;
    bool local; /* the other end is in this process */
} Lane;

/* `descriptor` is the memfd that the machine's processes share. */
bool lanes_open(Lanes *lanes, int descriptor, LoomError *error);

/* Ends every wait on a lane in this process, now and later. */
void lanes_stop(Lanes *lanes);

/* Once nothing in this process holds a message. Harmless on a zeroed one. */
void lanes_close(Lanes *lanes);

/* Gives a ticket for the other end's lane_join(); 0, and no lane, if memory cannot be shared. */
bool lane_make(Lane *lane, Lanes *lanes, bool local, uint64_t *ticket, LoomError *error);
bool lane_join(Lane *lane, Lanes *lanes, bool local, uint64_t ticket, LoomError *error);

/*
 * Sends a packet in the wire's sequence, and never waits. `message` may be NULL, and the caller
 * keeps its reference. If this returns false, send it by the wire and then call lane_ring_bell().
 */
bool lane_send(Lane *lane, Wire *wire, Envelope envelope, const LoomMessage *message);
void lane_ring_bell(Lane *lane);

/* Whether lane_await() would return at once. */
bool lane_has_packet(const Lane *lane);

/* Waits as wire_receive() does, until a packet has been sent by either way. */
bool lane_await(Lane *lane, Wire *wire, LoomError *error);

/* After lane_await(): whether that packet is here. If not, receive it from the wire. */
bool lane_has_next(const Lane *lane, const Wire *wire);

/* Takes the packet, and a reference to its message's data if there is any. */
bool lane_take(Lane *lane, Wire *wire, Envelope *envelope, LoomMessage *message, LoomError *error);

#endif
