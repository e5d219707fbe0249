/* The graphs, sweeps and weights that come with evloom, in a checkout or installed. */
#ifndef BASE_SHIPPED_H
#define BASE_SHIPPED_H

#include "base/memory.h"

/* Where a kind of file lies, and the extension that its name may leave out. */
typedef struct {
    const char *folder, *extension;
} Shelf;

#define SHELF_GRAPHS ((Shelf){"graphs", ".json"})
#define SHELF_SWEEPS ((Shelf){"sweeps", ".json"})
#define SHELF_WEIGHTS ((Shelf){"models", ".safetensors"})

/* The shelf's folder, or NULL. */
const char *shipped_folder(Shelf shelf, Arena *arena);

/*
 * `path` if a file is there. Otherwise the shipped one that `name` stands for, as "demo",
 * "demo.json" or "graphs/demo.json"; and without one, `path` again, for the reader to complain of.
 */
const char *shipped_unless_there(Shelf shelf, const char *path, const char *name, Arena *arena);

#endif
