/* A graph that runs on threads of its own, as the command runs it. */
#include "request.h"

#include <evloom/run.h>

#include "base/plain_locale.h"
#include "base/shipped.h"

typedef struct {
    PyObject base;
    PyObject *request; /* which holds the plan's Python types */
    PyObject *listener;
    Plan *plan;
    LoomRun *run;
} Graph;

static void tell(Graph *self, const char *what, const char *text, double value)
{
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = PyObject_CallFunction(self->listener, "sNd", what, text_object(text), value);
    if (!result)
        PyErr_WriteUnraisable(self->listener);
    Py_XDECREF(result);
    PyGILState_Release(lock);
}

static void on_warning(void *self, const char *text)
{
    tell(self, "warning", text, 0);
}

static void on_news(void *self, const char *text)
{
    tell(self, "news", text, 0);
}

static void on_metric(void *self, const char *name, double value)
{
    tell(self, "metric", name, value);
}

static void on_failure(void *self, const char *cause)
{
    tell(self, "failure", cause, 0);
}

/* Without `text` the words are a chain's stages, and else the one path that the text came from. */
static bool load(Graph *self, TextList words, const char *text, const PlanRequest *request,
                 int threads, LoomError *error)
{
    locale_t callers = plain_locale_enter();
    self->plan = text ? plan_load_text(words.items[0], text, request, error)
                      : plan_chain(words, request, error);
    uselocale(callers);
    LoomRunSettings settings = {.threads = threads,
                                .placement = LOOM_PLACE_THREADS,
                                .context = self,
                                .on_warning = on_warning,
                                .on_news = on_news,
                                .on_metric = on_metric,
                                .on_failure = on_failure};
    return self->plan && (self->run = loom_run_new(self->plan, &settings, error));
}

static PyObject *new_graph(PyTypeObject *class, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *list = NULL, *tuple = NULL, *listener = NULL;
    const char *text = NULL;
    int threads = 0;
    if (!PyArg_ParseTuple(arguments, "OzOiO", &list, &text, &tuple, &threads, &listener))
        return NULL;
    Arena arena = {0};
    TextList words;
    PlanRequest request;
    Graph *self = texts_of(list, &arena, &words) && request_of(tuple, NULL, &arena, &request)
                      ? object_new((PyObject *)class)
                      : NULL;
    if (self) {
        self->request = Py_NewRef(tuple);
        self->listener = Py_NewRef(listener);
        LoomError error;
        PyThreadState *thread = PyEval_SaveThread();
        bool loaded = load(self, words, text, &request, threads, &error);
        PyEval_RestoreThread(thread);
        if (!loaded) {
            Py_CLEAR(self);
            raise_error(&error);
        }
    }
    arena_free(&arena);
    return (PyObject *)self;
}

static PyObject *execute(PyObject *self, PyObject *unused)
{
    (void)unused;
    LoomError error;
    PyThreadState *thread = PyEval_SaveThread();
    bool done = loom_run_execute(((Graph *)self)->run, &error);
    PyEval_RestoreThread(thread);
    return done ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyObject *stop(PyObject *self, PyObject *number)
{
    long signal = PyLong_AsLong(number);
    if (signal > 0)
        loom_run_signal(((Graph *)self)->run, (int)signal);
    else if (signal == 0)
        loom_run_abort(((Graph *)self)->run);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static void free_graph(PyObject *object)
{
    Graph *self = (Graph *)object;
    loom_run_free(self->run);
    plan_free(self->plan);
    Py_XDECREF(self->listener);
    Py_XDECREF(self->request);
    object_free(self);
}

/* The file that `evloom run` would take a name for. */
static PyObject *find_graph(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &name))
        return NULL;
    Arena arena = {0};
    PyObject *path =
        PyUnicode_DecodeFSDefault(shipped_unless_there(SHELF_GRAPHS, name, name, &arena));
    arena_free(&arena);
    return path;
}

static PyObject *graphs_folder(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    Arena arena = {0};
    const char *folder = shipped_folder(SHELF_GRAPHS, &arena);
    PyObject *path = folder ? PyUnicode_DecodeFSDefault(folder)
                            : raise_error(&(LoomError){"the shipped graphs are not installed"});
    arena_free(&arena);
    return path;
}

bool graph_register(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"execute", execute, METH_NOARGS, NULL}, {"stop", stop, METH_O, NULL}, {0}};
    static PyType_Slot slots[] = {
        {Py_tp_new, new_graph}, {Py_tp_methods, methods}, {Py_tp_dealloc, free_graph}, {0}};
    static PyType_Spec spec = {"evloom._native.Graph", sizeof(Graph), .slots = slots};
    static PyMethodDef functions[] = {{"find_graph", find_graph, METH_VARARGS, NULL},
                                      {"graphs_folder", graphs_folder, METH_NOARGS, NULL},
                                      {0}};
    return add_type(module, &spec) && PyModule_AddFunctions(module, functions) == 0;
}
