#include "base/interruption.h"

#include <errno.h>
#include <evloom/live.h>
#include <math.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/cores.h"

/* Keeping it with the thread lets readers know nothing of the runtime. */
static _Thread_local int own_event = -1, own_stop = -1;
static _Thread_local InterruptionCheck *own_check;

void interrupt_raise(Interrupt *interrupt, int signal)
{
    int saved = errno;
    atomic_compare_exchange_strong(&interrupt->signal, &(int){0}, signal);
    interrupt->raised = true;
    eventfd_write(interrupt->event, 1);
    errno = saved;
}

void interruption_listen(int event, int stop)
{
    own_event = event;
    own_stop = stop;
}

int interruption_event(void)
{
    return own_event;
}

InterruptionCheck *interruption_set_check(InterruptionCheck *check)
{
    InterruptionCheck *before = own_check;
    own_check = check;
    return before;
}

bool interruption_check(LoomError *error)
{
    return !own_check || own_check(error);
}

static Awaited await_either(int event, struct pollfd other, double until)
{
    struct pollfd items[] = {{.fd = event, .events = POLLIN}, other};
    int ready;
    do {
        double left = fmax(until - clock_seconds(), 0), finite = isinf(left) ? 0 : left;
        struct timespec span = {(time_t)finite, (long)(1e9 * fmod(finite, 1))};
        ready = ppoll(items, 2, isinf(left) ? NULL : &span, NULL);
    } while (ready < 0 && errno == EINTR);
    return items[0].revents ? AWAITED_INTERRUPT : ready ? AWAITED_INPUT : AWAITED_IN_VAIN;
}

static Awaited look(int descriptor, double until)
{
    return await_either(own_event, (struct pollfd){.fd = descriptor, .events = POLLIN}, until);
}

bool interruption_poll(int descriptor, short events, double seconds)
{
    struct pollfd item = {.fd = descriptor, .events = events};
    if (await_either(own_stop, item, clock_seconds() + seconds) != AWAITED_INTERRUPT)
        return true;
    errno = ECANCELED;
    return false;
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
        return interruption_await(descriptor, INFINITY) != AWAITED_INTERRUPT;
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
    return awaited != AWAITED_INTERRUPT;
}

double loom_now(void)
{
    return clock_seconds();
}

bool loom_wait(int descriptor, double until, bool *readable)
{
    Awaited awaited = interruption_await(descriptor, until);
    if (readable)
        *readable = awaited == AWAITED_INPUT;
    return awaited != AWAITED_INTERRUPT;
}
