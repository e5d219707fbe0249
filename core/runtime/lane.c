#include "runtime/lane.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/cores.h"
#include "base/memory.h"

enum {
    SLOTS = 512 /* more than credits allow, but on edges that skip many stages */
};

typedef struct {
    _Alignas(MEMORY_ALIGNMENT) Envelope envelope;
    void *data;     /* between threads */
    uint64_t place; /* between processes */
    size_t bytes;
} Slot;

/*
 * One thread writes it and one reads it. A lane is two in a row: down, then up. Each publishes its
 * count after it has finished with the slot, and reads the other's before it touches one. Every
 * packet is posted once, after it is sent, so the nth wait that ends finds the nth packet.
 */
struct Ring {
    _Alignas(MEMORY_ALIGNMENT) sem_t packets; /* sent by either way, and not yet awaited */
    _Atomic uint64_t written;
    _Alignas(MEMORY_ALIGNMENT) _Atomic uint64_t read;
    Slot slots[SLOTS];
};

/* ---- A process's lanes ---- */

bool lanes_open(Lanes *lanes, int descriptor, LoomError *error)
{
    *lanes =
        (Lanes){.memory = shared_memory_new(descriptor, error), .lock = PTHREAD_MUTEX_INITIALIZER};
    return lanes->memory;
}

void lanes_stop(Lanes *lanes)
{
    lanes->stopping = true;
    pthread_mutex_lock(&lanes->lock);
    for (size_t i = 0; i < lanes->awaited.count; i++)
        sem_post(&lanes->awaited.items[i]->packets);
    pthread_mutex_unlock(&lanes->lock);
}

static void drop_unread(Ring *ring)
{
    for (uint64_t at = ring->read; at < ring->written; at++)
        loom_message_drop(&(LoomMessage){.data = ring->slots[at % SLOTS].data});
}

void lanes_close(Lanes *lanes)
{
    for (size_t i = 0; i < lanes->owned.count; i++) {
        Ring *pair = lanes->owned.items[i];
        drop_unread(&pair[0]);
        drop_unread(&pair[1]);
        free(pair);
    }
    free(lanes->owned.items);
    free(lanes->awaited.items);
    shared_memory_free(lanes->memory);
}

/* ---- Opening one ---- */

static bool attach(Lane *lane, Lane end, LoomError *error)
{
    pthread_mutex_lock(&end.lanes->lock);
    bool listed = LIST_ADD(&end.lanes->awaited, end.inward, error);
    pthread_mutex_unlock(&end.lanes->lock);
    if (listed)
        *lane = end;
    return listed;
}

static void ring_init(Ring *ring, bool local)
{
    sem_init(&ring->packets, !local, 0);
    ring->written = ring->read = 0;
}

/* The ticket is its number in the list, from 1. */
static Ring *new_local_pair(Lanes *lanes, uint64_t *ticket, LoomError *error)
{
    Ring *pair = memory_new(2 * sizeof *pair, error);
    pthread_mutex_lock(&lanes->lock);
    bool listed = pair && LIST_ADD(&lanes->owned, pair, error);
    *ticket = lanes->owned.count;
    pthread_mutex_unlock(&lanes->lock);
    if (!listed)
        free(pair);
    return listed ? pair : NULL;
}

bool lane_make(Lane *lane, Lanes *lanes, bool local, uint64_t *ticket, LoomError *error)
{
    if (!local && !(*ticket = shared_memory_reserve(lanes->memory, 2 * sizeof(Ring))))
        return true;
    Ring *pair = local ? new_local_pair(lanes, ticket, error)
                       : shared_memory_at(lanes->memory, *ticket, error);
    if (!pair)
        return false;
    ring_init(&pair[0], local);
    ring_init(&pair[1], local);
    return attach(lane, (Lane){lanes, &pair[1], &pair[0], local}, error);
}

bool lane_join(Lane *lane, Lanes *lanes, bool local, uint64_t ticket, LoomError *error)
{
    pthread_mutex_lock(&lanes->lock);
    Ring *pair =
        local ? lanes->owned.items[ticket - 1] : shared_memory_at(lanes->memory, ticket, error);
    pthread_mutex_unlock(&lanes->lock);
    return pair && attach(lane, (Lane){lanes, &pair[0], &pair[1], local}, error);
}

/* ---- Sending ---- */

void lane_ring_bell(Lane *lane)
{
    if (lane->outward)
        sem_post(&lane->outward->packets);
}

bool lane_send(Lane *lane, Wire *wire, Envelope envelope, const LoomMessage *message)
{
    Ring *ring = lane->outward;
    bool has_data = message && message->data;
    if (!ring || ring->written - ring->read == SLOTS ||
        (has_data && !lane->local && !message_place(message)))
        return false;
    uint64_t written = ring->written;
    Slot *slot = &ring->slots[written % SLOTS];
    envelope.sequence = wire->sent++;
    *slot = (Slot){.envelope = envelope};
    if (has_data) {
        slot->bytes = loom_message_keep(message).bytes;
        slot->data = lane->local ? message->data : NULL;
        slot->place = lane->local ? 0 : message_place(message);
    }
    atomic_store_explicit(&ring->written, written + 1, memory_order_release);
    lane_ring_bell(lane);
    return true;
}

/* ---- Receiving ---- */

bool lane_has_packet(const Lane *lane)
{
    int packets = 0;
    return sem_getvalue(&lane->inward->packets, &packets) == 0 && packets > 0;
}

static void sleep_until_packet(sem_t *packets, Wire *wire)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += WIRE_LONG_WAIT_SECONDS;
    if (sem_timedwait(packets, &deadline) == 0)
        return;
    if (wire->on_long_wait)
        wire->on_long_wait(wire->owner, wire);
    while (sem_wait(packets) != 0 && errno == EINTR)
        continue;
}

bool lane_await(Lane *lane, Wire *wire, LoomError *error)
{
    sem_t *packets = &lane->inward->packets;
    if (!lane->lanes->stopping && sem_trywait(packets) != 0) {
        Cores *paused = cores_pause();
        sleep_until_packet(packets, wire);
        cores_resume(paused);
    }
    return !lane->lanes->stopping || wire_fail_stopping(error);
}

bool lane_has_next(const Lane *lane, const Wire *wire)
{
    const Ring *ring = lane->inward;
    uint64_t read = ring->read;
    return read < ring->written && ring->slots[read % SLOTS].envelope.sequence == wire->received;
}

bool lane_take(Lane *lane, Wire *wire, Envelope *envelope, LoomMessage *message, LoomError *error)
{
    Ring *ring = lane->inward;
    uint64_t read = ring->read;
    const Slot *slot = &ring->slots[read % SLOTS];
    void *data = slot->data;
    if (slot->place && !(data = shared_memory_at(lane->lanes->memory, slot->place, error)))
        return false;
    *envelope = slot->envelope;
    *message = (LoomMessage){.data = data, .bytes = slot->bytes};
    wire->received++;
    atomic_store_explicit(&ring->read, read + 1, memory_order_release);
    return true;
}
