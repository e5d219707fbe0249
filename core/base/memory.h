/* Aligned memory, alone or in an arena that is freed all at once. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <evloom/node.h>

enum {
    MEMORY_ALIGNMENT = 64
};

/* Not cleared; MEMORY_ALIGNMENT bytes past the end may be read. Give it to free(). */
void *memory_new(size_t bytes, LoomError *error);

/* Memory that is used again and again, and grows to the largest need. Zeroed, it is empty. */
typedef struct {
    void *data; /* give it to free() */
    size_t bytes;
} Workspace;

/* As memory_new(). The contents are lost when it has to grow. */
void *workspace_reserve(Workspace *workspace, size_t bytes, LoomError *error);

/* Zeroed, it is an empty arena. It belongs to one thread at a time. */
typedef struct {
    struct ArenaBlock *latest;
} Arena;

/* As memory_new(), but zeroed, and freed with the arena. */
void *arena_alloc(Arena *arena, size_t bytes, LoomError *error);

char *arena_printf(Arena *arena, LoomError *error, const char *format, ...) LOOM_PRINTF(3);

void arena_free(Arena *arena);

#endif
