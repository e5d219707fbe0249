#include "runtime/observe/reporter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/cores.h"
#include "runtime/observe/stats.h"

void remark_tell(const LoomRunSettings *settings, const char *origin, WireType type,
                 const char *text)
{
    void (*listener)(void *, const char *) =
        type == WIRE_WARNING ? settings->on_warning : settings->on_news;
    if (!listener)
        return;
    char line[PLAN_MAX_NAME + 3 + sizeof(LoomError)];
    snprintf(line, sizeof line, "%s: %.1024s", origin, text);
    Cores *paused = cores_pause();
    listener(settings->context, line);
    cores_resume(paused);
}

bool reporter_open(Reporter *reporter, const Transport *transport, int node, LoomError *error)
{
    Route route = route_of(node);
    reporter->tracing = transport->config.tracing;
    reporter->tcp = transport->tcp;
    reporter->span_lead = reporter_clock_lead(reporter);
    void *socket = socket_new(transport->context, ZMQ_DEALER, error);
    reporter->wire.socket = socket;
    return socket &&
           (zmq_setsockopt(socket, ZMQ_ROUTING_ID, &route, sizeof route) == 0 ||
            wire_fail(error, "name a socket")) &&
           transport_attach(transport, socket, 0, CONNECTION_TO_SUPERVISOR, false, error);
}

void reporter_close(Reporter *reporter)
{
    socket_close(reporter->wire.socket);
    free(reporter->metrics.items);
    free(reporter->spans.items);
}

bool reporter_send(Reporter *reporter, Envelope envelope, const void *attached, size_t bytes,
                   LoomError *error)
{
    if (!reporter->caller)
        return wire_send(&reporter->wire, envelope, attached, bytes, error);
    if (envelope.type == WIRE_WARNING || envelope.type == WIRE_NOTE)
        remark_tell(reporter->caller, reporter->name, envelope.type, attached);
    return true;
}

bool reporter_ask(Reporter *reporter, Envelope *envelope, WireType answer, LoomError *error)
{
    return reporter_send(reporter, *envelope, NULL, 0, error) &&
           reporter_await(reporter, answer, envelope, error);
}

bool reporter_await(Reporter *reporter, WireType type, Envelope *envelope, LoomError *error)
{
    if (reporter->caller)
        return loom_fail(error, "it can run only in a graph");
    return wire_receive(&reporter->wire, envelope, error) &&
           (envelope->type == type ||
            loom_fail(error, "the supervisor sent a packet of type %d", envelope->type));
}

void reporter_say(Reporter *reporter, WireType type, const char *text)
{
    LoomError ignored;
    reporter_send(reporter, (Envelope){.type = type}, text, strlen(text), &ignored);
}

void reporter_format(Reporter *reporter, WireType type, const char *format, va_list arguments)
{
    char text[sizeof(LoomError)];
    vsnprintf(text, sizeof text, format, arguments);
    reporter_say(reporter, type, text);
}

void reporter_warn(Reporter *reporter, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reporter_format(reporter, WIRE_WARNING, format, arguments);
    va_end(arguments);
}

void reporter_progress(Reporter *reporter, double fraction)
{
    reporter->progress = fraction;
    double now = clock_seconds();
    if (now < reporter->progress_at + 0.1)
        return;
    reporter->progress_at = now;
    LoomError ignored;
    Envelope envelope = {.type = WIRE_PROGRESS, .fraction = fraction};
    reporter_send(reporter, envelope, NULL, 0, &ignored);
}

void reporter_metric(Reporter *reporter, const char *name, double value)
{
    Metric metric = {.value = value};
    snprintf(metric.name, sizeof metric.name, "%s", name);
    size_t i = 0, count = reporter->metrics.count;
    while (i < count && strcmp(reporter->metrics.items[i].name, metric.name) != 0)
        i++;
    if (i < count)
        reporter->metrics.items[i] = metric;
    else if (i == REPORTER_MAX_METRICS || !LIST_ADD(&reporter->metrics, metric, &(LoomError){0}))
        reporter->too_many_metrics = true;
}

static void send_spans(Reporter *reporter)
{
    LoomError ignored;
    if (reporter->spans.count)
        reporter_send(reporter, (Envelope){.type = WIRE_SPANS}, reporter->spans.items,
                      reporter->spans.count * sizeof(Span), &ignored);
    reporter->spans.count = 0;
}

Span reporter_begin(SpanKind kind, int64_t window)
{
    return (Span){.kind = kind, .window = window, .start = clock_seconds()};
}

void reporter_end(Reporter *reporter, Span span)
{
    span.seconds = clock_seconds() - span.start;
    span.start += reporter->span_lead;
    if (span.kind != SPAN_START)
        reporter->totals.busy_seconds +=
            span.kind == SPAN_SEND || span.kind == SPAN_RECEIVE ? -span.seconds : span.seconds;
    if (reporter->tracing && LIST_ADD(&reporter->spans, span, &(LoomError){0}) &&
        reporter->spans.count == REPORTER_SPANS)
        send_spans(reporter);
}

bool reporter_report(Reporter *reporter, Round round, LoomError *error)
{
    if (reporter->closed)
        return true;
    reporter->closed = round.kind == ROUND_REST;
    if (reporter->too_many_metrics)
        return loom_fail(error, "it set more than the limit of %d metrics", REPORTER_MAX_METRICS);
    Envelope envelope = {.type = WIRE_REPORT, .report = reporter->report};
    envelope.report.round = round;
    size_t bytes = reporter->metrics.count * sizeof(Metric);
    reporter->report = (Report){0};
    reporter->metrics.count = 0;
    return reporter_send(reporter, envelope, bytes ? reporter->metrics.items : NULL, bytes, error);
}

bool reporter_done(Reporter *reporter, int64_t step, LoomError *error)
{
    send_spans(reporter);
    reporter->totals.peak_rss_bytes = peak_rss_bytes();
    Envelope envelope = {.type = WIRE_DONE, .totals = reporter->totals};
    return reporter_report(reporter, (Round){ROUND_REST, .step = step}, error) &&
           reporter_send(reporter, envelope, NULL, 0, error);
}
