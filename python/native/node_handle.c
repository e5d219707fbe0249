/* The services of node.h for a Python node. Parameters are copied, so that no array outlives them.
 */
#include "node_type.h"

#include <evloom/live.h>

#include "base/list.h"
#include "packet.h"

typedef struct {
    PyObject base;
    LoomNode *node; /* NULL once it has stopped */
    LIST(LoomParameter *) parameters;
} Handle;

static PyObject *handle_type;

PyObject *node_handle_new(LoomNode *node)
{
    Handle *self = object_new(handle_type);
    if (self)
        self->node = node;
    return (PyObject *)self;
}

void node_handle_close(PyObject *handle)
{
    if (handle)
        ((Handle *)handle)->node = NULL;
}

static LoomNode *node_of(PyObject *handle)
{
    if (!((Handle *)handle)->node)
        PyErr_SetString(PyExc_RuntimeError, "this node has stopped");
    return ((Handle *)handle)->node;
}

static PyObject *warn(PyObject *self, PyObject *arguments)
{
    const char *text = NULL;
    LoomNode *node = node_of(self);
    if (!node || !PyArg_ParseTuple(arguments, "s", &text))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    loom_warn(node, "%s", text);
    PyEval_RestoreThread(thread);
    return Py_NewRef(Py_None);
}

static PyObject *metric(PyObject *self, PyObject *arguments)
{
    const char *name = NULL;
    double value = 0;
    LoomNode *node = node_of(self);
    if (!node || !PyArg_ParseTuple(arguments, "zd", &name, &value))
        return NULL;
    if (name)
        loom_metric(node, name, value);
    else
        loom_loss(node, value);
    return Py_NewRef(Py_None);
}

static PyObject *facts(PyObject *self, PyObject *unused)
{
    (void)unused;
    LoomNode *node = node_of(self);
    if (!node)
        return NULL;
    LoomRound round = loom_round(node);
    return Py_BuildValue("(KLiiLi)", (unsigned long long)loom_seed(node), (long long)round.step,
                         round.training && loom_gets_gradients(node), loom_learns(node),
                         (long long)loom_parameters_version(node), round.steps && !round.training);
}

static PyObject *go_live(PyObject *self, PyObject *unused)
{
    (void)unused;
    LoomNode *node = node_of(self);
    if (node)
        loom_live(node);
    return node ? Py_NewRef(Py_None) : NULL;
}

static PyObject *saved(PyObject *self, PyObject *unused)
{
    (void)unused;
    LoomNode *node = node_of(self);
    size_t count = 0;
    const char *bytes = node ? loom_saved(node, "python", &count) : NULL;
    return node ? Py_BuildValue("y#", bytes, (Py_ssize_t)count) : NULL;
}

static bool read_shape(PyObject *sizes, LoomShape *shape, size_t *count)
{
    if (PyTuple_Size(sizes) > LOOM_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "a parameter may have at most %d axes", LOOM_MAX_RANK);
    *count = 1;
    while (!PyErr_Occurred() && shape->rank < PyTuple_Size(sizes)) {
        shape->sizes[shape->rank] = PyLong_AsLongLong(PyTuple_GetItem(sizes, shape->rank));
        *count *= (size_t)shape->sizes[shape->rank++];
    }
    return !PyErr_Occurred();
}

static const float *floats_of(PyObject *object, size_t count)
{
    const Packet *packet = as_packet(object);
    if (packet && packet->message.bytes != count * sizeof(float))
        PyErr_SetString(PyExc_ValueError, "the parameter has another size");
    return packet && !PyErr_Occurred() ? packet->message.data : NULL;
}

static PyObject *declare(PyObject *object, PyObject *arguments)
{
    Handle *self = (Handle *)object;
    LoomParameterSpec spec = {0};
    PyObject *sizes = NULL, *values = NULL;
    int statistic = 0;
    size_t count = 0;
    if (!node_of(object) ||
        !PyArg_ParseTuple(arguments, "sOOp", &spec.name, &sizes, &values, &statistic) ||
        !read_shape(sizes, &spec.shape, &count) || !(spec.start = floats_of(values, count)))
        return NULL;
    spec.statistic = statistic;
    LoomError error;
    PyThreadState *thread = PyEval_SaveThread();
    LoomParameter *parameter = loom_parameter(self->node, &spec, &error);
    PyEval_RestoreThread(thread);
    if (!parameter || !LIST_ADD(&self->parameters, parameter, &error))
        return raise_error(&error);
    return PyLong_FromSize_t(self->parameters.count - 1);
}

static LoomParameter *parameter_at(PyObject *object, Py_ssize_t index)
{
    const Handle *self = (Handle *)object;
    if (node_of(object) && (size_t)index >= self->parameters.count)
        PyErr_SetString(PyExc_IndexError, "there is no such parameter");
    return PyErr_Occurred() ? NULL : self->parameters.items[index];
}

static PyObject *read_values(PyObject *self, PyObject *index)
{
    const LoomParameter *parameter = parameter_at(self, PyLong_AsSsize_t(index));
    return parameter ? packet_of_bytes(parameter->values, parameter->count * sizeof(float)) : NULL;
}

/* Replaces the values of a statistic, or adds to the gradient of anything else. */
static PyObject *update(PyObject *self, PyObject *arguments)
{
    Py_ssize_t index = 0;
    PyObject *packet = NULL;
    int statistic = 0;
    if (!PyArg_ParseTuple(arguments, "nOp", &index, &packet, &statistic))
        return NULL;
    LoomParameter *parameter = parameter_at(self, index);
    const float *given = parameter ? floats_of(packet, parameter->count) : NULL;
    if (!given)
        return NULL;
    if (statistic)
        memcpy(parameter->values, given, parameter->count * sizeof *given);
    for (size_t i = 0; !statistic && parameter->gradient && i < parameter->count; i++)
        parameter->gradient[i] += given[i];
    return Py_NewRef(Py_None);
}

static void free_handle(PyObject *self)
{
    free(((Handle *)self)->parameters.items);
    object_free(self);
}

bool node_handle_register(PyObject *module)
{
    static PyMethodDef methods[] = {{"warn", warn, METH_VARARGS, NULL},
                                    {"metric", metric, METH_VARARGS, NULL},
                                    {"facts", facts, METH_NOARGS, NULL},
                                    {"go_live", go_live, METH_NOARGS, NULL},
                                    {"saved", saved, METH_NOARGS, NULL},
                                    {"declare", declare, METH_VARARGS, NULL},
                                    {"read", read_values, METH_O, NULL},
                                    {"update", update, METH_VARARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, free_handle}, {0}};
    static PyType_Spec spec = {"evloom._native.Handle", sizeof(Handle),
                               .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION, .slots = slots};
    return (handle_type = add_type(module, &spec));
}
