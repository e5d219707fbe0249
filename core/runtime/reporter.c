#include "runtime/reporter.h"

#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "base/clock.h"
#include "runtime/stats.h"

bool reporter_open(Reporter *reporter, const Host *host, int node, LoomError *error)
{
    Route route = route_of(node);
    reporter->tracing = host->briefing.tracing;
    void *socket = socket_new(host->context, ZMQ_DEALER, error);
    reporter->wire.socket = socket;
    return socket &&
           (zmq_setsockopt(socket, ZMQ_ROUTING_ID, &route, sizeof route) == 0 ||
            wire_fail(error, "name a socket")) &&
           host_attach(host, socket, 0, CONNECTION_TO_SUPERVISOR, false, error);
}

void reporter_close(Reporter *reporter)
{
    socket_close(reporter->wire.socket);
}

bool reporter_await(Reporter *reporter, WireType type, Envelope *envelope, LoomError *error)
{
    return wire_receive(&reporter->wire, envelope, error) &&
           (envelope->type == type ||
            loom_fail(error, "the supervisor sent a packet of type %d", envelope->type));
}

void reporter_say(Reporter *reporter, WireType type, const char *text)
{
    LoomError ignored;
    wire_send(&reporter->wire, (Envelope){.type = type}, text, strlen(text), &ignored);
}

void reporter_progress(Reporter *reporter, double share)
{
    double now = clock_seconds();
    if (now < reporter->progress_at + 0.1)
        return;
    reporter->progress_at = now;
    LoomError ignored;
    Envelope envelope = {.type = WIRE_PROGRESS, .share = share};
    wire_send(&reporter->wire, envelope, NULL, 0, &ignored);
}

void reporter_figure(Reporter *reporter, const char *name, double value)
{
    Figure figure = {.value = value};
    snprintf(figure.name, sizeof figure.name, "%s", name);
    size_t i = 0;
    while (i < reporter->figure_count && strcmp(reporter->figures[i].name, figure.name) != 0)
        i++;
    if (i == REPORTER_MAX_FIGURES) {
        reporter->too_many_figures = true;
        return;
    }
    reporter->figures[i] = figure;
    reporter->figure_count += i == reporter->figure_count;
}

static void send_spans(Reporter *reporter)
{
    LoomError ignored;
    if (reporter->span_count)
        wire_send(&reporter->wire, (Envelope){.type = WIRE_SPANS}, reporter->spans,
                  reporter->span_count * sizeof(Span), &ignored);
    reporter->span_count = 0;
}

Span reporter_begin(SpanKind kind, int64_t window)
{
    return (Span){.kind = kind, .window = window, .start = clock_seconds()};
}

void reporter_end(Reporter *reporter, Span span)
{
    span.seconds = clock_seconds() - span.start;
    if (span.kind != SPAN_START)
        reporter->totals.busy_seconds += span.kind == SPAN_SEND ? -span.seconds : span.seconds;
    if (!reporter->tracing)
        return;
    reporter->spans[reporter->span_count++] = span;
    if (reporter->span_count == REPORTER_SPANS)
        send_spans(reporter);
}

bool reporter_report(Reporter *reporter, Round round, LoomError *error)
{
    if (reporter->closed)
        return true;
    reporter->closed = round.kind == ROUND_REST;
    if (reporter->too_many_figures)
        return loom_fail(error, "it set more than the limit of %d metrics", REPORTER_MAX_FIGURES);
    Envelope envelope = {.type = WIRE_REPORT, .report = reporter->report};
    envelope.report.round = round;
    size_t bytes = reporter->figure_count * sizeof(Figure);
    reporter->report = (Report){0};
    reporter->figure_count = 0;
    return wire_send(&reporter->wire, envelope, bytes ? reporter->figures : NULL, bytes, error);
}

bool reporter_done(Reporter *reporter, int64_t step, LoomError *error)
{
    send_spans(reporter);
    reporter->totals.peak_rss_bytes = peak_rss_bytes();
    Envelope envelope = {.type = WIRE_DONE, .totals = reporter->totals};
    return reporter_report(reporter, (Round){ROUND_REST, .step = step}, error) &&
           wire_send(&reporter->wire, envelope, NULL, 0, error);
}
