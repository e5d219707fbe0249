#include "data/message.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/numbers.h"

enum {
    /* Room for events comes in multiples of this, so that every column is aligned. */
    EVENT_GROUP = 32,
    SIZE_CLASSES = 64,
};

typedef struct Buffer {
    atomic_int references;
    BufferPool *pool; /* NULL in shared memory */
    struct Buffer *next_idle;
    size_t capacity;
    uint64_t place; /* of `data` in shared memory, or 0 */
    _Alignas(MEMORY_ALIGNMENT) char data[];
} Buffer;

/* Shared buffers of one size. No other process hands one back, so their counts are looked at. */
typedef struct {
    LIST(Buffer *) buffers;
    size_t latest;
} SizeClass;

struct BufferPool {
    pthread_mutex_t lock;
    Buffer *idle;
    size_t holders; /* buffers in use, and the owner until it closes the pool */
    SharedMemory *memory;
    SizeClass classes[SIZE_CLASSES]; /* by the logarithm of their capacity */
};

const char *kind_name(LoomKind kind)
{
    static const char *const names[] = {"events", "counts", "spikes", "tensor",
                                        "boxes",  "frame",  "imu",    "triggers"};
    return names[__builtin_ctz(kind)];
}

size_t events_bytes(size_t count)
{
    return ROUND_UP(count, EVENT_GROUP) * EVENT_BYTES;
}

size_t message_bytes(const LoomStream *stream, int64_t count)
{
    size_t cells = (size_t)count * (size_t)stream->height * (size_t)stream->width;
    switch (stream->kind) {
    case LOOM_EVENTS:
        return events_bytes((size_t)count);
    case LOOM_COUNTS:
        return cells * (size_t)stream->bins * (size_t)stream->channels;
    case LOOM_SPIKES:
        return cells * (size_t)stream->bins * (size_t)spike_words(stream->channels) * 2;
    case LOOM_TENSOR:
        return cells * (size_t)stream->channels * sizeof(float);
    case LOOM_BOXES:
        return (size_t)count * sizeof(LoomBox);
    case LOOM_IMU:
        return (size_t)count * sizeof(LoomImu);
    case LOOM_TRIGGERS:
        return (size_t)count * sizeof(LoomTrigger);
    case LOOM_FRAME:
        return cells * (size_t)stream->channels;
    }
    return 0;
}

LoomEvents loom_events(const LoomMessage *message)
{
    if (!message->data)
        return (LoomEvents){0};
    size_t room = message->bytes / EVENT_BYTES;
    LoomEvents events = {.count = (size_t)message->header.count, .t = message->data};
    events.x = (uint16_t *)(events.t + room);
    events.y = events.x + room;
    events.p = (uint8_t *)(events.y + room);
    return events;
}

/* Loops of a constant `count` become vector code. */
static inline bool any_stray(LoomEvents events, size_t count, uint16_t width, uint16_t height)
{
    uint16_t off = 0;
    uint64_t times = 0;
    for (size_t i = 0; i < count; i++)
        off |= (events.x[i] >= width) | (events.y[i] >= height) | (events.p[i] > 1);
    for (size_t i = 0; i < count; i++)
        times |= (uint64_t)events.t[i] + EVENT_MAX_TIME;
    return off || times >= 2 * EVENT_MAX_TIME;
}

bool events_check(const LoomEvents *events, LoomSensor grid, LoomError *error)
{
    enum {
        GROUP = 256
    };
    uint16_t width = (uint16_t)grid.width, height = (uint16_t)grid.height;
    size_t i = 0;
    while (i + GROUP <= events->count &&
           !any_stray(events_part(*events, i, GROUP), GROUP, width, height))
        i += GROUP;
    for (; i < events->count; i++)
        if (any_stray(events_part(*events, i, 1), 1, width, height))
            return loom_fail(error,
                             "event %zu has t=%" PRId64 " x=%d y=%d p=%d; expected a pixel inside "
                             "%dx%d, a p of 0 or 1, and a time within 2^60 of 0",
                             i, events->t[i], events->x[i], events->y[i], events->p[i], width,
                             height);
    return true;
}

void events_crop(LoomEvents *events, int left, int top, LoomSensor size)
{
    size_t kept = 0;
    for (size_t i = 0; i < events->count; i++) {
        int x = events->x[i] - left, y = events->y[i] - top;
        events->t[kept] = events->t[i];
        events->p[kept] = events->p[i];
        events->x[kept] = (uint16_t)x;
        events->y[kept] = (uint16_t)y;
        kept += x >= 0 && x < size.width && y >= 0 && y < size.height;
    }
    events->count = kept;
}

void events_copy(LoomEvents to, size_t at, const LoomEvents *from, size_t first, size_t count)
{
    if (count == 0)
        return;
    memcpy(to.t + at, from->t + first, count * sizeof *to.t);
    memcpy(to.x + at, from->x + first, count * sizeof *to.x);
    memcpy(to.y + at, from->y + first, count * sizeof *to.y);
    memcpy(to.p + at, from->p + first, count * sizeof *to.p);
}

BufferPool *buffer_pool_new(LoomError *error)
{
    BufferPool *pool = memory_new(sizeof *pool, error);
    if (pool)
        *pool = (BufferPool){.lock = PTHREAD_MUTEX_INITIALIZER, .holders = 1};
    return pool;
}

/* One holder lets go, and leaves its buffer if it had one. */
static void pool_release(BufferPool *pool, Buffer *buffer)
{
    pthread_mutex_lock(&pool->lock);
    if (buffer) {
        buffer->next_idle = pool->idle;
        pool->idle = buffer;
    }
    bool last = --pool->holders == 0;
    pthread_mutex_unlock(&pool->lock);
    if (!last)
        return;
    while (pool->idle) {
        Buffer *idle = pool->idle;
        pool->idle = idle->next_idle;
        free(idle);
    }
    for (int i = 0; i < SIZE_CLASSES; i++)
        free(pool->classes[i].buffers.items);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void buffer_pool_close(BufferPool *pool)
{
    if (pool)
        pool_release(pool, NULL);
}

void buffer_pool_share(BufferPool *pool, SharedMemory *memory)
{
    pool->memory = memory;
}

/* Buffers mostly come back in the order in which they left, so the search begins at the oldest. */
static Buffer *take_shared(BufferPool *pool, size_t bytes)
{
    int logarithm = 64 - __builtin_clzll(MAX(bytes, MEMORY_ALIGNMENT) - 1);
    SizeClass *class = &pool->classes[logarithm];
    for (size_t tried = 0; tried < class->buffers.count; tried++) {
        class->latest = (class->latest + 1) % class->buffers.count;
        if (atomic_load(&class->buffers.items[class->latest]->references) == 0)
            return class->buffers.items[class->latest];
    }
    LoomError ignored; /* the caller turns to memory of its own */
    size_t total = sizeof(Buffer) + ((size_t)1 << logarithm) + MEMORY_ALIGNMENT;
    uint64_t place = shared_memory_reserve(pool->memory, total);
    Buffer *buffer = place ? shared_memory_at(pool->memory, place, &ignored) : NULL;
    if (!buffer || !LIST_ADD(&class->buffers, buffer, &ignored))
        return NULL;
    buffer->place = place + offsetof(Buffer, data);
    return buffer;
}

static Buffer *take_private(BufferPool *pool, size_t bytes, LoomError *error)
{
    pthread_mutex_lock(&pool->lock);
    Buffer *buffer = pool->idle;
    if (buffer)
        pool->idle = buffer->next_idle;
    pool->holders++;
    pthread_mutex_unlock(&pool->lock);
    if (buffer && buffer->capacity >= bytes)
        return buffer;

    /* Sizes that vary get headroom, so that a slowly rising rate seldom allocates. */
    size_t capacity = buffer ? bytes + bytes / 4 : bytes;
    free(buffer);
    buffer = memory_new(sizeof *buffer + capacity, error);
    if (buffer)
        *buffer = (Buffer){.pool = pool, .capacity = capacity};
    else
        pool_release(pool, NULL);
    return buffer;
}

bool message_allocate(BufferPool *pool, size_t bytes, LoomMessage *message, LoomError *error)
{
    Buffer *buffer = pool->memory ? take_shared(pool, bytes) : NULL;
    if (!buffer && !(buffer = take_private(pool, bytes, error)))
        return false;
    atomic_store_explicit(&buffer->references, 1, memory_order_relaxed);
    message->data = buffer->data;
    message->bytes = bytes;
    return true;
}

static Buffer *buffer_of(const LoomMessage *message)
{
    return (Buffer *)((char *)message->data - offsetof(Buffer, data));
}

uint64_t message_place(const LoomMessage *message)
{
    return buffer_of(message)->place;
}

bool message_is_shared(const LoomMessage *message)
{
    return atomic_load(&buffer_of(message)->references) > 1;
}

LoomMessage loom_message_keep(const LoomMessage *message)
{
    if (message->data)
        atomic_fetch_add(&buffer_of(message)->references, 1);
    return *message;
}

void loom_message_drop(LoomMessage *message)
{
    Buffer *buffer = message->data ? buffer_of(message) : NULL;
    if (buffer && atomic_fetch_sub(&buffer->references, 1) == 1 && buffer->pool)
        pool_release(buffer->pool, buffer);
    *message = (LoomMessage){0};
}
