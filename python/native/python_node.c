/*
 * The callbacks of a Python node. Each calls Python with the interpreter's lock and without a core,
 * since Python may wait, and sends the results once it has let go of the lock again.
 */
#include "node_type.h"

#include <evloom/live.h>

#include <math.h>

#include "../../nodes/io/live_clock.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/numbers.h"
#include "data/message.h"
#include "graph/catalog.h"
#include "packet.h"
#include "runtime/actor/actor.h"

/* A source that has nothing yet is asked again after this long. */
#define POLL_SECONDS 1e-3

typedef struct {
    OptionValue values[PYTHON_MAX_OPTIONS];
    const NodeType *type;
    LoomNode *node;
    PyObject *handle, *host;
    int input_count, output_count;
    LoomStream inputs[LOOM_MAX_PORTS], outputs[LOOM_MAX_PORTS];
    LoomHeader next; /* of a source */
    LiveClock clock;
} PythonNode;

typedef struct {
    Cores *cores;
    PyGILState_STATE lock;
} Visit;

static Visit enter_python(void)
{
    Cores *cores = cores_pause();
    return (Visit){cores, PyGILState_Ensure()};
}

/* Takes over the result of the visit's call, and tells whether all went well. */
static bool leave_python(Visit visit, PyObject *result, LoomError *error)
{
    bool succeeded = !PyErr_Occurred() || fail_with_exception(error);
    Py_XDECREF(result);
    PyGILState_Release(visit.lock);
    cores_resume(visit.cores);
    return succeeded;
}

static PyObject *option_object(const LoomOption *option, OptionValue value)
{
    switch (option->type) {
    case LOOM_OPTION_SWITCH:
        return PyBool_FromLong(value.flag);
    case LOOM_OPTION_INTEGER:
    case LOOM_OPTION_DURATION:
        return PyLong_FromLongLong(value.integer);
    case LOOM_OPTION_NUMBER:
        return PyFloat_FromDouble(value.number);
    case LOOM_OPTION_SIZE:
        return Py_BuildValue("(ii)", value.size.width, value.size.height);
    case LOOM_OPTION_CHOICE:
        return PyLong_FromLong(value.choice);
    default:
        return PyUnicode_DecodeFSDefault(value.text ? value.text : "");
    }
}

/* Takes over the item. The list is released and becomes NULL if either is lacking. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || !*list || PyList_Append(*list, item) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *stream_objects(const LoomStream *streams, int count)
{
    PyObject *list = PyList_New(0);
    for (int port = 0; list && port < count; port++)
        append(&list, stream_object(&streams[port]));
    return list;
}

static PyObject *call_start(PythonNode *self, LoomStream *outputs)
{
    PyObject *values = PyList_New(0);
    for (int i = 0; values && self->type->options[i].name; i++)
        append(&values, option_object(&self->type->options[i], self->values[i]));
    self->handle = values ? node_handle_new(self->node) : NULL;
    if (self->handle)
        self->host = PyObject_CallFunction(self->type->factory, "OO", self->handle, values);
    Py_XDECREF(values);
    PyObject *streams = !self->host
                            ? NULL
                            : PyObject_CallMethod(self->host, "start", "NN",
                                                  stream_objects(self->inputs, self->input_count),
                                                  stream_objects(outputs, self->output_count));
    for (int port = 0; streams && port < self->output_count; port++) {
        PyObject *fields = PyList_GetItem(streams, port);
        if (!fields || !stream_update(&outputs[port], fields))
            break;
    }
    return streams;
}

static double send_tick(void *state, int64_t t, double at)
{
    PythonNode *self = state;
    LoomHeader header = self->next;
    return live_send_tick(self->node, &header, t, at);
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    PythonNode *self = state;
    const LoomNodeType *type = actor_type(node);
    self->type = (const NodeType *)((const char *)type - offsetof(NodeType, type));
    self->node = node;
    self->input_count = port_count(type->inputs);
    self->output_count = port_count(type->outputs);
    memcpy(self->inputs, inputs, (size_t)self->input_count * sizeof *inputs);
    Visit visit = enter_python();
    if (!leave_python(visit, call_start(self, outputs), error))
        return false;
    memcpy(self->outputs, outputs, (size_t)self->output_count * sizeof *outputs);
    if (self->input_count)
        return true;
    loom_unrepeatable(node);
    self->next = (LoomHeader){.windows = 1, .to_sensor = {1, 1, 0, 0}, .flags = LOOM_RESET};
    bool ticks = self->output_count == 1 && outputs->kind == LOOM_EVENTS && !outputs->window_us;
    self->clock =
        (LiveClock){.hold_us = 20000, .send_tick = ticks ? send_tick : NULL, .owner = self};
    live_clock_start(&self->clock);
    return true;
}

static PyObject *input_objects(const PythonNode *self, const LoomMessage *inputs)
{
    PyObject *list = PyList_New(0);
    for (int port = 0; list && port < self->input_count; port++)
        append(&list, self->inputs[port].kind ? packet_of_input(&inputs[port], &self->inputs[port])
                                              : Py_NewRef(Py_None));
    return list;
}

/* What one call of `process` has returned. */
typedef struct {
    bool any, ended;
    long long t_start, t_end; /* of a source's messages */
    LoomMessage messages[LOOM_MAX_PORTS];
} Results;

static void take_results(const PythonNode *self, PyObject *result, Results *results)
{
    PyObject *packets = NULL;
    results->ended = result == Py_False;
    results->any = PyTuple_Check(result) &&
                   PyArg_ParseTuple(result, "OLL", &packets, &results->t_start, &results->t_end);
    for (int port = 0; results->any && port < self->output_count; port++) {
        PyObject *item = PyList_GetItem(packets, port);
        Packet *packet = item && item != Py_None ? as_packet(item) : NULL;
        if (packet)
            results->messages[port] = packet_share(packet);
    }
}

/* A port without data keeps step with the others by a dropped window, or else sends nothing. */
static bool send_result(const PythonNode *self, int port, LoomHeader header, LoomMessage *message,
                        LoomError *error)
{
    const LoomStream *stream = &self->outputs[port];
    if (!message->data) {
        LoomMessage marker = dropped_window(header);
        return !stream->window_us || loom_send(self->node, port, &marker, error);
    }
    header.count = message->header.count;
    if (stream->kind == LOOM_EVENTS && stream->window_us)
        header.flags = (header.flags & ~(uint32_t)LOOM_SILENT) | (header.count ? 0 : LOOM_SILENT);
    else if (stream->kind == LOOM_EVENTS && header.count)
        header.t_end = MAX(header.t_end, message->header.t_end);
    message->header = header;
    return loom_send(self->node, port, message, error);
}

static LoomHeader next_source_header(PythonNode *self, const Results *results)
{
    LoomHeader header = self->next;
    header.t_start = results->t_start;
    header.t_end = results->t_end;
    LoomEvents events =
        self->outputs->kind == LOOM_EVENTS ? loom_events(results->messages) : (LoomEvents){0};
    if (loom_is_live(self->node))
        header.stamp_us = loom_stamp(
            self->node, events.count ? live_clock_hear(&self->clock, &events) : clock_seconds());
    if (loom_round(self->node).steps)
        header.flags |= LOOM_STEP_END;
    self->next.window++;
    self->next.flags = 0;
    return header;
}

/* While a camera is silent, its windows must still close. */
static void wait_a_little(PythonNode *self)
{
    Idler idler = live_clock_idler(&self->clock);
    double due = loom_is_live(self->node) ? idler.call(idler.owner) : INFINITY;
    interruption_await(-1, fmin(due, clock_seconds() + POLL_SECONDS));
    *idler.woken = clock_seconds();
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    PythonNode *self = state;
    Results results = {0};
    Visit visit = enter_python();
    PyObject *result = PyObject_CallMethod(self->host, "process", "N", input_objects(self, inputs));
    if (result)
        take_results(self, result, &results);
    bool done = leave_python(visit, result, error);
    if (results.ended && loom_round(node).steps)
        return loom_fail(error, "produce() has ended before the training; it must yield a batch "
                                "for each step and each validation");
    if (!self->input_count && (!done || results.ended)) {
        loom_end(node);
        done = done || live_cut_short(&self->clock, node, error);
    } else if (!self->input_count && !results.any) {
        wait_a_little(self);
    } else if (done) {
        LoomHeader header = self->input_count ? inputs->header : next_source_header(self, &results);
        for (int port = 0; done && port < self->output_count; port++)
            done = send_result(self, port, header, &results.messages[port], error);
    }
    for (int port = 0; port < self->output_count; port++)
        loom_message_drop(&results.messages[port]);
    return done;
}

static size_t gradient_bytes(const LoomStream *stream, const LoomMessage *message)
{
    int depth = stream->channels * (stream->kind == LOOM_SPIKES ? stream->bins : 1);
    return (size_t)(message->header.count * stream->height * stream->width * depth) * sizeof(float);
}

static PyObject *call_backward(const PythonNode *self, const LoomBackward *pass)
{
    PyObject *given = PyList_New(0), *wanted = PyList_New(0);
    for (int port = 0; given && port < self->output_count; port++) {
        const float *gradient = pass->output_gradients[port];
        size_t bytes = gradient_bytes(&self->outputs[port], &pass->outputs[port]);
        append(&given, gradient ? packet_of_bytes(gradient, bytes) : Py_NewRef(Py_None));
    }
    for (int port = 0; wanted && port < self->input_count; port++)
        append(&wanted, PyLong_FromLongLong(
                            pass->input_gradients[port] ? pass->inputs[port].header.count : 0));
    return PyObject_CallMethod(self->host, "backward", "NN", given, wanted);
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    const PythonNode *self = state;
    Visit visit = enter_python();
    PyObject *result = call_backward(self, pass);
    for (int port = 0; result && !PyErr_Occurred() && port < self->input_count; port++) {
        PyObject *item = pass->input_gradients[port] ? PyList_GetItem(result, port) : NULL;
        const Packet *packet = item && item != Py_None ? as_packet(item) : NULL;
        size_t bytes = gradient_bytes(&self->inputs[port], &pass->inputs[port]);
        if (packet && packet->message.bytes == bytes)
            memcpy(pass->input_gradients[port], packet->message.data, bytes);
        else if (item)
            memset(pass->input_gradients[port], 0, bytes);
    }
    return leave_python(visit, result, error);
}

static bool save(void *state, LoomNode *node, LoomError *error)
{
    const PythonNode *self = state;
    Visit visit = enter_python();
    PyObject *result = PyObject_CallMethod(self->host, "save", NULL);
    char *bytes = NULL;
    Py_ssize_t count = 0;
    bool saved = true;
    if (result && result != Py_None && PyBytes_AsStringAndSize(result, &bytes, &count) == 0) {
        PyThreadState *thread = PyEval_SaveThread();
        saved = loom_save(node, "python", bytes, (size_t)count, error);
        PyEval_RestoreThread(thread);
    }
    return leave_python(visit, result, error) && saved;
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    Visit visit = enter_python();
    return leave_python(visit, PyObject_CallMethod(((PythonNode *)state)->host, "finish", NULL),
                        error);
}

static void stop(void *state)
{
    PythonNode *self = state;
    Visit visit = enter_python();
    PyObject *result = self->host ? PyObject_CallMethod(self->host, "stop", NULL) : NULL;
    if (PyErr_Occurred())
        PyErr_WriteUnraisable(self->host);
    node_handle_close(self->handle);
    Py_CLEAR(self->host);
    Py_CLEAR(self->handle);
    leave_python(visit, result, &(LoomError){0});
}

void python_node_complete(LoomNodeType *type, bool has_backward)
{
    type->state_size = sizeof(PythonNode);
    type->start = start;
    type->process = process;
    type->backward = has_backward ? backward : NULL;
    type->save = save;
    type->finish = finish;
    type->stop = stop;
}
