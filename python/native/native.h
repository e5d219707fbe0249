/*
 * The extension module evloom._native, whose interface is in python/evloom/_native.pyi. It keeps
 * to Python's stable ABI and needs no header of NumPy, so one build serves every later version.
 */
#ifndef NATIVE_NATIVE_H
#define NATIVE_NATIVE_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <evloom/node.h>

/* Raises EvloomError, unless an exception is already on its way. Returns NULL. */
PyObject *raise_error(const LoomError *error);

/* Text of the library's, in which a path may be any bytes. */
PyObject *text_object(const char *text);

/* A zeroed instance, and the last step of its tp_dealloc. */
void *object_new(PyObject *type);
void object_free(void *object);

/* Adds a type to the module, and gives a reference that lasts. */
PyObject *add_type(PyObject *module, PyType_Spec *spec);

/* To and from the fields of evloom.Stream. The second changes only what such a tuple has. */
PyObject *stream_object(const LoomStream *stream);
bool stream_update(LoomStream *stream, PyObject *fields);

/* Each file's part of the module. */
bool packet_register(PyObject *module);
bool node_type_register(PyObject *module);
bool node_handle_register(PyObject *module);
bool graph_register(PyObject *module);
bool chain_register(PyObject *module);
bool command_register(PyObject *module);

#endif
