/* Lets an interrupt end a source's wait for input, and a failed run any wait of its nodes. */
#ifndef BASE_INTERRUPTION_H
#define BASE_INTERRUPTION_H

#include <evloom/node.h>
#include <stdatomic.h>
#include <stdbool.h>

/* A request that a run end early. */
typedef struct {
    int event; /* an eventfd, which is readable from then on */
    atomic_bool raised;
    atomic_int signal; /* the first that asked for it, or 0 */
} Interrupt;

/* Safe in a signal handler. `signal` may be 0. */
void interrupt_raise(Interrupt *interrupt, int signal);

/* From now on this thread's waits for input end once `event` is readable, and others at `stop`. */
void interruption_listen(int event, int stop);

/*
 * Waits for these events of poll(), or so many seconds. The descriptor may be -1. It is false, with
 * ECANCELED, once the run is stopping. The caller has paused its core.
 */
bool interruption_poll(int descriptor, short events, double seconds);

/* This thread's event, or -1, which poll() passes over. */
int interruption_event(void);

/* A host that runs nodes on its own thread says by this whether long work on a file may go on. */
typedef bool InterruptionCheck(LoomError *error);

/* Sets this thread's, which may be NULL, and gives the one before. */
InterruptionCheck *interruption_set_check(InterruptionCheck *check);
bool interruption_check(LoomError *error);

typedef enum {
    AWAITED_INPUT,
    AWAITED_IN_VAIN,
    AWAITED_INTERRUPT,
} Awaited;

/* Waits, without a core, for input or a time of clock_seconds(). They may be -1 and INFINITY. */
Awaited interruption_await(int descriptor, double until);

/*
 * What a source does whenever it finds no input. The call returns the time at which to call again
 * if there is still none, or IDLER_GIVES_UP, which ends the wait as an interrupt would.
 */
typedef struct {
    double (*call)(void *owner);
    void *owner;
    double *woken; /* gets the time at which a wait ended, ahead of the wait for a core */
} Idler;

#define IDLER_GIVES_UP (-1.0)

/* Waits for input for as long as it takes. `idler` may be zeroed. False if it is interrupted. */
bool interruption_await_input(int descriptor, Idler idler);

#endif
