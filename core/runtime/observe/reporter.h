/* An actor's connection to the supervisor, and what it has gathered to say on it. */
#ifndef RUNTIME_OBSERVE_REPORTER_H
#define RUNTIME_OBSERVE_REPORTER_H

#include <stdarg.h>

#include "runtime/observe/trace.h"
#include "runtime/transport/ports.h"

enum {
    REPORTER_MAX_METRICS = 2048,
    REPORTER_SPANS = 256,
};

typedef struct {
    Wire wire;
    /* In a direct run these take the place of the wire, and nothing can be asked. */
    const LoomRunSettings *caller;
    const char *name;
    const Ports *ports;
    const Tcp *tcp; /* NULL if the supervisor is on this host */
    bool tracing;
    double span_lead;        /* the clock's lead at the start, so that spans keep their order */
    WindowDeadline deadline; /* as the supervisor has it */
    Totals totals;
    Report report; /* of the round in hand, as are the metrics */
    LIST(Metric) metrics;
    bool too_many_metrics;
    LIST(Span) spans;
    double progress, progress_at;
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

/* Passes a WIRE_WARNING or WIRE_NOTE on to the run's caller, under the name of its origin. */
void remark_tell(const LoomRunSettings *settings, const char *origin, WireType type,
                 const char *text);

bool reporter_open(Reporter *reporter, const Transport *transport, int node, LoomError *error);

void reporter_close(Reporter *reporter);

/* How far the supervisor's clock is ahead of this host's. */
static inline double reporter_clock_lead(const Reporter *reporter)
{
    return reporter->tcp ? reporter->tcp->clock_lead : 0;
}

/* Every packet to the supervisor goes through here. */
bool reporter_send(Reporter *reporter, Envelope envelope, const void *attached, size_t bytes,
                   LoomError *error);

/* Sends `*envelope`, and replaces it by the answer, which must be of this type. */
bool reporter_ask(Reporter *reporter, Envelope *envelope, WireType answer, LoomError *error);

/* Waits for the supervisor's next packet, which must be of this type. */
bool reporter_await(Reporter *reporter, WireType type, Envelope *envelope, LoomError *error);

/* These can fail only while the run is stopping, which the actor learns at its next wait. */
void reporter_say(Reporter *reporter, WireType type, const char *text);
void reporter_format(Reporter *reporter, WireType type, const char *format, va_list arguments);
void reporter_warn(Reporter *reporter, const char *format, ...) LOOM_PRINTF(2);
void reporter_progress(Reporter *reporter, double fraction);

void reporter_metric(Reporter *reporter, const char *name, double value);

/* Around a piece of work. Sending and receiving lie within another, and are not busy time. */
Span reporter_begin(SpanKind kind, int64_t window);
void reporter_end(Reporter *reporter, Span span);

/* Sends the report and metrics, and begins new ones. After ROUND_REST it sends no more. */
bool reporter_report(Reporter *reporter, Round round, LoomError *error);

/* Sends all that is left, and the totals. */
bool reporter_done(Reporter *reporter, int64_t step, LoomError *error);

#endif
