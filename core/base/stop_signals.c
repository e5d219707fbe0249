#include "base/stop_signals.h"

#include <stddef.h>

sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    return signals;
}

sigset_t stop_signals_heeded(void)
{
    sigset_t signals = stop_signals();
    struct sigaction hang_up;
    sigaction(SIGHUP, NULL, &hang_up);
    if (hang_up.sa_handler == SIG_IGN)
        sigdelset(&signals, SIGHUP);
    return signals;
}
