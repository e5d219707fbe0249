#include "native.h"

#include <evloom/run.h>

static PyObject *error_class;

PyObject *text_object(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *raise_error(const LoomError *error)
{
    PyObject *text = PyErr_Occurred() ? NULL : text_object(error->text);
    if (text)
        PyErr_SetObject(error_class, text);
    Py_XDECREF(text);
    return NULL;
}

void *object_new(PyObject *type)
{
    return PyType_GenericAlloc((PyTypeObject *)type, 0);
}

void object_free(void *object)
{
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    PyObject_Free(object);
    Py_DECREF(type);
}

PyObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    return type && PyModule_AddType(module, (PyTypeObject *)type) == 0 ? type : NULL;
}

PyObject *stream_object(const LoomStream *stream)
{
    return Py_BuildValue("(iiiiiiLN(ii))", stream->kind, stream->width, stream->height,
                         stream->channels, stream->bins, stream->stride,
                         (long long)stream->window_us, text_object(stream->classes),
                         stream->sensor.width, stream->sensor.height);
}

bool stream_update(LoomStream *stream, PyObject *fields)
{
    int kind = 0;
    long long window_us = 0;
    const char *classes = NULL;
    if (!PyArg_ParseTuple(fields, "iiiiiiLs(ii):Stream", &kind, &stream->width, &stream->height,
                          &stream->channels, &stream->bins, &stream->stride, &window_us, &classes,
                          &stream->sensor.width, &stream->sensor.height))
        return false;
    stream->kind = (LoomKind)kind;
    stream->window_us = window_us;
    if (snprintf(stream->classes, sizeof stream->classes, "%s", classes) < LOOM_CLASS_NAMES_BYTES)
        return true;
    PyErr_Format(PyExc_ValueError, "the classes' names exceed %d bytes", LOOM_CLASS_NAMES_BYTES);
    return false;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "evloom._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) /* NOLINT: Python fixes this name */
{
    PyObject *module = PyModule_Create(&definition);
    error_class = PyErr_NewExceptionWithDoc(
        "evloom.EvloomError", "A file, an option or a graph was refused, or a run failed.",
        PyExc_RuntimeError, NULL);
    if (module && error_class && PyModule_AddObjectRef(module, "EvloomError", error_class) == 0 &&
        PyModule_AddStringConstant(module, "VERSION", LOOM_VERSION) == 0 &&
        packet_register(module) && node_type_register(module) && node_handle_register(module) &&
        graph_register(module) && chain_register(module) && command_register(module))
        return module;
    Py_XDECREF(module);
    return NULL;
}
