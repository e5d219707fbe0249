#include "sweep/inputs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

size_t inputs_find(const Sweep *sweep, const char *path)
{
    size_t index = 0;
    while (index < sweep->inputs.count && strcmp(sweep->inputs.items[index].path, path) != 0)
        index++;
    return index;
}

const char *inputs_add(Sweep *sweep, Run *run, const char *path, LoomError *error)
{
    size_t index = inputs_find(sweep, path), known = 0;
    Input input = {0};
    if (index == sweep->inputs.count &&
        !((input.path = arena_printf(&sweep->arena, error, "%s", path)) &&
          digest_of_input(path, DIGEST_STAMPS, &input.stamp, error) &&
          digest_of_input(path, DIGEST_CONTENTS, &input.digest, error) &&
          LIST_ADD(&sweep->inputs, input, error)))
        return NULL;
    while (known < run->inputs.count && run->inputs.items[known] != index)
        known++;
    bool noted = known < run->inputs.count || LIST_ADD(&run->inputs, index, error);
    return noted ? sweep->inputs.items[index].digest.text : NULL;
}

bool inputs_check(const Sweep *sweep, const Run *run, LoomError *error)
{
    for (size_t i = 0; i < run->inputs.count; i++) {
        const Input *input = &sweep->inputs.items[run->inputs.items[i]];
        Digest stamp;
        if (!digest_of_input(input->path, DIGEST_STAMPS, &stamp, error))
            return false;
        if (strcmp(stamp.text, input->stamp.text) != 0)
            return loom_fail(error, "%.800s has changed since the sweep began; start it again",
                             input->path);
    }
    return true;
}

bool run_uses_plugin(const Sweep *sweep, const Run *run, const char *plugin)
{
    char path[PATH_MAX];
    bool found = realpath(plugin, path), used = false;
    for (size_t i = 0; found && i < run->inputs.count; i++)
        used |= strcmp(sweep->inputs.items[run->inputs.items[i]].path, path) == 0;
    return used;
}
