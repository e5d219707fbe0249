/* Stages that run on the caller's thread: for evloom.Pipeline, load, save and the data sets. */
#include "chain.h"

#include <unistd.h>

#include "base/interruption.h"
#include "base/plain_locale.h"
#include "data/boxes.h"
#include "data/view.h"
#include "graph/options.h"
#include "request.h"
#include "runtime/actor/direct.h"

/* One thread at a time may call it. */
typedef struct {
    PyObject base;
    PyObject *request; /* which holds the plan's Python types */
    PyObject *listener;
    Plan *plan;
    bool whole;     /* each call's events are one window */
    Direct *direct; /* kept from call to call, where samples are whole */
    pid_t process;  /* which started that */
    LoomSensor grid;
    LoomStream output;
    BufferPool *stacks;
} Chain;

static void tell(Chain *self, const char *what, const char *text)
{
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallFunction(self->listener, "sNd", what, text_object(text), 0.0));
    call_keep_exception(current_call);
    PyGILState_Release(lock);
}

static void on_warning(void *self, const char *text)
{
    tell(self, "warning", text);
}

static void on_news(void *self, const char *text)
{
    tell(self, "news", text);
}

/* What a fork has inherited may have files and programs, which are still the parent's. */
static void stop(Chain *self)
{
    if (self->process == getpid())
        direct_free(self->direct);
    self->direct = NULL;
}

static bool start(Chain *self, LoomError *error)
{
    if (self->direct && self->process == getpid())
        return true;
    LoomRunSettings settings = {.context = self, .on_warning = on_warning, .on_news = on_news};
    self->process = getpid();
    return (self->direct = direct_start(self->plan, &settings, error));
}

static bool finish(Chain *self, LoomError *error)
{
    bool done = call_may_go_on(error) && direct_finish(self->direct, error);
    stop(self);
    return done;
}

typedef bool Work(Chain *self, Call *call, LoomError *error);

/* Does the work without the interpreter's lock, and gives a list of what has come out. */
static PyObject *perform(Chain *self, Call *call, Work *work)
{
    LoomError error;
    Call *outer = current_call;
    current_call = call;
    call->output = &self->output;
    PyThreadState *thread = PyEval_SaveThread();
    locale_t callers = plain_locale_enter();
    InterruptionCheck *outer_check = interruption_set_check(call_may_go_on);
    bool done = work(self, call, &error);
    interruption_set_check(outer_check);
    if (!done)
        stop(self);
    uselocale(callers);
    PyEval_RestoreThread(thread);
    current_call = outer;
    return call_conclude(call, done ? NULL : &error);
}

/* ---- One sample ---- */

/* Boxes travel in the first grid's pixels. They are wanted in those of the result. */
static void map_boxes(Call *call)
{
    LoomMapping to_sensor = call->results.items->header.to_sensor;
    LoomBox *boxes = call->boxes_out.data;
    int64_t kept = 0;
    for (int64_t i = 0; boxes && i < call->boxes_out.header.count; i++) {
        LoomBox box = box_to_grid(boxes[i], to_sensor, &call->output->view);
        if (loom_box_clip(&box, (float)call->output->width, (float)call->output->height))
            boxes[kept++] = box;
    }
    call->boxes_out.header.count = kept;
}

static bool pass_sample(Chain *self, Call *call, LoomError *error)
{
    if (call->grid.width != self->grid.width || call->grid.height != self->grid.height)
        stop(self);
    self->grid = call->grid;
    call->whole = self->whole;
    if (!self->stacks && !(self->stacks = buffer_pool_new(error)))
        return false;
    call->stacks = self->stacks;
    if (!start(self, error) || !direct_step(self->direct, error))
        return false;
    /* A node may hold its result back until the stream ends. */
    if ((!self->whole || !call->results.count) && !finish(self, error))
        return false;
    if (call->results.count)
        map_boxes(call);
    /* A sample without windows still has their shape. */
    return call->results.count || self->whole || LIST_ADD(&call->results, (LoomMessage){0}, error);
}

static PyObject *call_chain(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "expected events, boxes and a sample's number");
    Packet *events = as_packet(arguments[0]);
    Packet *boxes = events && arguments[1] != Py_None ? as_packet(arguments[1]) : NULL;
    long long sample = events ? PyLong_AsLongLong(arguments[2]) : 0;
    if (!events || PyErr_Occurred())
        return NULL;
    Call call = {.events = packet_share(events), .grid = events->grid, .sample = sample};
    if (boxes)
        call.boxes = packet_share(boxes);
    return perform((Chain *)self, &call, pass_sample);
}

/* ---- A whole recording ---- */

static bool read_all(Chain *self, Call *call, LoomError *error)
{
    PlanNode *reader = self->plan->nodes;
    reader->values[option_index(reader->type, "path")] = call->path;
    bool good = start(self, error);
    call->direct = self->direct;
    while (good && !direct_has_ended(self->direct))
        good = direct_step(self->direct, error);
    /* A recording without events still has a sensor. */
    return good && finish(self, error) &&
           (call->results.count || LIST_ADD(&call->results, (LoomMessage){0}, error));
}

static PyObject *load(PyObject *self, PyObject *path)
{
    PyObject *bytes = NULL;
    if (!PyUnicode_FSConverter(path, &bytes))
        return NULL;
    PyObject *results = perform((Chain *)self, &(Call){.path = PyBytes_AsString(bytes)}, read_all);
    Py_DECREF(bytes);
    return results;
}

/* ---- Data sets ---- */

static bool read_item(Chain *self, Call *call, LoomError *error)
{
    return start(self, error) &&
           (call->sample < 0 || direct_send_item(self->direct, call->sample, error));
}

static PyObject *item(PyObject *self, PyObject *index)
{
    Call call = {.sample = PyLong_AsLongLong(index)};
    return PyErr_Occurred() ? NULL : perform((Chain *)self, &call, read_item);
}

static PyObject *open_items(PyObject *object, PyObject *unused)
{
    (void)unused;
    Chain *self = (Chain *)object;
    PyObject *nothing = perform(self, &(Call){.sample = -1}, read_item);
    if (!nothing)
        return NULL;
    Py_DECREF(nothing);
    return Py_BuildValue("(LN)", (long long)direct_item_count(self->direct),
                         stream_object(&self->output));
}

/* ---- The object ---- */

static bool has_value(const PlanNode *node, const char *option)
{
    int row = option_index(node->type, option);
    return row >= 0 && node->values[row];
}

static bool takes_whole_samples(const Plan *plan)
{
    bool gives_results = false;
    for (const PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
        if (node->type->traits & LOOM_CUTS_WINDOWS &&
            (has_value(node, "window") || has_value(node, "events")))
            return false;
        gives_results |= strcmp(node->type->name, "python_output") == 0;
    }
    return gives_results;
}

/* A representation also passes on its events, so a stage of events can follow one by mistake. */
static bool check_results_used(const Plan *plan, LoomError *error)
{
    for (const PlanEdge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++) {
        const PlanNode *node = &plan->nodes[edge->from];
        bool used = !(node->type->outputs->kinds & (LOOM_TENSOR | LOOM_COUNTS));
        for (int i = 0; i < plan->edge_count; i++)
            used |= plan->edges[i].from == edge->from && !plan->edges[i].from_port;
        if (!used)
            return loom_fail(error, "%s takes events, so it must come before %s",
                             plan->nodes[edge->to].name, node->name);
    }
    return true;
}

static PyObject *get_whole(PyObject *self, void *unused)
{
    (void)unused;
    return PyBool_FromLong(((Chain *)self)->whole);
}

static PyObject *new_chain(PyTypeObject *class, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *list = NULL, *tuple = NULL, *listener = NULL;
    if (!PyArg_ParseTuple(arguments, "OOO", &list, &tuple, &listener))
        return NULL;
    Arena arena = {0};
    TextList stages;
    PlanRequest request;
    LoomError error;
    Plan *plan = NULL;
    if (texts_of(list, &arena, &stages) && request_of(tuple, &chain_ends, &arena, &request)) {
        locale_t callers = plain_locale_enter();
        plan = plan_chain(stages, &request, &error);
        uselocale(callers);
    }
    arena_free(&arena);
    Chain *self = plan && check_results_used(plan, &error) ? object_new((PyObject *)class) : NULL;
    if (!self) {
        plan_free(plan);
        return raise_error(&error);
    }
    self->request = Py_NewRef(tuple);
    self->listener = Py_NewRef(listener);
    self->plan = plan;
    self->whole = takes_whole_samples(plan);
    return &self->base;
}

static void free_chain(PyObject *object)
{
    Chain *self = (Chain *)object;
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback); /* a Python node's `stop` may run */
    stop(self);
    PyErr_Restore(type, value, traceback);
    buffer_pool_close(self->stacks);
    plan_free(self->plan);
    Py_DECREF(self->listener);
    Py_DECREF(self->request);
    object_free(self);
}

bool chain_register(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"call", (PyCFunction)(void (*)(void))call_chain, METH_FASTCALL, NULL},
        {"load", load, METH_O, NULL},
        {"open", open_items, METH_NOARGS, NULL},
        {"item", item, METH_O, NULL},
        {0}};
    static PyGetSetDef attributes[] = {{.name = "whole", .get = get_whole}, {0}};
    static PyType_Slot slots[] = {{Py_tp_new, new_chain},
                                  {Py_tp_methods, methods},
                                  {Py_tp_getset, attributes},
                                  {Py_tp_dealloc, free_chain},
                                  {0}};
    static PyType_Spec spec = {"evloom._native.Chain", sizeof(Chain), .slots = slots};
    return add_type(module, &spec);
}
