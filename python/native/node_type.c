#include "node_type.h"

static PyObject *node_type_type;

static bool keep_text(NodeType *self, const char **text)
{
    LoomError error;
    return !*text || (*text = arena_printf(&self->texts, &error, "%s", *text)) ||
           raise_error(&error);
}

static bool check_length(PyObject *list, int most, const char *what)
{
    if (PyList_Size(list) > most)
        PyErr_Format(PyExc_ValueError, "a node may have at most %d %s", most, what);
    return !PyErr_Occurred();
}

static bool read_ports(NodeType *self, PyObject *list, LoomPort *ports)
{
    if (!check_length(list, LOOM_MAX_PORTS, "ports on a side"))
        return false;
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        int optional = 0;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "sIp", &ports[i].name, &ports[i].kinds,
                              &optional) ||
            !keep_text(self, &ports[i].name))
            return false;
        ports[i].optional = optional;
        ports[i].about = "";
    }
    return true;
}

static bool read_options(NodeType *self, PyObject *list)
{
    if (!check_length(list, PYTHON_MAX_OPTIONS, "options"))
        return false;
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        LoomOption *option = &self->options[i];
        int type = 0, unbound = 0;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "sizsddzp", &option->name, &type,
                              &option->fallback, &option->about, &option->min, &option->max,
                              &option->choices, &unbound) ||
            !keep_text(self, &option->name) || !keep_text(self, &option->fallback) ||
            !keep_text(self, &option->about) || !keep_text(self, &option->choices))
            return false;
        option->type = (LoomOptionType)type;
        option->offset = (size_t)i * sizeof(OptionValue);
        option->unbound = unbound;
    }
    return true;
}

static PyObject *new_node_type(PyTypeObject *class, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    NodeType *self = object_new((PyObject *)class);
    if (!self)
        return NULL;
    LoomNodeType *type = &self->type;
    *type =
        (LoomNodeType){.inputs = self->inputs, .outputs = self->outputs, .options = self->options};
    PyObject *inputs = NULL, *outputs = NULL, *options = NULL, *factory = NULL;
    int has_backward = 0;
    if (!PyArg_ParseTuple(arguments, "ssOOOIpO", &type->name, &type->about, &inputs, &outputs,
                          &options, &type->traits, &has_backward, &factory) ||
        !keep_text(self, &type->name) || !keep_text(self, &type->about) ||
        !read_ports(self, inputs, self->inputs) || !read_ports(self, outputs, self->outputs) ||
        !read_options(self, options)) {
        Py_DECREF(self);
        return NULL;
    }
    self->factory = Py_NewRef(factory);
    python_node_complete(type, has_backward);
    return &self->base;
}

static void free_node_type(PyObject *object)
{
    NodeType *self = (NodeType *)object;
    Py_XDECREF(self->factory);
    arena_free(&self->texts);
    object_free(self);
}

const LoomCatalog *node_types_of(PyObject *list, const LoomCatalog *more, Arena *arena)
{
    LoomError error;
    Py_ssize_t count = PyList_Size(list), extra = more ? more->end - more->first : 0;
    LoomCatalog *catalog = count < 0 ? NULL : arena_alloc(arena, sizeof *catalog, &error);
    const LoomNodeType **types =
        catalog ? arena_alloc(arena, (size_t)(count + extra) * sizeof(void *), &error) : NULL;
    if (!types) {
        raise_error(&error);
        return NULL;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        if (!Py_IS_TYPE(item, (PyTypeObject *)node_type_type)) {
            PyErr_SetString(PyExc_TypeError, "expected node types");
            return NULL;
        }
        types[i] = &((NodeType *)item)->type;
    }
    for (Py_ssize_t i = 0; i < extra; i++)
        types[count + i] = more->first[i];
    *catalog = (LoomCatalog){LOOM_INTERFACE, types, types + count + extra};
    return catalog;
}

bool node_type_register(PyObject *module)
{
    static PyType_Slot slots[] = {{Py_tp_new, new_node_type}, {Py_tp_dealloc, free_node_type}, {0}};
    static PyType_Spec spec = {"evloom._native.NodeType", sizeof(NodeType), .slots = slots};
    return (node_type_type = add_type(module, &spec));
}
