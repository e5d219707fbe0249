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

Awaited interruption_await(int descriptor, double until)
{
    struct pollfd items[] = {{.fd = own_bell, .events = POLLIN},
                             {.fd = descriptor, .events = POLLIN}};
    Cores *paused = until > 0 ? cores_pause() : NULL;
    int ready;
    do
        ready = poll_until(items, 2, until);
    while (ready < 0 && errno == EINTR);
    if (until > 0)
        cores_resume(paused);
    return items[0].revents ? AWAITED_BELL : ready ? AWAITED_INPUT : AWAITED_IN_VAIN;
}

bool interruption_await_input(int descriptor, Idler idler)
{
    Awaited awaited = interruption_await(descriptor, idler.call ? 0 : INFINITY);
    while (awaited == AWAITED_IN_VAIN && idler.call) {
        double until = idler.call(idler.owner);
        awaited = until == IDLER_GIVES_UP ? AWAITED_BELL : interruption_await(descriptor, until);
    }
    return awaited != AWAITED_BELL;
}
