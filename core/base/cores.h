/*
 * One host's budget of cores. A thread takes a core while it computes, and may borrow the idle
 * ones to split its work. Threads without a core sleep.
 */
#ifndef BASE_CORES_H
#define BASE_CORES_H

#include <evloom/node.h>

enum {
    CORES_LIMIT = 1024
};

typedef struct Cores Cores;

/* How many cores this process may use: its processors, or its CPU quota rounded up. */
int cores_available(void);

Cores *cores_new(int count, LoomError *error);

/* One core, which no other process shares, not even a fork. It has no descriptor. */
Cores *cores_new_private(LoomError *error);

/*
 * A file descriptor through which other processes share the budget: a memfd, of which it takes
 * less than a MiB. It closes on exec.
 */
int cores_descriptor(const Cores *cores);

/* Joins another process's budget, and takes over the descriptor. */
Cores *cores_join(int descriptor, LoomError *error);

/* NULL is harmless. */
void cores_free(Cores *cores);

/* Waits for a core. */
void cores_take(Cores *cores);

void cores_give(Cores *cores);

/* Enlarges the budget, for all that share it. */
void cores_add(Cores *cores, int count);

/* Around a call that may block: gives up this thread's core, if any, and takes one again. */
Cores *cores_pause(void);
void cores_resume(Cores *paused);

/*
 * Runs work(context, chunk) for each chunk, on this thread and on the cores that are or fall idle
 * in the budget from which it has its own. A thread without a core runs them all itself.
 */
void cores_split(size_t chunks, void (*work)(void *context, size_t chunk), void *context);

/*
 * Scratch memory of the core that this thread holds, aligned and not cleared. It lasts until the
 * next call, and so serves one chunk. Without a core, or without memory, it is NULL.
 */
void *cores_scratch(size_t bytes);

/* As cores_split(), with scratch memory for each chunk. It fails only if that runs out. */
bool cores_split_with_scratch(size_t chunks, size_t bytes,
                              void (*work)(void *context, size_t chunk, void *scratch),
                              void *context, LoomError *error);

#endif
