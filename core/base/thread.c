#include "base/thread.h"

#include <errno.h>
#include <signal.h>

#include "base/error.h"

bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument, LoomError *error)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int reason = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = reason;
    return !reason || fail_errno(error, "cannot start a thread");
}
