/*
 * How Python is reached. The library's own answers are in python.c; the command and the Python
 * package each link theirs in its place.
 */
#ifndef BASE_PYTHON_H
#define BASE_PYTHON_H

#include "base/memory.h"

/* The Python that has evloom's package: a path, or a name to look for on PATH. */
const char *python_interpreter(void);

/*
 * The start of a script for -c that imports from the package. Unlike -m, it keeps the working
 * folder off the path, and lets the script explain a missing package.
 */
#define PYTHON_LAUNCHER "import sys\nsys.path = [folder for folder in sys.path if folder]\n"

/* Runs a Python file, and lists the node types that it defines. */
typedef const LoomCatalog *PythonPluginLoader(const char *path, Arena *arena, LoomError *error);

/* NULL where no Python runs. The command then starts again inside one, and so does not return. */
PythonPluginLoader *python_plugin_loader(LoomError *error);

/* Names the command's own file while the command runs inside Python, and for all that it starts. */
#define HOSTED_PROGRAM_VARIABLE "EVLOOM_HOSTED"

/* The file that starts the command again, for a worker or a sweep's run. */
const char *own_program(void);

#endif
