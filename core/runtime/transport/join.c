#include "runtime/transport/join.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/cores.h"
#include "base/numbers.h"

typedef struct {
    char text[128];
} Description;

static const char *name_of(const Inlet *inlet)
{
    return inlet->edges->own->type->inputs[inlet->edges->port].name;
}

static Description describe(const Inlet *inlet)
{
    const Arrival *head = &inlet->head;
    const char *port = name_of(inlet);
    Description description;
    if (head->type == WIRE_MESSAGE)
        snprintf(description.text, sizeof description.text, "%s has window %" PRId64, port,
                 head->message.header.window);
    else
        snprintf(description.text, sizeof description.text, "%s has come to the end of its %s",
                 port, head->type == WIRE_END ? "stream" : "round");
    return description;
}

static bool in_step(const Arrival *a, const Arrival *b)
{
    return a->type == b->type && a->message.header.window == b->message.header.window;
}

/* The replica whose turn it was has ended, so that none of the others has a message left. */
static bool await_other_ends(Inlet *inlet, LoomError *error)
{
    for (Edge *edge = inlet->edges; edge < inlet->edges + inlet->edge_count; edge++) {
        Arrival last = {.type = WIRE_END};
        bool received = edge == inlet->current || edge_receive(edge, &last, error);
        loom_message_drop(&last.message);
        if (!received)
            return false;
        if (last.type != WIRE_END)
            return loom_fail(error, "%s went on after %s had ended", edge->peer->name,
                             inlet->current->peer->name);
    }
    return true;
}

/* A node sees no dropped window unless it asks to, and yet must forget what came before one. */
static void carry_reset(Inlet *inlet)
{
    uint32_t *flags = &inlet->head.message.header.flags;
    if (*flags & LOOM_BLANK) {
        inlet->owes_reset |= (*flags & LOOM_RESET) != 0;
    } else if (inlet->owes_reset) {
        *flags |= LOOM_RESET;
        inlet->owes_reset = false;
    }
}

static Edge *next_edge(const Inlet *inlet)
{
    Edge *edge = inlet->edges;
    while (inlet->edge_count > 1 && !edge_has_turn(edge, inlet->taken))
        edge++;
    return edge;
}

static bool fill_head(Inlet *inlet, LoomError *error)
{
    Edge *edge = inlet->current = next_edge(inlet);
    if (!edge_receive(edge, &inlet->head, error))
        return false;
    if (inlet->head.type != WIRE_MESSAGE)
        return inlet->head.type != WIRE_END || await_other_ends(inlet, error);
    inlet->taken++;
    if (edge->live && edge->own->replicas == 1)
        carry_reset(inlet);
    return true;
}

static bool fill_heads(Join *join, LoomError *error)
{
    const Inlet *first = join->inlets;
    for (Inlet *inlet = join->inlets; inlet < first + join->inlet_count; inlet++) {
        if (!inlet->head.type && !fill_head(inlet, error))
            return loom_fail_in(error, "input %s", name_of(inlet));
        if (!in_step(&first->head, &inlet->head))
            return loom_fail(error, "its inputs are out of step: %s, but %s%s",
                             describe(first).text, describe(inlet).text,
                             inlet->edges->own->replicas > 1
                                 ? "; a replica's inputs must have blanks of the same length"
                                 : "");
    }
    return true;
}

static LoomHeader first_windows(LoomHeader header, int64_t windows)
{
    if (windows < header.windows) {
        header.t_end = header.t_start + (header.t_end - header.t_start) / header.windows * windows;
        header.windows = windows;
        header.flags &= ~(uint32_t)(LOOM_STEP_END | LOOM_SAMPLE_END);
    }
    return header;
}

bool join_next(Join *join, Joined *joined, LoomError *error)
{
    if (!fill_heads(join, error))
        return false;
    *joined = (Joined){.type = join->inlets->head.type, .round = join->inlets->head.round};
    Inlet *end = join->inlets + join->inlet_count;
    int64_t windows = INT64_MAX;
    for (const Inlet *inlet = join->inlets; inlet < end; inlet++)
        windows = MIN(windows, inlet->head.message.header.windows);
    for (Inlet *inlet = join->inlets; inlet < end; inlet++) {
        if (joined->type != WIRE_MESSAGE) {
            joined->completeness = MAX(joined->completeness, inlet->head.completeness);
            inlet->head.type = 0;
            continue;
        }
        LoomMessage *message = &joined->messages[inlet->edges->port];
        *message = inlet->head.message;
        message->header = first_windows(message->header, windows);
        if (!joined->blank && message->header.flags & LOOM_BLANK)
            joined->blank = &message->header;
    }
    return true;
}

bool join_release(Join *join, const Joined *joined, LoomError *error)
{
    for (Inlet *inlet = join->inlets; inlet < join->inlets + join->inlet_count; inlet++) {
        const LoomHeader *used = &joined->messages[inlet->edges->port].header;
        LoomHeader *rest = &inlet->head.message.header;
        rest->windows -= used->windows;
        rest->window += used->windows;
        rest->t_start = used->t_end;
        if (rest->windows)
            continue;
        loom_message_drop(&inlet->head.message);
        inlet->head.type = 0;
        if (!edge_give_credit(inlet->current, error))
            return false;
    }
    return true;
}

bool join_take(Join *join, int port, Arrival *arrival, LoomError *error)
{
    *arrival = (Arrival){.type = WIRE_END};
    for (Inlet *inlet = join->inlets; inlet < join->inlets + join->inlet_count; inlet++) {
        if (inlet->edges->port != port)
            continue;
        if (!inlet->head.type && !fill_head(inlet, error))
            return loom_fail_in(error, "input %s", name_of(inlet));
        *arrival = inlet->head;
        if (arrival->type == WIRE_END)
            return true;
        inlet->head = (Arrival){0};
        return edge_give_credit(inlet->current, error);
    }
    return true;
}

bool join_await(Join *join, unsigned *ports, double seconds, LoomError *error)
{
    zmq_pollitem_t items[LOOM_MAX_PORTS];
    unsigned bits[LOOM_MAX_PORTS];
    int count = 0;
    for (Inlet *inlet = join->inlets; inlet < join->inlets + join->inlet_count; inlet++) {
        bits[count] = *ports & 1U << inlet->edges->port;
        items[count] = (zmq_pollitem_t){next_edge(inlet)->wire.socket, .events = ZMQ_POLLIN};
        count += bits[count] && !inlet->head.type;
    }
    /* An input that has ended, or is loose, need not be waited for. */
    for (int i = 0; i < count; i++)
        *ports &= ~bits[i];
    int ready = zmq_poll(items, count, 0);
    if (ready == 0 && count && !*ports && seconds > 0) {
        Cores *paused = cores_pause();
        ready = zmq_poll(items, count, isinf(seconds) ? -1 : lrint(ceil(1e3 * seconds)));
        cores_resume(paused);
    }
    for (int i = 0; ready > 0 && i < count; i++)
        *ports |= items[i].revents ? bits[i] : 0;
    return ready >= 0 || errno == EINTR || wire_fail(error, "receive");
}
