#include "runtime/meeting.h"

#include <math.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "graph/compare.h"
#include "graph/nearest.h"
#include "runtime/launcher.h"
#include "runtime/wire.h"

enum {
    USUAL_PORT = 7460
};

/* The start of a NOTE_HELLO. The plan's text follows. */
typedef struct {
    char name[PLAN_MAX_NAME + 1];
    int32_t process, process_count;
    uint32_t host;
    uint16_t ports[CONNECTION_COUNT];
    uint8_t wants_stats, wants_trace;
} Hello;

static const char *name_of(const Crew *crew, int process)
{
    return crew->placement->processes[process].name;
}

/* ---- The first process ---- */

static bool open_door(Crew *crew, const Key *key, Venue *venue, LoomError *error)
{
    Endpoint door = {.port = venue->port};
    if (!key_new(&crew->tcp.directory.key, error) ||
        !ports_resolve(*venue->host ? venue->host : NULL, &door.host, error) ||
        !line_listen(&crew->line, &door, key, error))
        return false;
    venue->port = door.port;
    crew->first = door;
    crew->tcp.directory.tracing = crew->settings->trace != NULL;
    crew->tcp.first_host = door.host ? door.host : INADDR_LOOPBACK;
    return crew->placement->copies || tcp_listen(&crew->tcp, crew->plan, door.host, error);
}

static bool check_hello(const Crew *crew, const Note *note, Hello *hello, LoomError *error)
{
    if (note->head.version != WIRE_VERSION)
        return loom_fail(error, "it speaks version %d of the wire, and the first process %d",
                         note->head.version, WIRE_VERSION);
    if (note->bytes < sizeof *hello)
        return loom_fail(error, "its hello is malformed");
    memcpy(hello, note->body, sizeof *hello);
    hello->name[PLAN_MAX_NAME] = '\0';
    if (!plan_compare(crew->plan, note->body + sizeof *hello, note->bytes - sizeof *hello, error))
        return false;
    if (hello->process_count != crew->placement->process_count || hello->process < 1 ||
        hello->process >= hello->process_count ||
        strcmp(hello->name, name_of(crew, hello->process)) != 0)
        return loom_fail(error, "its placement lists other processes, or in another order");
    if ((hello->wants_stats && !crew->settings->stats) ||
        (hello->wants_trace && !crew->settings->trace))
        return loom_fail(
            error, "--stats and --trace must be given to the first process, which writes them");
    return !crew->mates[hello->process].present ||
           loom_fail(error, "a process of that name has already come");
}

static void seat(Crew *crew, const Note *note, const Hello *hello)
{
    Directory *directory = &crew->tcp.directory;
    directory->hosts[hello->process] = hello->host;
    for (int connection = 0; connection < CONNECTION_COUNT; connection++)
        if (!directory->ports[connection])
            directory->ports[connection] = hello->ports[connection];
    crew->mates[hello->process] = (Mate){.caller = note->caller, .present = true};
    crew->tcp.clock_leads[hello->process] = clock_seconds() - note->head.clock;
    crew->met = true;
    for (int process = 1; process < crew->placement->process_count; process++)
        crew->met &= crew->mates[process].present;
}

/* One that was started by hand can be started again, so the run goes on waiting for it. */
static void admit(Crew *crew, const Note *note)
{
    Hello hello = {.name = "?"};
    LoomError why;
    if (check_hello(crew, note, &hello, &why)) {
        seat(crew, note, &hello);
        return;
    }
    loom_fail_in(&why, "process \"%s\" is refused", hello.name);
    why = note_text(&(Note){.body = why.text, .bytes = strlen(why.text)});
    line_send(&crew->line, &note->caller, (NoteHead){.type = NOTE_REFUSAL}, why.text,
              strlen(why.text));
    if (crew->met)
        return;
    if (crew->placement->starter != STARTED_BY_HAND)
        crew_end(crew, why.text);
    else if (crew->settings->on_warning)
        crew->settings->on_warning(crew->settings->context, why.text);
}

bool meeting_welcome(Crew *crew, const Stored *stored, LoomError *error)
{
    if (!shipment_load(&crew->shipment, stored, error))
        return false;
    for (int process = 1; process < crew->placement->process_count; process++) {
        const Caller *caller = &crew->mates[process].caller;
        shipment_send(&crew->shipment, stored, crew->plan, process, &crew->line, caller);
        line_send(&crew->line, caller, (NoteHead){.type = NOTE_WELCOME}, &crew->tcp.directory,
                  sizeof(Directory));
    }
    return true;
}

/* ---- The others ---- */

/* Without a host of its own, a process listens where the first one can see it. */
static bool find_hosts(Crew *crew, const Venue *venue, uint32_t *own, LoomError *error)
{
    const char *name = crew->placement->processes[crew->placement->own].host;
    uint32_t first;
    *own = INADDR_ANY;
    if (!ports_resolve(*venue->host ? venue->host : NULL, &first, error) ||
        (name && !ports_resolve(name, own, error)))
        return false;
    crew->tcp.first_host = first ? first : INADDR_LOOPBACK;
    crew->first = (Endpoint){crew->tcp.first_host, venue->port};
    return *own || !first || ports_own_address(first, own, error) ||
           loom_fail_in(error, "the first process, at %s", endpoint_text(crew->first).text);
}

static bool say_hello(Crew *crew, uint32_t host, LoomError *error)
{
    const Placement *placement = crew->placement;
    Hello hello = {.process = placement->own,
                   .process_count = placement->process_count,
                   .host = host,
                   .wants_stats = crew->settings->stats != NULL,
                   .wants_trace = crew->settings->trace != NULL};
    snprintf(hello.name, sizeof hello.name, "%s", name_of(crew, placement->own));
    memcpy(hello.ports, crew->tcp.directory.ports, sizeof crew->tcp.directory.ports);
    char *plan = plan_to_text(crew->plan, error);
    size_t bytes = plan ? sizeof hello + strlen(plan) : 0;
    char *body = plan ? memory_new(bytes, error) : NULL;
    if (body) {
        memcpy(mempcpy(body, &hello, sizeof hello), plan, bytes - sizeof hello);
        line_send(&crew->line, &(Caller){0}, (NoteHead){.type = NOTE_HELLO}, body, bytes);
    }
    free(plan);
    free(body);
    return body;
}

static bool knock(Crew *crew, const Key *key, const Venue *venue, LoomError *error)
{
    uint32_t own;
    return find_hosts(crew, venue, &own, error) &&
           (crew->placement->copies || tcp_listen(&crew->tcp, crew->plan, own, error)) &&
           line_dial(&crew->line, crew->first, key, error) && say_hello(crew, own, error);
}

static void take_answer(Crew *crew, const Note *note)
{
    LoomError error;
    NoteType type = note->head.type;
    if (type == NOTE_REFUSAL) {
        crew->mates[0].has_stopped = true;
        crew_end(crew, note->bytes ? note_text(note).text : "it is refused");
    } else if ((type == NOTE_FILE || type == NOTE_PIECE) &&
               !shipment_take(&crew->shipment, note, &error)) {
        crew_end(crew, error.text);
    } else if (type == NOTE_WELCOME && note->bytes == sizeof(Directory)) {
        Directory *directory = memcpy(&crew->tcp.directory, note->body, note->bytes);
        directory->key.public[KEY_LETTERS] = directory->key.secret[KEY_LETTERS] = '\0';
        crew->met = true;
        crew->next_beat = 0; /* so that the first learns our clock at once */
    }
}

/* ---- Both ---- */

void meeting_hear(Crew *crew, const Note *note, int process)
{
    if (crew->placement->own)
        take_answer(crew, note);
    else if (process < 0 && note->head.type == NOTE_HELLO)
        admit(crew, note);
}

static bool begin(Crew *crew, LoomError *error)
{
    const Placement *placement = crew->placement;
    Key key;
    Venue venue;
    if (!key_file_read(&key, placement->key, error) ||
        !launcher_choose_venue(placement, &crew->mpi, &venue, error))
        return false;
    if (!venue.port && !venue.announced)
        venue.port = USUAL_PORT;
    return (placement->own || open_door(crew, &key, &venue, error)) &&
           launcher_announce_venue(placement, &crew->mpi, &venue, error) &&
           (!placement->own || knock(crew, &key, &venue, error));
}

/* Returns `room`. */
static const char *list_missing(const Crew *crew, char *room, size_t bytes)
{
    *room = '\0';
    for (int process = 0; process < crew->placement->process_count; process++)
        if (!crew->mates[process].present && !process != !crew->placement->own)
            list_append(room, bytes, name_of(crew, process));
    return room;
}

static void tell_of_waiting(const Crew *crew, const char *missing)
{
    char news[512];
    snprintf(news, sizeof news, "waiting at %s for %s", endpoint_text(crew->first).text, missing);
    if (crew->settings->on_news)
        crew->settings->on_news(crew->settings->context, news);
}

bool meeting_hold(Crew *crew, LoomError *error)
{
    if (!begin(crew, error))
        return false;
    double start = clock_seconds(), wait = (double)crew->placement->wait_us * 1e-6;
    for (bool told = false; !crew->met && !atomic_load(&crew->ended);) {
        if (eventfd_read(crew->bell, &(eventfd_t){0}) == 0)
            return loom_fail(error, "process \"%s\" was interrupted while it waited for the others",
                             name_of(crew, crew->placement->own));
        char room[400];
        const char *missing = list_missing(crew, room, sizeof room);
        double waited = clock_seconds() - start;
        if (*missing && waited > wait)
            return loom_fail(error, "after %g s at %s, these processes have not come: %s", wait,
                             endpoint_text(crew->first).text, missing);
        if (*missing && waited > 2 && !told) {
            tell_of_waiting(crew, missing);
            told = true;
        }
        crew_serve(crew, crew->bell);
    }
    return crew_check(crew, error) && (crew->met || loom_fail(error, "the run is over"));
}
