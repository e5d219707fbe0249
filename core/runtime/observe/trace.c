#include "runtime/observe/trace.h"

#include <inttypes.h>

#include "base/clock.h"

/* Names of nodes and processes hold nothing that JSON must escape. */
static bool name_track(Trace *trace, const char *what, int process, int node, const char *name,
                       LoomError *error)
{
    return output_file_printf(
        trace->file, error,
        "%s\n{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":\"%s\"}}",
        process == 0 && node < 0 ? "" : ",", what, process + 1, node + 1, name);
}

bool trace_open(Trace *trace, const char *path, const Plan *plan, const Layout *layout,
                LoomError *error)
{
    *trace = (Trace){output_file_open(path, error), layout, .start = clock_seconds()};
    bool written = trace->file && output_file_printf(trace->file, error, "{\"traceEvents\":[");
    for (int process = 0; written && process < layout->process_count; process++)
        written = name_track(trace, "process", process, -1, layout->process_names[process], error);
    for (int node = 0; written && node < plan->node_count; node++)
        written =
            name_track(trace, "thread", layout->process[node], node, plan->nodes[node].name, error);
    return written;
}

bool trace_add(Trace *trace, int node, const Span *spans, size_t count, LoomError *error)
{
    static const char *const names[SPAN_KINDS] = {"start",  "process", "send",   "backward",
                                                  "update", "save",    "finish", "receive"};
    int process = trace->layout->process[node];
    for (const Span *span = spans; span < spans + count; span++)
        if (!output_file_printf(trace->file, error,
                                ",\n{\"ph\":\"X\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,"
                                "\"ts\":%.3f,\"dur\":%.3f,\"args\":{\"window\":%" PRId64 "}}",
                                names[(uint64_t)span->kind % SPAN_KINDS], process + 1, node + 1,
                                (span->start - trace->start) * 1e6, span->seconds * 1e6,
                                span->window))
            return false;
    return true;
}

bool trace_commit(Trace *trace, LoomError *error)
{
    return output_file_printf(trace->file, error, "\n]}\n") &&
           output_file_commit(trace->file, error);
}
