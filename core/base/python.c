#include "base/python.h"

#include <stdlib.h>

__attribute__((weak)) const char *python_interpreter(void)
{
    const char *named = getenv("EVLOOM_PYTHON");
    return named && *named ? named : "python3";
}

__attribute__((weak)) PythonPluginLoader *python_plugin_loader(LoomError *error)
{
    loom_fail(error, "Python nodes run only under the evloom command or its Python package");
    return NULL;
}

const char *own_program(void)
{
    const char *hosted = getenv(HOSTED_PROGRAM_VARIABLE);
    return hosted ? hosted : "/proc/self/exe";
}
