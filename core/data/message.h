/* The sizes of messages, and the pools that their data comes from. */
#ifndef DATA_MESSAGE_H
#define DATA_MESSAGE_H

#include <evloom/node.h>

#include "base/shared_memory.h"

/* Every time lies within plus or minus this, so that sums and differences cannot overflow. */
#define EVENT_MAX_TIME (INT64_C(1) << 60)

enum {
    EVENT_BYTES = sizeof(int64_t) + 2 * sizeof(uint16_t) + sizeof(uint8_t)
};

/* "events", "spikes" and so on, for a single kind. */
const char *kind_name(LoomKind kind);

/* The 16-bit words that hold one bin's spikes at one pixel. */
static inline int spike_words(int channels)
{
    return (channels + 15) / 16;
}

/* What is sent in place of a window that is dropped. */
static inline LoomMessage dropped_window(LoomHeader header)
{
    header.count = 0;
    header.flags = (header.flags & ~(uint32_t)LOOM_SILENT) | LOOM_BLANK | LOOM_DROPPED;
    return (LoomMessage){.header = header};
}

static inline bool is_dropped(const LoomHeader *header)
{
    return header->flags & LOOM_DROPPED;
}

/* The bytes of a message of `count` events, boxes or samples. */
size_t message_bytes(const LoomStream *stream, int64_t count);
size_t events_bytes(size_t count);

/* The same columns, from `first` on. */
static inline LoomEvents events_part(LoomEvents events, size_t first, size_t count)
{
    return (LoomEvents){count, events.t + first, events.x + first, events.y + first,
                        events.p + first};
}

/* Copies `count` events from `first` on to the places from `at` on. */
void events_copy(LoomEvents to, size_t at, const LoomEvents *from, size_t first, size_t count);

/* Nodes index and add without looking, so events from outside the graph must pass this. */
bool events_check(const LoomEvents *events, LoomSensor grid, LoomError *error);

/* Keeps, in place, the events of a rectangle, whose corner becomes (0, 0). */
void events_crop(LoomEvents *events, int left, int top, LoomSensor size);

/* Hands out shared buffers, and takes them back from whichever thread drops them last. */
typedef struct BufferPool BufferPool;

BufferPool *buffer_pool_new(LoomError *error);

/*
 * From now on its buffers come from memory that other processes see, and may keep and drop, for as
 * long as there is any. One thread alone may then allocate, and the memory must outlast them all.
 */
void buffer_pool_share(BufferPool *pool, SharedMemory *memory);

/* Where a message's data lies in shared memory, or 0 if it does not. */
uint64_t message_place(const LoomMessage *message);

/* The pool itself goes once its last buffer has been dropped. NULL is harmless. */
void buffer_pool_close(BufferPool *pool);

/* Whether anyone else has a reference to its data. If not, the holder may write to it again. */
bool message_is_shared(const LoomMessage *message);

/* Gives `message` one reference to `bytes` of data, not cleared. Its header stays as it is. */
bool message_allocate(BufferPool *pool, size_t bytes, LoomMessage *message, LoomError *error);

#endif
