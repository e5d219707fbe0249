#include "runtime/crew.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "runtime/meeting.h"

enum {
    /* So that a flood of notes cannot hold up the beats. */
    NOTES_IN_A_TURN = 256,
    /* A first process that is just leaving may break off one or two with the right key. */
    MAX_REBUFFS = 3,
};

Crew *crew_new(const Plan *plan, const LoomRunSettings *settings, int bell, LoomError *error)
{
    Crew *crew = calloc(1, sizeof *crew);
    int nudge = crew ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (nudge < 0) {
        fail_errno(error, "cannot start");
        free(crew);
        return NULL;
    }
    crew->plan = plan;
    crew->placement = plan->placement;
    crew->settings = settings;
    crew->bell = bell;
    crew->nudge = nudge;
    tcp_init(&crew->tcp, plan->placement, settings->patience);
    shipment_init(&crew->shipment);
    return crew;
}

void crew_free(Crew *crew)
{
    if (!crew)
        return;
    line_close(&crew->line);
    shipment_close(&crew->shipment);
    tcp_close(&crew->tcp);
    close(crew->nudge);
    free(crew);
}

/* ---- Ending ---- */

void crew_end(Crew *crew, const char *cause)
{
    if (atomic_load(&crew->ended))
        return;
    loom_fail(&crew->cause, "%s", cause);
    atomic_store(&crew->ended, true);
    eventfd_write(crew->bell, 1);
}

bool crew_check(const Crew *crew, LoomError *error)
{
    return !atomic_load(&crew->ended) || !*crew->cause.text ||
           loom_fail(error, "%s", crew->cause.text);
}

static void lose(Crew *crew, int process, const char *how)
{
    LoomError cause;
    loom_fail(&cause, "process \"%s\" %s", crew->placement->processes[process].name, how);
    crew->mates[process].has_stopped = true;
    crew_end(crew, cause.text);
}

static void lose_to_hang_up(Crew *crew, int process)
{
    lose(crew, process, "died: its connection closed");
}

/* ---- Serving ---- */

static void tell_all(Crew *crew, NoteType type, const char *text)
{
    NoteHead head = {.type = type, .offset = (uint64_t)crew->signal};
    for (int process = 0; process < crew->placement->process_count; process++) {
        Mate *mate = &crew->mates[process];
        if (mate->present && !line_send(&crew->line, &mate->caller, head, text, strlen(text)))
            lose_to_hang_up(crew, process);
    }
}

static void spread_interrupt(Crew *crew)
{
    if (atomic_exchange(&crew->interrupted, true))
        return;
    tell_all(crew, NOTE_INTERRUPT, "");
    eventfd_write(crew->bell, 1);
}

static int find_mate(const Crew *crew, const Caller *caller)
{
    for (int process = 0; process < crew->placement->process_count; process++)
        if (crew->mates[process].present &&
            memcmp(&crew->mates[process].caller, caller, sizeof *caller) == 0)
            return process;
    return -1;
}

static void hear(Crew *crew, const Note *note)
{
    if (crew->placement->own)
        crew->mates[0].present = true;
    int process = find_mate(crew, &note->caller);
    if (!crew->met || process < 0)
        meeting_hear(crew, note, process);
    if (process < 0)
        return;
    crew->mates[process].silent_beats = 0;
    /* The quickest note says most about the clocks. */
    _Atomic double *lead = &crew->tcp.clock_leads[process];
    if (note->head.type == NOTE_BEAT)
        *lead = fmin(*lead, clock_seconds() - note->head.clock);
    if (note->head.type == NOTE_INTERRUPT) {
        atomic_compare_exchange_strong(&crew->signal, &(int){0}, (int)(note->head.offset % NSIG));
        spread_interrupt(crew);
    }
    if (note->head.type == NOTE_STOP) {
        crew->mates[process].has_stopped = true;
        if (note->bytes || process == 0)
            crew_end(crew, note_text(note).text);
        else
            lose(crew, process, "left before the run was done");
    }
}

static bool hear_notes(Crew *crew)
{
    Note note;
    for (int count = 0; count < NOTES_IN_A_TURN; count++) {
        if (!line_receive(&crew->line, &note))
            return true;
        hear(crew, &note);
        note_close(&note);
    }
    return false;
}

static void follow_connection(Crew *crew, int event)
{
    crew->connected |= event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    if (crew->connected && event == ZMQ_EVENT_DISCONNECTED) {
        /* Its last words come before. */
        while (!hear_notes(crew))
            continue;
        lose_to_hang_up(crew, 0);
    }
    if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH || event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL ||
        (event == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL && ++crew->rebuffs == MAX_REBUFFS)) {
        char how[128];
        snprintf(how, sizeof how, "at %s does not accept this host's key; all need the same one",
                 endpoint_text(crew->first).text);
        lose(crew, 0, how);
    }
}

/* Beats are counted, not timed, so that processes which were all suspended together can go on. */
static void beat(Crew *crew)
{
    double patience = crew->tcp.patience, period = beat_seconds(patience);
    crew->next_beat = clock_seconds() + period;
    tell_all(crew, NOTE_BEAT, "");
    for (int process = 0; process < crew->placement->process_count; process++) {
        Mate *mate = &crew->mates[process];
        if (!mate->present || mate->has_stopped || mate->silent_beats++ * period < patience)
            continue;
        char how[128];
        snprintf(how, sizeof how, "has been silent for %g s: it is stopped, or cut off", patience);
        lose(crew, process, how);
    }
}

void crew_serve(Crew *crew, int waker)
{
    zmq_pollitem_t items[] = {{.fd = waker, .events = ZMQ_POLLIN},
                              {.socket = crew->line.socket, .events = ZMQ_POLLIN},
                              {.socket = crew->line.events, .events = ZMQ_POLLIN}};
    double left = fmax(0, crew->next_beat - clock_seconds());
    zmq_poll(items, crew->line.events ? 3 : 2, (long)ceil(left * 1e3));
    hear_notes(crew);
    for (int event; crew->line.events && (event = ports_next_event(crew->line.events));)
        follow_connection(crew, event);
    if (clock_seconds() >= crew->next_beat)
        beat(crew);
}

static void *watch(void *argument)
{
    Crew *crew = argument;
    pthread_setname_np(pthread_self(), "crew");
    while (!atomic_load(&crew->parting)) {
        if (atomic_load(&crew->interrupting))
            spread_interrupt(crew);
        crew_serve(crew, crew->nudge);
        eventfd_read(crew->nudge, &(eventfd_t){0});
    }
    return NULL;
}

bool crew_watch(Crew *crew, LoomError *error)
{
    return crew->watching = thread_start(&crew->thread, watch, crew, error);
}

void crew_interrupt(Crew *crew, int signal)
{
    atomic_compare_exchange_strong(&crew->signal, &(int){0}, signal);
    if (!atomic_exchange(&crew->interrupting, true))
        eventfd_write(crew->nudge, 1);
}

static bool all_have_stopped(const Crew *crew)
{
    for (int process = 0; process < crew->placement->process_count; process++)
        if (crew->mates[process].present && !crew->mates[process].has_stopped)
            return false;
    return true;
}

/* Closing a connection may discard what it still holds, so each side waits for the other's word. */
void crew_part(Crew *crew, const char *cause)
{
    atomic_store(&crew->parting, true);
    eventfd_write(crew->nudge, 1);
    if (crew->watching)
        pthread_join(crew->thread, NULL);
    eventfd_read(crew->nudge, &(eventfd_t){0});
    crew_end(crew, cause ? cause : "");
    tell_all(crew, NOTE_STOP, cause ? cause : "");
    double deadline = clock_seconds() + (cause ? 1 : crew->tcp.patience);
    while (!all_have_stopped(crew) && clock_seconds() < deadline)
        crew_serve(crew, crew->nudge);
}
