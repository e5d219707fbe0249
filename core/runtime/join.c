#include "runtime/join.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"

typedef struct {
    char text[128];
} Description;

static Description describe(const Join *join, int edge)
{
    const Arrival *head = &join->heads[edge];
    const char *port = join->ports[join->edges[edge].port].name;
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

static bool fill_heads(Join *join, LoomError *error)
{
    for (int i = 0; i < join->edge_count; i++) {
        if (!join->heads[i].type && !edge_receive(&join->edges[i], &join->heads[i], error))
            return loom_fail_in(error, "input %s", join->ports[join->edges[i].port].name);
        if (!in_step(&join->heads[0], &join->heads[i]))
            return loom_fail(error, "its inputs are out of step: %s, but %s",
                             describe(join, 0).text, describe(join, i).text);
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
    *joined = (Joined){.type = join->heads[0].type, .round = join->heads[0].round};
    int64_t windows = INT64_MAX;
    for (int i = 0; i < join->edge_count; i++)
        windows = MIN(windows, join->heads[i].message.header.windows);
    for (int i = 0; i < join->edge_count; i++) {
        if (joined->type != WIRE_MESSAGE) {
            join->heads[i].type = 0;
            continue;
        }
        LoomMessage *message = &joined->messages[join->edges[i].port];
        *message = join->heads[i].message;
        message->header = first_windows(message->header, windows);
        if (!joined->blank && message->header.flags & LOOM_BLANK)
            joined->blank = &message->header;
    }
    return true;
}

bool join_release(Join *join, const Joined *joined, LoomError *error)
{
    for (int i = 0; i < join->edge_count; i++) {
        const LoomHeader *used = &joined->messages[join->edges[i].port].header;
        LoomHeader *rest = &join->heads[i].message.header;
        rest->windows -= used->windows;
        rest->window += used->windows;
        rest->t_start = used->t_end;
        if (rest->windows)
            continue;
        loom_message_drop(&join->heads[i].message);
        join->heads[i].type = 0;
        if (!edge_give_credit(&join->edges[i], error))
            return false;
    }
    return true;
}

void join_clear(Join *join)
{
    for (int i = 0; i < join->edge_count; i++)
        loom_message_drop(&join->heads[i].message);
}
