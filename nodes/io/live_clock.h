/*
 * What a live source knows of its camera's time: when each batch arrived, and what time it must be
 * while the camera is silent. A tick is a message without events, whose empty span says so.
 */
#ifndef IO_LIVE_CLOCK_H
#define IO_LIVE_CLOCK_H

#include <evloom/node.h>

#include "base/interruption.h"

/* The least time between two ticks. */
#define LIVE_TICK_SECONDS 0.005

/*
 * Sends a tick for the camera's time `t`, which was `at` by ours. Gives the camera's seconds until
 * another is of use, which may be INFINITY; or IDLER_GIVES_UP if the run is stopping.
 */
typedef double TickSender(void *owner, int64_t t, double at);

/* Does so on the first output, with a header that it makes a tick's. */
double live_send_tick(LoomNode *node, LoomHeader *header, int64_t t, double at);

typedef struct {
    int64_t hold_us;
    TickSender *send_tick; /* NULL if the stream is cut already */
    void *owner;

    bool heard;
    int64_t first_t, last_t;  /* of the latest batch, */
    double arrived, heard_at; /* when it could have been read, and when it was */
    double waiting_since;     /* 0 unless the source has since found no input */
    double woken, ticked_at, tick_due;
} LiveClock;

/* The row of an option table, for a LiveClock that is the field `clock` of a node's state. */
#define LIVE_HOLD_OPTION(State)                                                                    \
    LOOM_DURATION(State, clock.hold_us, "hold", "20ms",                                            \
                  "how long a live camera may take to send an event; after so long a silence, "    \
                  "windows close without it",                                                      \
                  .min = 0, .max = 3600e6)

/* Once the stream's head has come. What follows it may wait while the graph starts. */
void live_clock_start(LiveClock *clock);

/* Notes a batch that has events, and gives the time of its arrival. */
double live_clock_hear(LiveClock *clock, const LoomEvents *events);

/*
 * For a source whose input has failed. Live events cannot be had again, so if any have come this is
 * true: the source should end as usual, and the run fails only once its outputs are complete.
 */
bool live_cut_short(const LiveClock *clock, LoomNode *node, const LoomError *cause);

/* What the source's waits for input must be given. */
Idler live_clock_idler(LiveClock *clock);

#endif
