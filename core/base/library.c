#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *file, const char *const *names, void *pointers, LoomError *error)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return loom_fail(error, "cannot load a library: %.800s", dlerror());
    for (size_t i = 0; names[i]; i++) {
        void *address = dlsym(library, names[i]);
        if (!address)
            return loom_fail(error, "the library %s has no %s", file, names[i]);
        memcpy((char *)pointers + i * sizeof address, &address, sizeof address);
    }
    return true;
}
