/*
 * Cuts events into windows that end at given times, or marks, such as those of triggers or frames.
 * Each mark ends one window, even an empty one. The events after the last make one more.
 */
#ifndef JOIN_MARK_CUTTER_H
#define JOIN_MARK_CUTTER_H

#include "base/list.h"
#include "data/windower.h"

typedef struct {
    int64_t t;
    int64_t heard;     /* the events' time when it came */
    LoomMessage frame; /* or zeroed */
} Mark;

/* It begins the state of a node whose first input and output are events. */
typedef struct {
    LoomCutter slices;  /* short windows, in which the events' time has been made to run forward */
    const char *marks;  /* what they are, for messages */
    const char *advice; /* for when none has come, or NULL */
    bool sends_frames;  /* on the second output */
    LIST(Mark) waiting;
    size_t next_mark, frame_bytes;
    LoomMessage held, spare; /* rooms for the events that no window has yet */
    size_t sent;             /* of those in `held` */
    LoomHeader header;       /* of the next window, but for its end */
    int64_t clock;           /* all earlier events have come */
    int64_t last_mark;
    bool running, any_mark;
} MarkCutter;

bool mark_cutter_start(MarkCutter *self, LoomNode *node, const LoomStream *inputs,
                       LoomStream *outputs, LoomError *error);

/* Adds a mark that came with these events, before they are pushed. `frame` may be NULL. */
bool mark_cutter_add(MarkCutter *self, int64_t t, const LoomMessage *events,
                     const LoomMessage *frame, LoomError *error);

bool mark_cutter_push(MarkCutter *self, LoomNode *node, const LoomMessage *events,
                      LoomError *error);

bool mark_cutter_finish(void *state, LoomNode *node, LoomError *error);
void mark_cutter_stop(void *state);

#define MARK_CUTTER_NODE                                                                           \
    .traits = LOOM_CUTS_WINDOWS | LOOM_SEES_BLANKS, .finish = mark_cutter_finish,                  \
    .stop = mark_cutter_stop

#endif
