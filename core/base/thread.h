/* Threads of the library's own. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <evloom/node.h>
#include <pthread.h>

/*
 * The thread takes no signals but its own faults: the rest are the caller's, and a closed pipe is
 * to be an error.
 */
bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument, LoomError *error);

#endif
