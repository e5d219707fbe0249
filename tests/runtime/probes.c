/* A plugin of nodes that misbehave on request, for the program's tests of the runtime. */
#include <evloom/node.h>

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "say.h"

enum {
    ANY_KIND = 2 * LOOM_FRAME - 1,
    WINDOW_US = 1000,
    EVENT_ROOM = 100,
};

static const LoomPort one_input[] = {{.name = "in", .kinds = ANY_KIND, .about = "anything"}, {0}};
static const LoomPort one_output[] = {{.name = "out", .kinds = ANY_KIND, .about = "anything"}, {0}};

/* ---- A source whose item i of window w comes from loom_random(w, i) ---- */

typedef struct {
    int kind;
    LoomSensor size;
    int64_t windows, quiet_from, quiet_for, reset_at, pause_us;
    bool loud, fills, live;
    LoomStream stream;
    int64_t window;
} Source;

static const LoomOption source_options[] = {
    LOOM_CHOICE(Source, kind, "kind", "tensor", "in the order of LoomKind",
                .choices = "events|counts|spikes|tensor|boxes|frame"),
    LOOM_SIZE(Source, size, "size", "5x4", "of its grid"),
    LOOM_INTEGER(Source, windows, "windows", "-1", "how many; -1 for no end"),
    LOOM_INTEGER(Source, quiet_from, "quiet_from", "-1", "where a blank begins"),
    LOOM_INTEGER(Source, quiet_for, "quiet_for", "3", "the windows that it stands for"),
    LOOM_INTEGER(Source, reset_at, "reset_at", "-1", "the window that has LOOM_RESET"),
    LOOM_DURATION(Source, pause_us, "pause", "0us", "sleep for each message"),
    LOOM_SWITCH(Source, live, "live", "false", "lets edges drop"),
    LOOM_SWITCH(Source, loud, "loud", "false", "prints each window that it has sent"),
    LOOM_SWITCH(Source, fills, "fills", "true", "false leaves the data as it comes, for timing"),
    {0},
};

static bool source_start(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                         LoomError *error)
{
    (void)in, (void)error;
    Source *self = state;
    if (self->live)
        loom_live(node);
    *out = (LoomStream){.kind = 1 << self->kind,
                        .width = self->size.width,
                        .height = self->size.height,
                        .channels = 20,
                        .bins = 3,
                        .window_us = WINDOW_US};
    self->stream = *out;
    return true;
}

static void fill(const LoomStream *stream, LoomMessage *message)
{
    uint64_t key = (uint64_t)message->header.window;
    if (stream->kind == LOOM_EVENTS) {
        message->header.count = (int64_t)(key * 37 % EVENT_ROOM);
        LoomEvents events = loom_events(message);
        for (size_t i = 0; i < events.count; i++) {
            events.t[i] = message->header.t_start + (int64_t)i;
            events.x[i] = (uint16_t)(loom_random(key, i) % (uint64_t)stream->width);
            events.y[i] = (uint16_t)(loom_random(key, i) % (uint64_t)stream->height);
            events.p[i] = loom_random(key, i) & 1;
        }
    } else if (stream->kind & (LOOM_TENSOR | LOOM_BOXES)) {
        for (size_t i = 0; i < message->bytes / sizeof(float); i++)
            ((float *)message->data)[i] = (uint8_t)loom_random(key, i);
    } else {
        for (size_t i = 0; i < message->bytes; i++)
            ((uint8_t *)message->data)[i] = (uint8_t)loom_random(key, i);
    }
}

static bool source_process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    (void)in;
    Source *self = state;
    if (self->window == self->windows) {
        loom_end(node);
        return true;
    }
    if (self->pause_us)
        usleep((useconds_t)self->pause_us);
    bool quiet = self->window == self->quiet_from;
    LoomHeader header = {.window = self->window, .t_start = self->window * WINDOW_US};
    header.windows = quiet ? self->quiet_for : 1;
    header.flags = quiet ? LOOM_BLANK : self->window == self->reset_at ? LOOM_RESET : 0;
    self->window += header.windows;
    header.t_end = self->window * WINDOW_US;
    LoomMessage message = {.header = header};
    if (!quiet) {
        int64_t count = self->stream.kind == LOOM_EVENTS ? EVENT_ROOM : 2;
        if (!loom_message_new(node, 0, &header, count, &message, error))
            return false;
        if (self->fills)
            fill(&self->stream, &message);
    }
    loom_progress(node, (double)self->window / (double)self->windows);
    if (!loom_send(node, 0, &message, error))
        return false;
    return !self->loud || say(error, "sent %" PRId64 "\n", header.window);
}

LOOM_NODE(probe_source, Source, .about = "Seeded windows.", .outputs = one_output,
          .options = source_options, .traits = LOOM_CUTS_WINDOWS, .start = source_start,
          .process = source_process);

/* ---- A relay that cuts blanks into single windows ---- */

enum {
    FAULT_NONE,
    FAULT_START,
    FAULT_PROCESS,
    FAULT_FINISH,
    FAULT_LOSE,
    FAULT_OVERFILL,
    FAULT_WARN,
    FAULT_SWALLOW,
    FAULT_LINGER,
};

typedef struct {
    int fault;
    int64_t pause_us;
} Relay;

static const LoomOption relay_options[] = {
    LOOM_CHOICE(Relay, fault, "fault", "none", "what goes wrong, at window 5 if it can",
                .choices = "none|start|process|finish|lose|overfill|warn|swallow|linger"),
    LOOM_DURATION(Relay, pause_us, "pause", "0us", "sleep for each message"),
    {0},
};

static bool relay_start(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                        LoomError *error)
{
    (void)node, (void)in, (void)out;
    return ((Relay *)state)->fault != FAULT_START || loom_fail(error, "asked to fail in start");
}

static bool relay_process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    const Relay *self = state;
    int fault = in->header.window == 5 ? self->fault : FAULT_NONE;
    if (self->pause_us)
        usleep((useconds_t)self->pause_us);
    if (self->fault == FAULT_SWALLOW)
        return true;
    if (fault == FAULT_PROCESS)
        return loom_fail(error, "asked to fail in process");
    if (fault == FAULT_WARN) {
        loom_warn(node, "asked to warn");
        loom_dropped(node, 7);
        loom_metric(node, "answer", 42);
    }
    for (int64_t i = 0; fault != FAULT_LOSE && i < in->header.windows; i++) {
        LoomMessage message = loom_message_keep(in);
        message.header.windows = 1;
        message.header.window += i;
        message.header.t_start += i * WINDOW_US;
        message.header.t_end = message.header.t_start + WINDOW_US;
        message.header.count += fault == FAULT_OVERFILL;
        if (!loom_send(node, 0, &message, error))
            return false;
    }
    return true;
}

static bool relay_finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return ((Relay *)state)->fault != FAULT_FINISH || loom_fail(error, "asked to fail in finish");
}

static void relay_stop(void *state)
{
    if (((Relay *)state)->fault == FAULT_LINGER)
        sleep(600);
}

LOOM_NODE(probe_relay, Relay, .about = "Passes messages on.", .inputs = one_input,
          .outputs = one_output, .options = relay_options, .traits = LOOM_SEES_BLANKS,
          .start = relay_start, .process = relay_process, .finish = relay_finish,
          .stop = relay_stop);

/* ---- A stateless node, whose pauses vary so that its replicas overtake each other ---- */

static const LoomPort two_inputs[] = {
    {.name = "a", .kinds = ANY_KIND, .about = "anything"},
    {.name = "b", .kinds = ANY_KIND, .about = "anything", .optional = true},
    {0},
};

static bool stateless_process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    const Relay *self = state;
    if (self->pause_us)
        usleep(
            (useconds_t)(loom_random(0, (uint64_t)in->header.window) % (uint64_t)self->pause_us));
    if (self->fault == FAULT_LOSE && in->header.window == 5)
        return true;
    LoomMessage message = loom_message_keep(in);
    return loom_send(node, 0, &message, error);
}

LOOM_NODE(probe_stateless, Relay, .about = "Passes its first input on.", .inputs = two_inputs,
          .outputs = one_output, .options = relay_options, .traits = LOOM_STATELESS,
          .process = stateless_process);

/* ---- A sink that prints what it is given ---- */

typedef struct {
    int64_t pause_us;
} Sink;

static const LoomOption sink_options[] = {
    LOOM_DURATION(Sink, pause_us, "pause", "0us", "sleep for each message"),
    {0},
};

static bool sink_process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    (void)node;
    const Sink *self = state;
    if (self->pause_us)
        usleep((useconds_t)self->pause_us);
    if ((uintptr_t)in[0].data % 64 || (uintptr_t)in[1].data % 64)
        return loom_fail(error, "the data is not aligned");
    const LoomHeader *a = &in[0].header;
    if (in[0].data && a->flags & LOOM_RESET)
        loom_metric(node, "reset_at", (double)a->window);
    return say(error, "got %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %s\n",
               a->window, a->windows, a->t_start, a->t_end, in[1].header.window,
               !in[0].data                ? "blank"
               : in[0].data == in[1].data ? "shared"
                                          : "own");
}

LOOM_NODE(probe_sink, Sink, .about = "Prints headers.", .inputs = two_inputs,
          .options = sink_options, .traits = LOOM_SEES_BLANKS, .process = sink_process);
