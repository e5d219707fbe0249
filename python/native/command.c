/* Python's side of base/python.h, and the evloom command for graphs that have Python nodes. */
#include "node_type.h"

#include "../../apps/command.h"
#include "base/python.h"
#include "request.h"

static char *interpreter;

const char *python_interpreter(void)
{
    return interpreter;
}

bool fail_with_exception(LoomError *error)
{
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *module = PyImport_ImportModule("evloom.failures");
    PyObject *text =
        module ? PyObject_CallMethod(module, "record", "OO", value, traceback ? traceback : Py_None)
               : NULL;
    const char *cause = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    loom_fail(error, "%s", cause ? cause : "Python failed, and could not say why");
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(module);
    Py_XDECREF(traceback);
    Py_XDECREF(value);
    Py_XDECREF(type);
    return false;
}

/* evloom/plugins.py keeps the types for as long as the interpreter lives. */
static const LoomCatalog *load_plugin(const char *path, Arena *arena, LoomError *error)
{
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *module = PyImport_ImportModule("evloom.plugins");
    PyObject *types = module ? PyObject_CallMethod(module, "types_in_file", "y", path) : NULL;
    const LoomCatalog *catalog = types ? node_types_of(types, NULL, arena) : NULL;
    if (!catalog)
        fail_with_exception(error);
    Py_XDECREF(types);
    Py_XDECREF(module);
    PyGILState_Release(lock);
    return catalog;
}

PythonPluginLoader *python_plugin_loader(LoomError *error)
{
    (void)error;
    return load_plugin;
}

static PyObject *run_command(PyObject *module, PyObject *arguments)
{
    (void)module;
    Arena arena = {0};
    TextList words;
    PyObject *status = NULL;
    if (texts_of(arguments, &arena, &words)) {
        PyThreadState *thread = PyEval_SaveThread();
        int number = command_main(words);
        PyEval_RestoreThread(thread);
        status = PyLong_FromLong(number);
    }
    arena_free(&arena);
    return status;
}

bool command_register(PyObject *module)
{
    static PyMethodDef functions[] = {{"run_command", run_command, METH_O, NULL}, {0}};
    PyObject *executable = PySys_GetObject("executable");
    PyObject *path = executable && PyObject_IsTrue(executable)
                         ? PyUnicode_EncodeFSDefault(executable)
                         : PyBytes_FromString("python3");
    interpreter = path ? strdup(PyBytes_AsString(path)) : NULL;
    Py_XDECREF(path);
    return interpreter && PyModule_AddFunctions(module, functions) == 0;
}
