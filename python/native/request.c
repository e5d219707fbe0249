#include "request.h"

#include "node_type.h"

bool texts_of(PyObject *list, Arena *arena, TextList *texts)
{
    LoomError error;
    Py_ssize_t count = PyList_Size(list);
    const char **items =
        count < 0 ? NULL : arena_alloc(arena, (size_t)count * sizeof *items, &error);
    for (Py_ssize_t i = 0; items && i < count; i++) {
        PyObject *bytes = NULL;
        if (!PyUnicode_FSConverter(PyList_GetItem(list, i), &bytes))
            return false;
        items[i] = arena_printf(arena, &error, "%s", PyBytes_AsString(bytes));
        Py_DECREF(bytes);
        if (!items[i])
            return raise_error(&error);
    }
    *texts = (TextList){items, (size_t)count};
    return items || raise_error(&error);
}

bool request_of(PyObject *tuple, const LoomCatalog *more, Arena *arena, PlanRequest *request)
{
    PyObject *settings = NULL, *plugins = NULL, *types = NULL;
    *request = (PlanRequest){0};
    return PyArg_ParseTuple(tuple, "OOO", &settings, &plugins, &types) &&
           texts_of(settings, arena, &request->settings) &&
           texts_of(plugins, arena, &request->plugins) &&
           (request->types = node_types_of(types, more, arena));
}
