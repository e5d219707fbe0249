#include "data/message.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum {
    EVENT_BYTES = sizeof(int64_t) + 2 * sizeof(uint16_t) + sizeof(uint8_t),
    /* Room for events comes in multiples of this, so that every column is aligned. */
    EVENT_GROUP = 32,
};

typedef struct Buffer {
    atomic_int references;
    BufferPool *pool;
    struct Buffer *next_idle;
    size_t capacity;
    _Alignas(MEMORY_ALIGNMENT) char data[];
} Buffer;

struct BufferPool {
    pthread_mutex_t lock;
    Buffer *idle;
    size_t holders; /* buffers in use, and the owner until it closes the pool */
};

const char *kind_name(LoomKind kind)
{
    static const char *const names[] = {"events", "counts", "spikes", "tensor", "boxes", "frame"};
    return names[__builtin_ctz(kind)];
}

size_t message_bytes(const LoomStream *stream, int64_t count)
{
    size_t cells = (size_t)count * (size_t)stream->height * (size_t)stream->width;
    switch (stream->kind) {
    case LOOM_EVENTS:
        return ROUND_UP((size_t)count, EVENT_GROUP) * EVENT_BYTES;
    case LOOM_COUNTS:
        return cells * (size_t)stream->bins * (size_t)stream->channels;
    case LOOM_SPIKES:
        return cells * (size_t)stream->bins * (size_t)spike_words(stream->channels) * 2;
    case LOOM_TENSOR:
        return cells * (size_t)stream->channels * sizeof(float);
    case LOOM_BOXES:
        return (size_t)count * sizeof(LoomBox);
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
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void buffer_pool_close(BufferPool *pool)
{
    if (pool)
        pool_release(pool, NULL);
}

bool message_allocate(BufferPool *pool, size_t bytes, LoomMessage *message, LoomError *error)
{
    pthread_mutex_lock(&pool->lock);
    Buffer *buffer = pool->idle;
    if (buffer)
        pool->idle = buffer->next_idle;
    pool->holders++;
    pthread_mutex_unlock(&pool->lock);

    if (!buffer || buffer->capacity < bytes) {
        /* Sizes that vary get headroom, so that a slowly rising rate seldom allocates. */
        size_t capacity = buffer ? bytes + bytes / 4 : bytes;
        free(buffer);
        buffer = memory_new(sizeof *buffer + capacity, error);
        if (!buffer) {
            pool_release(pool, NULL);
            return false;
        }
        buffer->pool = pool;
        buffer->capacity = capacity;
    }
    atomic_store(&buffer->references, 1);
    message->data = buffer->data;
    message->bytes = bytes;
    return true;
}

static Buffer *buffer_of(const LoomMessage *message)
{
    return (Buffer *)((char *)message->data - offsetof(Buffer, data));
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
    if (message->data && atomic_fetch_sub(&buffer_of(message)->references, 1) == 1)
        pool_release(buffer_of(message)->pool, buffer_of(message));
    *message = (LoomMessage){0};
}
