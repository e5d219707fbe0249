/* The command as a program of its own. python/native/command.c is the same inside Python. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/python.h"
#include "command.h"

static TextList arguments;

static const char launcher[] = PYTHON_LAUNCHER
    "try: import evloom._native, evloom.command\n"
    "except ImportError as cause: sys.exit(f'evloom: {sys.executable}: {cause}; Python nodes need "
    "evloom\\'s package: pip install its checkout, or name another Python in EVLOOM_PYTHON')\n"
    "evloom.command.host()\n";

/* Returns only if it fails. */
static bool start_again_in_python(LoomError *error)
{
    char path[PATH_MAX];
    const char **words = calloc(arguments.count + 4, sizeof *words);
    if (words && realpath("/proc/self/exe", path) &&
        setenv(HOSTED_PROGRAM_VARIABLE, path, 1) == 0) {
        words[0] = python_interpreter();
        words[1] = "-c";
        words[2] = launcher;
        for (size_t i = 0; i < arguments.count; i++)
            words[3 + i] = arguments.items[i];
        execvp(words[0], (char *const *)words);
    }
    fail_errno(error, "cannot start %.800s", python_interpreter());
    free(words);
    return false;
}

PythonPluginLoader *python_plugin_loader(LoomError *error)
{
    start_again_in_python(error);
    return NULL;
}

int main(int argc, char **argv)
{
    LoomError error;
    arguments = (TextList){(const char *const *)argv + 1, (size_t)argc - 1};
    if (getenv(HOSTED_PROGRAM_VARIABLE) && !start_again_in_python(&error))
        return (int)fail_with(EXIT_FAILED, &error);
    return command_main(arguments);
}
