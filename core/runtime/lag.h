/*
 * How far the nodes behind a node have come on a live stream. The ends of the graph tell the
 * supervisor, and its clock serves all hosts.
 */
#ifndef RUNTIME_LAG_H
#define RUNTIME_LAG_H

#include "graph/plan.h"

enum {
    LAG_MAX_STEPS = 256
};

/* At this time, all windows below this index had been finished by every end behind the node. */
typedef struct {
    int64_t windows;
    double time;
} LagStep;

typedef struct {
    size_t count;
    LagStep steps[LAG_MAX_STEPS];
} LagNews;

/* How far the supervisor's clock is ahead of a node's. It begins zeroed. */
typedef struct {
    double seconds, measured;
} ClockLead;

/* For a running node: a time of its clock_seconds() as a live header's stamp_us, and back. */
int32_t lag_stamp(LoomNode *node, double time);
double lag_time_of(LoomNode *node, int32_t stamp_us);

/* The steps since it last asked, oldest first, by its own clock. It must ask before it sends. */
bool lag_ask(LoomNode *node, LagNews *news, LoomError *error);

/* For an actor that has finished a message: tells the supervisor, if it is an end. */
bool lag_tell(LoomNode *node, const LoomHeader *header, LoomError *error);

typedef struct Watch Watch;

/* The supervisor's side. It begins zeroed. */
typedef struct {
    int64_t finished[PLAN_MAX_NODES];
    Watch *watches[PLAN_MAX_NODES];
} LagBook;

void lag_book_note(LagBook *book, const Plan *plan, int node, int64_t windows);

/* Takes out the answer to a node's lag_ask(). */
bool lag_book_answer(LagBook *book, const Plan *plan, int node, LagNews *news, LoomError *error);

void lag_book_free(LagBook *book);

#endif
