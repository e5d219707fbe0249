/*
 * Memory that the processes of one machine share, in a file that has no name. The kernel frees it
 * with the last of them, however they end. A place in it means the same to all.
 */
#ifndef BASE_SHARED_MEMORY_H
#define BASE_SHARED_MEMORY_H

#include <evloom/node.h>

typedef struct SharedMemory SharedMemory;

/* Uses a memfd past its first MiB, which stays the caller's, as does the descriptor. */
SharedMemory *shared_memory_new(int descriptor, LoomError *error);

/* Maps the whole of another program's memfd, which must be sealed against shrinking. */
SharedMemory *shared_memory_adopt(int descriptor, LoomError *error);

/* In adopted memory: part `index` of `parts` equal ones, or NULL if `bytes` would not fit it. */
char *shared_memory_part(const SharedMemory *memory, size_t index, size_t parts, size_t bytes);

/* Ends this process's view of it. NULL is harmless. */
void shared_memory_free(SharedMemory *memory);

/*
 * The place of zeroed bytes, aligned to 64, that are never given out again. Pages cost nothing
 * until they are touched. It is 0 if the system refuses, as under `ulimit -f` or `ulimit -v`; the
 * calling thread must have SIGXFSZ blocked.
 */
uint64_t shared_memory_reserve(SharedMemory *memory, size_t bytes);

/* Where a place that any process has reserved lies in this one. */
void *shared_memory_at(SharedMemory *memory, uint64_t place, LoomError *error);

#endif
