#include "base/interruption.h"

#include <errno.h>
#include <poll.h>

#include "base/cores.h"

/* Keeping it with the thread lets readers know nothing of the runtime. */
static _Thread_local int own_bell = -1;

void interruption_listen(int bell)
{
    own_bell = bell;
}

int interruption_bell(void)
{
    return own_bell;
}

bool interruption_await_input(int descriptor)
{
    struct pollfd items[] = {{.fd = own_bell, .events = POLLIN},
                             {.fd = descriptor, .events = POLLIN}};
    Cores *paused = cores_pause();
    while (poll(items, 2, -1) < 0 && errno == EINTR)
        continue;
    cores_resume(paused);
    return !items[0].revents;
}
