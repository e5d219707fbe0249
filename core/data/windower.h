/*
 * Cuts a stream of events into windows, by time or by count. Every representation does so through
 * this file. The windows do not depend on how the input was cut into messages.
 *
 * Windows by time are half-open and counted from the recording's first event: the first message's
 * t_start, so that a filter upstream does not move them. The last, partial one is kept. A stream
 * that is already cut (its window_us is not 0) keeps its windows.
 *
 * Time is made to run forward. A step back of up to WINDOWER_STEP_US counts as no time passed, and
 * so does a stray time that the next few events do not follow. A longer step back, or a jump of
 * over WINDOWER_MAX_JUMP_US or WINDOWER_MAX_JUMP_WINDOWS, is a change of clock: the open window
 * ends, and counting starts afresh. So it does at an input with LOOM_RESET or another sample.
 *
 * On a live stream, a message without events also closes the windows that end by its t_start. An
 * event that then comes for one of them is late, and is counted: within WINDOWER_STEP_US it joins
 * the open window, and else it is left out. Only one that is over WINDOWER_LATE_US late, and also
 * earlier than the events before the silence, is a change of clock.
 */
#ifndef DATA_WINDOWER_H
#define DATA_WINDOWER_H

#include <evloom/windows.h>

enum {
    WINDOWER_STEP_US = 20000,
    WINDOWER_LATE_US = 1000000,
    WINDOWER_WITNESSES = 8, /* events that vote on whether a leap in time was real */
    WINDOWER_MAX_JUMP_WINDOWS = 1 << 24,
    WINDOWS_BY_COUNT = -1, /* the window_us of a stream whose windows have no one duration */
};

#define WINDOWER_MAX_JUMP_US (INT64_C(24) * 3600 * 1000000)

/* Takes some of a window's events ahead of the rest. The header's count and index are not set. */
typedef bool PartTaker(void *state, LoomNode *node, const LoomHeader *window,
                       const LoomEvents *events, LoomError *error);

typedef struct Windower Windower;

/*
 * For a node with the traits LOOM_CUTS_WINDOWS | LOOM_SEES_BLANKS. `node` is told of clock changes
 * and stray times; it may be NULL.
 */
Windower *windower_new(LoomWindowRule rule, const LoomStream *input, LoomWindowTaker *take,
                       void *state, LoomNode *node, LoomError *error);

/*
 * For a node that needs each event only once. A busy window by time then comes in parts, in order,
 * and is never gathered: its LoomWindowTaker gets the last of its events, at least one.
 */
void windower_allow_parts(Windower *self, PartTaker *take_part);

/* Windows that come already cut are passed on unread, even if their times step back. */
void windower_allow_disorder(Windower *windower);

/* The window_us of the streams that are made from its windows. */
int64_t windower_window_us(const Windower *self);

/* The times at which a message without events can close a window. Zeroed, there are none. */
typedef struct {
    int64_t window_us;
    int64_t phase_us; /* window_phase() of their ends; -1 until the first event */
} WindowDeadline;

static inline int64_t window_phase(int64_t t, int64_t window_us)
{
    int64_t rest = t % window_us;
    return rest < 0 ? rest + window_us : rest;
}

WindowDeadline windower_deadline(const Windower *self);

/* Hands over the windows that this input completes. */
bool windower_push(Windower *self, const LoomMessage *input, LoomError *error);

/* Hands over the last window. */
bool windower_finish(Windower *self, LoomError *error);

/* Whether most of the times after t[0], which leaps from `latest`, keep to the clock it left. */
bool time_is_stray(const int64_t *t, size_t count, int64_t latest);

/* NULL is harmless. */
void windower_free(Windower *self);

#endif
