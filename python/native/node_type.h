/* A node type whose callbacks are methods of a Python object; evloom/node_host.py has those. */
#ifndef NATIVE_NODE_TYPE_H
#define NATIVE_NODE_TYPE_H

#include "native.h"

#include "base/memory.h"

enum {
    PYTHON_MAX_OPTIONS = 64
};

typedef struct {
    PyObject base;
    LoomNodeType type;
    PyObject *factory; /* makes the object from a handle and the options' values */
    LoomPort inputs[LOOM_MAX_PORTS + 1], outputs[LOOM_MAX_PORTS + 1];
    LoomOption options[PYTHON_MAX_OPTIONS + 1];
    Arena texts;
} NodeType;

typedef union {
    bool flag;
    int choice;
    int64_t integer;
    double number;
    LoomSensor size;
    const char *text;
} OptionValue;

/* The types of a Python list, which must outlast the catalog, and any of `more`. */
const LoomCatalog *node_types_of(PyObject *list, const LoomCatalog *more, Arena *arena);

/* Gives the type its state and callbacks. A node's state begins with its OptionValues. */
void python_node_complete(LoomNodeType *type, bool has_backward);

/* What a node's object may ask of the runtime, until node_handle_close(). */
PyObject *node_handle_new(LoomNode *node);
void node_handle_close(PyObject *handle);

/* Takes the pending exception as the cause, and returns false. */
bool fail_with_exception(LoomError *error);

#endif
