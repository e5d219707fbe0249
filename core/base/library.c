#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

#include "base/shipped.h"

bool library_load(const char *file, const char *const *names, void *pointers, LoomError *error)
{
    /* A wheel brings its own copy, under a name that only this stub knows. */
    Arena arena = {0};
    const char *name = arena_printf(&arena, error, "needs-%s", file);
    const char *stub = name ? shipped_module(name, &arena) : NULL;
    void *library = dlopen(stub ? stub : file, RTLD_LAZY | RTLD_LOCAL);
    arena_free(&arena);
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
