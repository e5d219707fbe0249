#include "runtime/train/tape.h"

#include <stdlib.h>

#include "base/cores.h"
#include "base/numbers.h"

enum {
    SUM_CHUNK = 1 << 16
};

static void drop_all(LoomMessage messages[LOOM_MAX_PORTS])
{
    for (int port = 0; port < LOOM_MAX_PORTS; port++)
        loom_message_drop(&messages[port]);
}

/* Only for such a message does a gradient come back. One that was never sent is zeroed. */
static bool has_content(const LoomMessage *message)
{
    return message->header.windows && !(message->header.flags & LOOM_BLANK);
}

static Call *latest(const Tape *tape)
{
    return &tape->calls.items[tape->calls.count - 1];
}

/* ---- Recording ---- */

bool tape_begin_call(Tape *tape, const LoomMessage *inputs, bool skipped, LoomError *error)
{
    if (!LIST_ADD(&tape->calls, (Call){.skipped = skipped}, error))
        return false;
    for (int port = 0; port < LOOM_MAX_PORTS; port++)
        latest(tape)->inputs[port] = loom_message_keep(&inputs[port]);
    tape->recording = true;
    return true;
}

bool tape_add_output(Tape *tape, int port, const LoomMessage *message, LoomError *error)
{
    if (!tape->recording)
        return true;
    LoomMessage *kept = &latest(tape)->outputs[port];
    EACH_OUTPUT (edge, tape->ports)
        if (kept->header.windows && edge->port == port && edge->carries_gradients)
            return loom_fail(error,
                             "gradients cannot come back for two messages that one call "
                             "sent on %s",
                             edge->own->type->outputs[port].name);
    loom_message_drop(kept);
    *kept = loom_message_keep(message);
    return true;
}

void *tape_save(Tape *tape, size_t bytes, LoomError *error)
{
    loom_message_drop(&tape->saved);
    if (!tape->saved_pool && !(tape->saved_pool = buffer_pool_new(error)))
        return NULL;
    return message_allocate(tape->saved_pool, bytes, &tape->saved, error) ? tape->saved.data : NULL;
}

void tape_end_call(Tape *tape)
{
    if (tape->recording)
        latest(tape)->saved = loom_message_keep(&tape->saved);
    loom_message_drop(&tape->saved);
    tape->recording = false;
}

/* ---- Rewinding ---- */

typedef struct {
    float *sum;
    const float *term;
    size_t count;
} Addition;

static void add_chunk(void *context, size_t chunk)
{
    const Addition *addition = context;
    size_t first = chunk * SUM_CHUNK;
    accumulate_floats(addition->sum + first, addition->term + first,
                      MIN(SUM_CHUNK, addition->count - first));
}

static bool expects_gradient(const Edge *edge, const LoomMessage *messages)
{
    return edge->carries_gradients && has_content(&messages[edge->port]);
}

/* Its sender has no more use for a gradient, so that the first to come can hold the sum. */
static bool receive_gradient(Edge *edge, const LoomMessage *output, LoomMessage *sum,
                             LoomError *error)
{
    Arrival arrival;
    if (!edge_receive(edge, &arrival, error))
        return false;
    LoomMessage *term = &arrival.message;
    bool fits =
        term->header.window == output->header.window && term->header.count == output->header.count;
    if (fits && term->data && sum->data) {
        size_t count = message_bytes(&edge->gradient, term->header.count) / sizeof(float);
        cores_split(DIVIDE_UP(count, SUM_CHUNK), add_chunk,
                    &(Addition){sum->data, term->data, count});
    } else if (fits && term->data) {
        *sum = loom_message_keep(term);
    }
    loom_message_drop(term);
    return fits || loom_fail(error, "a gradient came for another message than the one expected");
}

/* That of a call which was skipped is a blank. */
static bool prepare_gradient(Tape *tape, const Edge *edge, const Call *call, LoomError *error)
{
    LoomMessage *gradient = &tape->input_gradients[edge->port];
    gradient->header = call->inputs[edge->port].header;
    if (call->skipped)
        gradient->header.flags |= LOOM_BLANK;
    int64_t count = gradient->header.count;
    return call->skipped ||
           (count_check(&edge->gradient, count, error) &&
            message_allocate(edge->pool, message_bytes(&edge->gradient, count), gradient, error));
}

static bool revisit(Tape *tape, Backward *backward, LoomNode *node, LoomError *error)
{
    const Call *call = latest(tape);
    const float *output_gradients[LOOM_MAX_PORTS];
    float *input_gradients[LOOM_MAX_PORTS];
    bool done = true;
    EACH_OUTPUT (edge, tape->ports)
        if (done && expects_gradient(edge, call->outputs))
            done = receive_gradient(edge, &call->outputs[edge->port],
                                    &tape->output_gradients[edge->port], error);
    EACH_INPUT (edge, tape->ports)
        if (done && expects_gradient(edge, call->inputs))
            done = prepare_gradient(tape, edge, call, error);
    for (int port = 0; port < LOOM_MAX_PORTS; port++) {
        output_gradients[port] = tape->output_gradients[port].data;
        input_gradients[port] = tape->input_gradients[port].data;
    }
    LoomBackward pass = {.inputs = call->inputs,
                         .outputs = call->outputs,
                         .notes = call->saved.data,
                         .output_gradients = output_gradients,
                         .input_gradients = input_gradients};
    done = done && (call->skipped || backward(node, &pass, error));
    drop_all(tape->output_gradients);
    EACH_OUTPUT (edge, tape->ports)
        if (done && expects_gradient(edge, call->outputs))
            done = edge_give_credit(edge, error);
    EACH_INPUT (edge, tape->ports)
        if (done && expects_gradient(edge, call->inputs))
            done = edge_send(edge, &tape->input_gradients[edge->port], error);
    drop_all(tape->input_gradients);
    return done;
}

static void forget_latest(Tape *tape)
{
    Call *call = &tape->calls.items[--tape->calls.count];
    drop_all(call->inputs);
    drop_all(call->outputs);
    loom_message_drop(&call->saved);
}

bool tape_rewind(Tape *tape, Backward *backward, LoomNode *node, LoomError *error)
{
    for (; tape->calls.count; forget_latest(tape))
        if (!revisit(tape, backward, node, error))
            return false;
    return true;
}

void tape_free(Tape *tape)
{
    while (tape->calls.count)
        forget_latest(tape);
    free(tape->calls.items);
    loom_message_drop(&tape->saved);
    drop_all(tape->output_gradients);
    drop_all(tape->input_gradients);
    buffer_pool_close(tape->saved_pool);
}
