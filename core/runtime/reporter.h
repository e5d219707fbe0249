/* An actor's line to the supervisor, and what it has gathered to say on it. */
#ifndef RUNTIME_REPORTER_H
#define RUNTIME_REPORTER_H

#include "runtime/host.h"
#include "runtime/trace.h"

enum {
    REPORTER_MAX_FIGURES = 2048,
    REPORTER_SPANS = 256,
};

typedef struct {
    Wire wire;
    bool tracing;
    Totals totals;
    Report report; /* of the round in hand, as are the figures */
    Figure figures[REPORTER_MAX_FIGURES];
    size_t figure_count;
    bool too_many_figures;
    Span spans[REPORTER_SPANS];
    size_t span_count;
    double progress_at;
    bool closed; /* it has reported on ROUND_REST */
} Reporter;

/* The name by which the supervisor's socket knows a node. It may not begin with a zero. */
typedef struct {
    char letter;
    uint8_t node;
} Route;

static inline Route route_of(int node)
{
    _Static_assert(PLAN_MAX_NODES <= 256, "a route has one byte for the node");
    return (Route){'n', (uint8_t)node};
}

bool reporter_open(Reporter *reporter, const Host *host, int node, LoomError *error);

void reporter_close(Reporter *reporter);

/* Waits for the supervisor's next packet, which must be of this type. */
bool reporter_await(Reporter *reporter, WireType type, Envelope *envelope, LoomError *error);

/* These can fail only while the run is stopping, which the actor learns at its next wait. */
void reporter_say(Reporter *reporter, WireType type, const char *text);
void reporter_progress(Reporter *reporter, double share);

void reporter_figure(Reporter *reporter, const char *name, double value);

/* Around a piece of work. A SPAN_SEND lies within another, and does not count as busy. */
Span reporter_begin(SpanKind kind, int64_t window);
void reporter_end(Reporter *reporter, Span span);

/* Sends the report and figures, and begins new ones. After ROUND_REST it sends no more. */
bool reporter_report(Reporter *reporter, Round round, LoomError *error);

/* Sends all that is left, and the totals. */
bool reporter_done(Reporter *reporter, int64_t step, LoomError *error);

#endif
