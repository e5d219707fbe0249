/*
 * How far the nodes behind a node have come on a live stream. The ends of the graph tell the
 * supervisor, and its clock serves all hosts.
 */
#ifndef RUNTIME_LIVE_LATENCY_H
#define RUNTIME_LIVE_LATENCY_H

#include "runtime/transport/layout.h"

enum {
    MAX_COMPLETIONS = 256
};

/* At this time, all windows below this index had been finished by every end behind the node. */
typedef struct {
    int64_t windows;
    double time;
} Completion;

typedef struct {
    size_t count;
    Completion steps[MAX_COMPLETIONS];
} Completions;

/* The steps since it last asked, oldest first, by its own clock. It must ask before it sends. */
bool latency_ask(LoomNode *node, Completions *news, LoomError *error);

typedef struct Watch Watch;

/* The supervisor's side. It begins zeroed, but for the first two. */
typedef struct {
    const Plan *plan;
    const Layout *layout;
    int64_t finished[PLAN_MAX_NODES];
    Watch *watches[PLAN_MAX_NODES];
} LatencyTracker;

void latency_note(LatencyTracker *tracker, int node, int64_t windows);

/* Takes out the answer to a node's latency_ask(). */
bool latency_answer(LatencyTracker *tracker, int node, Completions *news, LoomError *error);

void latency_free(LatencyTracker *tracker);

#endif
