/* Events that a source holds in memory of its own, on their way into a message. */
#ifndef DATA_EVENT_ROOM_H
#define DATA_EVENT_ROOM_H

#include <evloom/node.h>

/* Fails for more events than one window may have. */
bool check_window_size(size_t count, LoomError *error);

/*
 * Makes loom_events(room) have `count` places, of which the first `kept` stay as they were. The
 * room begins zeroed; give its data to free().
 */
bool room_resize(LoomMessage *room, size_t kept, size_t count, LoomError *error);

/* The half-open span of times that holds these events, in any order; from 0 to 1 without any. */
void span_of(const LoomEvents *events, int64_t *t_start, int64_t *t_end);

#endif
