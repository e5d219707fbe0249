#include "chain.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "data/handover.h"
#include "data/message.h"
#include "graph/catalog.h"
#include "runtime/actor/actor.h"
#include "runtime/actor/direct.h"

#define SIGNAL_SECONDS 0.05

_Thread_local Call *current_call;

void call_keep_exception(Call *call)
{
    if (call->exception[0])
        PyErr_Clear();
    else
        PyErr_Fetch(&call->exception[0], &call->exception[1], &call->exception[2]);
}

bool call_may_go_on(LoomError *error)
{
    Call *call = current_call;
    double now = clock_seconds();
    if (call->signals_due > 0 && now > call->signals_due) {
        PyGILState_STATE lock = PyGILState_Ensure();
        PyErr_CheckSignals();
        call_keep_exception(call);
        PyGILState_Release(lock);
    }
    if (now > call->signals_due)
        call->signals_due = now + SIGNAL_SECONDS;
    return !call->exception[0] || loom_fail(error, "interrupted");
}

static void add_packet(PyObject **list, LoomMessage *message, const LoomStream *stream)
{
    PyObject *packet = *list ? packet_new(message, stream) : NULL;
    if (!packet || PyList_Append(*list, packet) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(packet);
    loom_message_drop(message);
}

PyObject *call_conclude(Call *call, const LoomError *failure)
{
    static const LoomStream boxes = {.kind = LOOM_BOXES};
    loom_message_drop(&call->events);
    loom_message_drop(&call->boxes);
    if (call->exception[0])
        PyErr_Restore(call->exception[0], call->exception[1], call->exception[2]);
    PyObject *list = failure ? raise_error(failure) : call->exception[0] ? NULL : PyList_New(0);
    for (size_t i = 0; i < call->results.count; i++)
        add_packet(&list, &call->results.items[i], call->output);
    if (call->has_boxes)
        add_packet(&list, &call->boxes_out, &boxes);
    free(call->results.items);
    return list;
}

/* ---- In ---- */

static bool start_input(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                        LoomError *error)
{
    (void)state;
    (void)inputs;
    (void)error;
    const Call *call = current_call;
    for (int port = 0; port < port_count(actor_type(node)->outputs); port++)
        outputs[port] = (LoomStream){.kind = outputs[port].kind,
                                     .sensor = call->grid,
                                     .width = call->grid.width,
                                     .height = call->grid.height,
                                     .stride = call->whole,
                                     .window_us = call->whole ? -1 : 0};
    return true;
}

static bool send_input(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)state;
    (void)inputs;
    Call *call = current_call;
    LoomHeader header = {.t_start = call->events.header.t_start,
                         .t_end = call->events.header.t_end,
                         .windows = 1,
                         .sample = call->sample,
                         .count = call->events.header.count,
                         .to_sensor = {.scale_x = 1, .scale_y = 1},
                         .flags = LOOM_RESET | (call->whole ? LOOM_SAMPLE_END : 0)};
    call->span_us = MAX(header.t_end - header.t_start, 0);
    call->events.header = header;
    call->events.header.flags |= call->whole && !header.count ? LOOM_SILENT : 0;
    header.count = call->boxes.header.count;
    call->boxes.header = header;
    return loom_send(node, 0, &call->events, error) &&
           (!call->boxes.data || loom_send(node, 1, &call->boxes, error));
}

/* ---- Out ---- */

static bool start_output(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                         LoomError *error)
{
    (void)state;
    (void)node;
    (void)outputs;
    (void)error;
    *current_call->output = *input;
    return true;
}

/* Pages that are never touched cost nothing, so room for the whole file is guessed generously. */
static size_t room_for(const Call *call, size_t needed, size_t held)
{
    double progress = direct_progress(call->direct);
    if (!held || progress <= 0)
        return held ? 2 * needed : needed;
    double expected = (double)needed / progress;
    return (size_t)MIN(1.5 * expected, 4096.0 * (double)needed);
}

static bool gather(Call *call, const LoomMessage *input, LoomError *error)
{
    if (!call->results.count && !LIST_ADD(&call->results, (LoomMessage){0}, error))
        return false;
    LoomMessage *all = call->results.items;
    LoomEvents held = loom_events(all), more = loom_events(input);
    size_t needed = held.count + more.count;
    if (!all->data || events_bytes(needed) > all->bytes) {
        LoomMessage larger = {.header = held.count ? all->header : input->header};
        if (!message_allocate_alone(events_bytes(room_for(call, needed, held.count)), &larger,
                                    error))
            return false;
        events_copy(loom_events(&larger), 0, &held, 0, held.count);
        loom_message_drop(all);
        *all = larger;
    }
    events_copy(loom_events(all), held.count, &more, 0, more.count);
    all->header.count = (int64_t)needed;
    all->header.t_end =
        more.count ? MAX(all->header.t_end, input->header.t_end) : all->header.t_end;
    return true;
}

/* Windows of a dense kind become the samples of one message. A blank's are zeros. */
static bool stack(Call *call, const LoomMessage *input, LoomError *error)
{
    if (input->header.count > 1)
        return loom_fail(error, "a window has a batch of results, where one was expected");
    if (!call->results.count && !LIST_ADD(&call->results, (LoomMessage){0}, error))
        return false;
    LoomMessage *all = call->results.items;
    size_t each = message_bytes(call->output, 1), held = (size_t)all->header.count;
    size_t more = (size_t)input->header.windows, needed = held + more;
    if (needed > SIZE_MAX / 8192 / each)
        return loom_fail(error, "%zu windows are too many for one array", needed);
    if (needed * each > all->bytes) {
        int64_t window_us = call->output->window_us;
        size_t expected = window_us > 0 ? (size_t)(call->span_us / window_us) + 1 : 0;
        size_t room = expected >= needed ? MIN(expected, 4096 * needed) : 2 * needed;
        LoomMessage larger = {.header = all->header};
        if (!message_allocate(call->stacks, room * each, &larger, error))
            return false;
        if (held)
            memcpy(larger.data, all->data, held * each);
        loom_message_drop(all);
        *all = larger;
    }
    char *place = (char *)all->data + held * each;
    if (input->data && input->header.count)
        memcpy(place, input->data, each);
    else
        memset(place, 0, more * each);
    all->header.count = (int64_t)needed;
    return true;
}

static bool take_output(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)state;
    (void)node;
    Call *call = current_call;
    if (!call->whole && !call_may_go_on(error))
        return false;
    if (call->path && call->output->kind == LOOM_EVENTS)
        return gather(call, input, error);
    if (call->path && !input->header.count)
        return true;
    if (!call->whole && call->output->kind & (LOOM_TENSOR | LOOM_FRAME | LOOM_COUNTS | LOOM_SPIKES))
        return stack(call, input, error);
    if (!LIST_RESERVE(&call->results, 1, error))
        return false;
    call->results.items[call->results.count++] = loom_message_keep(input);
    return true;
}

/* Those of a sequence's last window count. They are copied, since they are yet to be mapped. */
static bool take_boxes(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)state;
    (void)node;
    Call *call = current_call;
    size_t bytes = input->data ? (size_t)input->header.count * sizeof(LoomBox) : 0;
    loom_message_drop(&call->boxes_out);
    call->boxes_out.header.count = (int64_t)(bytes / sizeof(LoomBox));
    call->has_boxes = true;
    if (!message_allocate_alone(bytes, &call->boxes_out, error))
        return false;
    if (bytes)
        memcpy(call->boxes_out.data, input->data, bytes);
    return true;
}

#define PORTS(...) ((const LoomPort[]){__VA_ARGS__, {0}})
#define INPUT(name_, traits_, ...)                                                                 \
    (&(const LoomNodeType){name_, "What Python gives.", .outputs = PORTS(__VA_ARGS__),             \
                           .traits = (traits_), .start = start_input, .process = send_input})
#define OUTPUT(name_, start_, process_, ...)                                                       \
    (&(const LoomNodeType){name_, "What Python gets.", .inputs = PORTS(__VA_ARGS__),               \
                           .traits = LOOM_SEES_BLANKS | TAKES_OVER, .start = (start_),             \
                           .process = (process_)})

static const LoomNodeType *const types[] = {
    INPUT("python_input", 0, {.name = "events", .kinds = LOOM_EVENTS}),
    INPUT("python_labelled", LOOM_CUTS_WINDOWS, {.name = "events", .kinds = LOOM_EVENTS},
          {.name = "given_boxes", .kinds = LOOM_BOXES}),
    OUTPUT("python_output", start_output, take_output, {.name = "result", .kinds = ANY_KIND}),
    OUTPUT("python_boxes", NULL, take_boxes, {.name = "final_boxes", .kinds = LOOM_BOXES}),
};

const LoomCatalog chain_ends = {LOOM_INTERFACE, types, types + COUNT_OF(types)};
