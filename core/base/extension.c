#include "base/extension.h"

#include <string.h>
#include <strings.h>

bool has_extension(const char *path, const char *extensions)
{
    for (size_t whole = strlen(path); *extensions; extensions += *extensions == '|') {
        size_t length = strcspn(extensions, "|");
        if (length <= whole && strncasecmp(path + whole - length, extensions, length) == 0)
            return true;
        extensions += length;
    }
    return false;
}

int stem_length(const char *path)
{
    const char *dot = strrchr(path, '.');
    return (int)(dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path));
}
