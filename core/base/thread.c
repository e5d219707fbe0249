#include "base/thread.h"

#include <errno.h>
#include <signal.h>

#include "base/error.h"
#include "base/numbers.h"

/* A fault that is blocked kills the process, whatever handler it has. */
static const int own_doing[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGTTIN};

bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument, LoomError *error)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(own_doing); i++)
        sigdelset(&blocked, own_doing[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int reason = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = reason;
    return !reason || fail_errno(error, "cannot start a thread");
}
