#include "data/event_room.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/message.h"
#include "data/windower.h"

bool check_window_size(size_t count, LoomError *error)
{
    return count <= LOOM_MAX_WINDOW_EVENTS ||
           loom_fail(error, "a window is past the limit of %d events", LOOM_MAX_WINDOW_EVENTS);
}

bool room_resize(LoomMessage *room, size_t kept, size_t count, LoomError *error)
{
    if (!room->data || room->bytes < events_bytes(count)) {
        /* What is filled bit by bit doubles, so that little is copied in all. */
        LoomMessage larger = {.bytes = events_bytes(count + kept)};
        if (!(larger.data = memory_new(larger.bytes, error)))
            return false;
        LoomEvents held = loom_events(room);
        events_copy(loom_events(&larger), 0, &held, 0, kept);
        free(room->data);
        *room = larger;
    }
    room->header.count = (int64_t)count;
    return true;
}

void span_of(const LoomEvents *events, int64_t *t_start, int64_t *t_end)
{
    int64_t first = events->count ? events->t[0] : 0, last = first;
    for (size_t i = 0; i < events->count; i++) {
        first = MIN(first, events->t[i]);
        last = MAX(last, events->t[i]);
    }
    *t_start = first;
    *t_end = last + 1;
}
