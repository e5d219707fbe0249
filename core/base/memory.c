#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20
};

struct ArenaBlock {
    struct ArenaBlock *earlier;
    _Alignas(MEMORY_ALIGNMENT) char bytes[];
};

void *memory_new(size_t bytes, LoomError *error)
{
    /* Huge pages spare large weights and tensors most of their page faults and TLB misses. */
    bool large = bytes >= HUGE_PAGE;
    void *memory = NULL;
    if (bytes > SIZE_MAX / 2 ||
        posix_memalign(&memory, large ? HUGE_PAGE : MEMORY_ALIGNMENT, bytes + MEMORY_ALIGNMENT)) {
        loom_fail(error, "out of memory: %zu bytes were needed", bytes);
        return NULL;
    }
    if (large)
        madvise(memory, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

void *workspace_reserve(Workspace *workspace, size_t bytes, LoomError *error)
{
    if (!workspace->data || workspace->bytes < bytes) {
        free(workspace->data);
        *workspace = (Workspace){memory_new(bytes, error), bytes};
    }
    return workspace->data;
}

void *arena_alloc(Arena *arena, size_t bytes, LoomError *error)
{
    size_t total = bytes > SIZE_MAX / 2 ? bytes : sizeof(struct ArenaBlock) + bytes;
    struct ArenaBlock *block = memory_new(total, error);
    if (!block)
        return NULL;
    block->earlier = arena->latest;
    arena->latest = block;
    return memset(block->bytes, 0, bytes + MEMORY_ALIGNMENT);
}

char *arena_printf(Arena *arena, LoomError *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_alloc(arena, bytes, error);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

void arena_free(Arena *arena)
{
    while (arena->latest) {
        struct ArenaBlock *block = arena->latest;
        arena->latest = block->earlier;
        free(block);
    }
}
