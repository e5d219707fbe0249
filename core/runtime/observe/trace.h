/* A timeline in Chrome's trace format, which Perfetto opens. It is written as the run goes. */
#ifndef RUNTIME_OBSERVE_TRACE_H
#define RUNTIME_OBSERVE_TRACE_H

#include "base/output_file.h"
#include "runtime/transport/layout.h"

typedef enum {
    SPAN_START,
    SPAN_PROCESS,
    SPAN_SEND,
    SPAN_BACKWARD,
    SPAN_UPDATE,
    SPAN_SAVE,
    SPAN_FINISH,
    SPAN_RECEIVE,
    SPAN_KINDS,
} SpanKind;

typedef struct {
    double start, seconds; /* by clock_seconds() */
    int64_t window;
    int64_t kind;
} Span;

typedef struct {
    OutputFile *file;
    const Layout *layout;
    double start;
} Trace;

/* Whether or not it fails, close trace->file in the end. */
bool trace_open(Trace *trace, const char *path, const Plan *plan, const Layout *layout,
                LoomError *error);

/* The spans are by this process's clock. */
bool trace_add(Trace *trace, int node, const Span *spans, size_t count, LoomError *error);

bool trace_commit(Trace *trace, LoomError *error);

#endif
