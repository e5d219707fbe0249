/* The graphs, sweeps, weights and modules that come with evloom, in a checkout or installed. */
#ifndef BASE_SHIPPED_H
#define BASE_SHIPPED_H

#include "base/memory.h"

/* Where a kind of file lies, and the extension that its name may leave out. */
typedef struct {
    const char *folder, *extension;
} Shelf;

#define SHELF_GRAPHS ((Shelf){"graphs", ".json"})
#define SHELF_SWEEPS ((Shelf){"sweeps", ".json"})

/* The shelf's folder, or NULL. */
const char *shipped_folder(Shelf shelf, Arena *arena);

/* The path of one of our own shared objects, or NULL. */
const char *shipped_module(const char *name, Arena *arena);

/*
 * `path` if a file is there. Otherwise the shipped one that `name` stands for, as "demo",
 * "demo.json" or "graphs/demo.json"; and without one, `path` again, for the reader to complain of.
 */
const char *shipped_unless_there(Shelf shelf, const char *path, const char *name, Arena *arena);

/* A shipped file's path within its shelf, such as "parts/hybrid.json"; NULL for any other file. */
const char *shipped_name(Shelf shelf, const char *path, Arena *arena);

/*
 * As shipped_unless_there(), for a name in the file `naming`, which the file `own` has led to. A
 * copy of the shipped file comes first, where it lies beside `own` as it does in the shelf.
 */
const char *shipped_unless_copied(Shelf shelf, const char *path, const char *name,
                                  const char *naming, const char *own, Arena *arena);

/* As shipped_unless_there() for weights; but a missing "demo.safetensors" was meant to be the
 * user's own. */
const char *shipped_weights(const char *path, Arena *arena);

#endif
