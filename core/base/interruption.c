#include "base/interruption.h"

#include <errno.h>
#include <math.h>
#include <poll.h>

#include "base/clock.h"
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

static int poll_until(struct pollfd *items, nfds_t count, double until)
{
    double left = fmax(until - clock_seconds(), 0);
    if (isinf(left))
        return poll(items, count, -1);
    struct timespec span = {(time_t)left, (long)(1e9 * fmod(left, 1))};
    return ppoll(items, count, &span, NULL);
}

static Awaited look(int descriptor, double until)
{
    struct pollfd items[] = {{.fd = own_bell, .events = POLLIN},
                             {.fd = descriptor, .events = POLLIN}};
    int ready;
    do
        ready = poll_until(items, 2, until);
    while (ready < 0 && errno == EINTR);
    return items[0].revents ? AWAITED_BELL : ready ? AWAITED_INPUT : AWAITED_IN_VAIN;
}

Awaited interruption_await(int descriptor, double until)
{
    Cores *paused = cores_pause();
    Awaited awaited = look(descriptor, until);
    cores_resume(paused);
    return awaited;
}

bool interruption_await_input(int descriptor, Idler idler)
{
    if (!idler.call)
        return interruption_await(descriptor, INFINITY) != AWAITED_BELL;
    /* Input may come while a core is awaited, so the idler is called only after a fresh look. */
    Awaited awaited;
    while ((awaited = look(descriptor, 0)) == AWAITED_IN_VAIN) {
        double until = idler.call(idler.owner);
        if (until == IDLER_GIVES_UP)
            return false;
        Cores *paused = cores_pause();
        look(descriptor, until);
        *idler.woken = clock_seconds();
        cores_resume(paused);
    }
    return awaited != AWAITED_BELL;
}
