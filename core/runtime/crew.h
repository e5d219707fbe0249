/*
 * The processes of a run that were started apart, by hand or by a cluster's launcher. Each keeps a
 * line to the first, on which they meet, show that they live, and learn how the run has ended.
 */
#ifndef RUNTIME_CREW_H
#define RUNTIME_CREW_H

#include "runtime/mpi.h"
#include "runtime/shipment.h"
#include "runtime/tcp.h"

/* The other end of a line. */
typedef struct {
    Caller caller;
    bool present;
    bool has_stopped; /* or is lost */
    int silent_beats;
} Mate;

/* Between crew_watch() and crew_part() a thread of its own has all that is not atomic or `tcp`. */
typedef struct {
    const Plan *plan;
    const Placement *placement;
    const LoomRunSettings *settings;
    Line line;
    Endpoint first;
    Tcp tcp;
    Mpi mpi;
    Shipment shipment;
    Mate mates[PLACEMENT_MAX_PROCESSES]; /* the first has all the others, and they only the first */
    bool connected;                      /* to the first */
    int rebuffs;                         /* handshakes with it that failed */
    bool met;
    double next_beat;

    pthread_t thread;
    bool watching;
    int nudge; /* wakes the thread when one of the next two has been set */
    atomic_bool interrupting, parting;
    int bell; /* it rings this when it has set one of the next two */
    atomic_bool interrupted, ended;
    atomic_int signal; /* of the interrupt, or 0 */
    LoomError cause;   /* once it has ended: why, or empty if the run is done */
} Crew;

/* For a plan with a placement. `bell` is an eventfd. End with crew_part(), then crew_free(). */
Crew *crew_new(const Plan *plan, const LoomRunSettings *settings, int bell, LoomError *error);

/* Deals with what comes until the next beat is due, or `waker` is readable. */
void crew_serve(Crew *crew, int waker);

/* Only the first cause counts. */
void crew_end(Crew *crew, const char *cause);

/* False, with the cause, once the run has failed anywhere. */
bool crew_check(const Crew *crew, LoomError *error);

/* From now on the lines are served however busy the process is. */
bool crew_watch(Crew *crew, LoomError *error);

/* Passes an interrupt on to all the others. */
void crew_interrupt(Crew *crew, int signal);

/* Tells the others that the run is done, or if there is a cause that it has failed. */
void crew_part(Crew *crew, const char *cause);

/* NULL is harmless. */
void crew_free(Crew *crew);

#endif
