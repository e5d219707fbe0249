#include "runtime/cluster/rendezvous.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "graph/compare.h"
#include "graph/nearest.h"
#include "runtime/cluster/launcher.h"

enum {
    USUAL_PORT = 7460
};

/* The start of a CONTROL_HELLO. From a process that was started apart, its Digests and its plan
 * follow. */
typedef struct {
    char name[PLAN_MAX_NAME + 1];
    int32_t process, process_count;
    uint32_t host;
    uint16_t ports[CONNECTION_COUNT];
    uint8_t wants_stats, wants_trace;
    uint32_t file_count;
} Hello;

/* ---- The first process ---- */

static bool listen_for_peers(Cluster *cluster, const Key *key, Rendezvous *rendezvous,
                             LoomError *error)
{
    Endpoint endpoint = {.port = rendezvous->port};
    if (!key_new(&cluster->tcp.directory.key, error) ||
        !ipv4_resolve(*rendezvous->host ? rendezvous->host : NULL, &endpoint.host, error) ||
        !control_listen(&cluster->channel, &endpoint, key, error))
        return false;
    rendezvous->port = endpoint.port;
    cluster->first = endpoint;
    cluster->tcp.directory.tracing = cluster->settings->trace != NULL;
    cluster->tcp.first_host = endpoint.host ? endpoint.host : INADDR_LOOPBACK;
    return cluster->placement->copies ||
           tcp_listen(&cluster->tcp, cluster->plan, cluster->layout, endpoint.host, error);
}

static bool check_contents(const Cluster *cluster, const ControlMessage *message,
                           const Hello *hello, LoomError *error)
{
    size_t plan_at = sizeof *hello + hello->file_count * sizeof(Digest);
    if (message->bytes < plan_at)
        return loom_fail(error, "its hello is malformed");
    return plan_compare(cluster->plan, message->body + plan_at, message->bytes - plan_at, error) &&
           input_files_compare(&cluster->files, (const Digest *)(message->body + sizeof *hello),
                               hello->file_count, error);
}

static bool check_hello(const Cluster *cluster, const ControlMessage *message, Hello *hello,
                        LoomError *error)
{
    if (message->head.version != CONTROL_VERSION)
        return loom_fail(error, "it speaks version %d of the wire, and the first process %d",
                         message->head.version, CONTROL_VERSION);
    if (message->bytes < sizeof *hello)
        return loom_fail(error, "its hello is malformed");
    memcpy(hello, message->body, sizeof *hello);
    hello->name[PLAN_MAX_NAME] = '\0';
    if (cluster->placement && !check_contents(cluster, message, hello, error))
        return false;
    if (hello->process_count != cluster->count || hello->process < 1 ||
        hello->process >= hello->process_count ||
        strcmp(hello->name, cluster->names[hello->process]) != 0)
        return loom_fail(error, "its placement lists other processes, or in another order");
    if ((hello->wants_stats && !cluster->settings->stats) ||
        (hello->wants_trace && !cluster->settings->trace))
        return loom_fail(
            error, "--stats and --trace must be given to the first process, which writes them");
    return !cluster->peers[hello->process].present ||
           loom_fail(error, "a process of that name has already come");
}

static void add_peer(Cluster *cluster, const ControlMessage *message, const Hello *hello)
{
    Directory *directory = &cluster->tcp.directory;
    directory->hosts[hello->process] = hello->host;
    for (int connection = 0; connection < CONNECTION_COUNT; connection++)
        if (!directory->ports[connection])
            directory->ports[connection] = hello->ports[connection];
    cluster->peers[hello->process] =
        (ClusterPeer){.routing_id = message->routing_id, .present = true};
    input_files_learn(&cluster->files, (const Digest *)(message->body + sizeof *hello),
                      cluster->names[hello->process]);
    cluster->met = true;
    for (int process = 1; process < cluster->count; process++)
        cluster->met &= cluster->peers[process].present;
}

/* One that was started by hand can be started again, so the run goes on waiting for it. */
static void admit(Cluster *cluster, const ControlMessage *message)
{
    Hello hello = {.name = "?"};
    LoomError why;
    if (check_hello(cluster, message, &hello, &why)) {
        add_peer(cluster, message, &hello);
        return;
    }
    loom_fail_in(&why, "process \"%s\" is refused", hello.name);
    why = control_message_text(&(ControlMessage){.body = why.text, .bytes = strlen(why.text)});
    control_send(&cluster->channel, &message->routing_id, (ControlHead){.type = CONTROL_REFUSAL},
                 why.text, strlen(why.text));
    if (cluster->met)
        return;
    if (!cluster->placement || cluster->placement->starter != STARTED_BY_HAND)
        cluster_end(cluster, why.text);
    else if (cluster->settings->on_warning)
        cluster->settings->on_warning(cluster->settings->context, why.text);
}

bool rendezvous_welcome(Cluster *cluster, const Stored *stored, LoomError *error)
{
    if (cluster->placement && !weights_transfer_load(&cluster->transfer, stored, error))
        return false;
    for (int process = 1; process < cluster->count; process++) {
        const RoutingId *routing_id = &cluster->peers[process].routing_id;
        weights_transfer_send(&cluster->transfer, stored, cluster->plan, process, &cluster->channel,
                              routing_id);
        control_send(&cluster->channel, routing_id, (ControlHead){.type = CONTROL_WELCOME},
                     &cluster->tcp.directory, sizeof(Directory));
    }
    return true;
}

/* ---- The others ---- */

/* Without a host of its own, a process listens where the first one can see it. */
static bool find_hosts(Cluster *cluster, const Rendezvous *rendezvous, uint32_t *own,
                       LoomError *error)
{
    const char *name = cluster->placement->processes[cluster->own].host;
    uint32_t first;
    *own = INADDR_ANY;
    if (!ipv4_resolve(*rendezvous->host ? rendezvous->host : NULL, &first, error) ||
        (name && !ipv4_resolve(name, own, error)))
        return false;
    cluster->tcp.first_host = first ? first : INADDR_LOOPBACK;
    cluster->first = (Endpoint){cluster->tcp.first_host, rendezvous->port};
    return *own || !first || ipv4_route_source(first, own, error) ||
           loom_fail_in(error, "the first process, at %s", endpoint_text(cluster->first).text);
}

static bool say_hello(Cluster *cluster, uint32_t host, LoomError *error)
{
    Hello hello = {.process = cluster->own,
                   .process_count = cluster->count,
                   .host = host,
                   .wants_stats = cluster->settings->stats != NULL,
                   .wants_trace = cluster->settings->trace != NULL,
                   .file_count = (uint32_t)cluster->files.list.count};
    snprintf(hello.name, sizeof hello.name, "%s", cluster->names[cluster->own]);
    memcpy(hello.ports, cluster->tcp.directory.ports, sizeof cluster->tcp.directory.ports);
    char *plan = cluster->placement ? plan_to_text(cluster->plan, error) : strdup("");
    size_t bytes = plan ? sizeof hello + hello.file_count * sizeof(Digest) + strlen(plan) : 0;
    char *body = plan ? memory_new(bytes + 1, error) : NULL;
    if (body) {
        char *next = mempcpy(body, &hello, sizeof hello);
        for (size_t i = 0; i < hello.file_count; i++)
            next = mempcpy(next, &cluster->files.list.items[i].digest, sizeof(Digest));
        stpcpy(next, plan);
        control_send(&cluster->channel, &(RoutingId){0}, (ControlHead){.type = CONTROL_HELLO}, body,
                     bytes);
    }
    free(plan);
    free(body);
    return body;
}

static bool connect_to_first(Cluster *cluster, const Key *key, const Rendezvous *rendezvous,
                             LoomError *error)
{
    uint32_t own;
    return find_hosts(cluster, rendezvous, &own, error) &&
           (cluster->placement->copies ||
            tcp_listen(&cluster->tcp, cluster->plan, cluster->layout, own, error)) &&
           control_dial(&cluster->channel, cluster->first, key, error) &&
           say_hello(cluster, own, error);
}

static void take_answer(Cluster *cluster, const ControlMessage *message)
{
    LoomError error;
    ControlType type = message->head.type;
    if (type == CONTROL_REFUSAL) {
        cluster->peers[0].has_stopped = true;
        cluster_end(cluster, message->bytes ? control_message_text(message).text : "it is refused");
    } else if ((type == CONTROL_FILE || type == CONTROL_PIECE) &&
               !weights_transfer_take(&cluster->transfer, message, &error)) {
        cluster_end(cluster, error.text);
    } else if (type == CONTROL_WELCOME && message->bytes == sizeof(Directory)) {
        Directory *directory = memcpy(&cluster->tcp.directory, message->body, message->bytes);
        directory->key.public[KEY_LETTERS] = directory->key.secret[KEY_LETTERS] = '\0';
        cluster->met = true;
    }
}

/* ---- Both ---- */

void rendezvous_handle(Cluster *cluster, const ControlMessage *message, int process)
{
    if (cluster->own)
        take_answer(cluster, message);
    else if (process < 0 && message->head.type == CONTROL_HELLO)
        admit(cluster, message);
}

static bool open_over_tcp(Cluster *cluster, LoomError *error)
{
    const Placement *placement = cluster->placement;
    Key key;
    Rendezvous rendezvous;
    if (!key_file_read(&key, placement->key, error) ||
        !input_files_read(&cluster->files, cluster->plan, error) ||
        !launcher_choose_rendezvous(placement, &cluster->mpi, &rendezvous, error))
        return false;
    if (!rendezvous.port && !rendezvous.announced)
        rendezvous.port = USUAL_PORT;
    return (placement->own || listen_for_peers(cluster, &key, &rendezvous, error)) &&
           launcher_announce_rendezvous(placement, &cluster->mpi, &rendezvous, error) &&
           (!placement->own || connect_to_first(cluster, &key, &rendezvous, error));
}

bool rendezvous_open(Cluster *cluster, const PrivateFolder *folder, LoomError *error)
{
    cluster->on_rendezvous = rendezvous_handle;
    if (cluster->placement)
        return open_over_tcp(cluster, error);
    return control_meet_in(&cluster->channel, folder, !cluster->own, error) &&
           (!cluster->own || say_hello(cluster, 0, error));
}

/* Returns `room`. */
static const char *list_missing(const Cluster *cluster, char *room, size_t bytes)
{
    *room = '\0';
    for (int process = 0; process < cluster->count; process++)
        if (!cluster->peers[process].present && !process != !cluster->own)
            list_append(room, bytes, cluster->names[process]);
    return room;
}

bool rendezvous_hold(Cluster *cluster, KeepWaiting *goes_on, void *context, LoomError *error)
{
    const Placement *placement = cluster->placement;
    const LoomRunSettings *settings = cluster->settings;
    double start = clock_seconds(), wait = placement ? (double)placement->wait_us * 1e-6 : 60;
    EndpointText place = placement ? endpoint_text(cluster->first) : (EndpointText){"this host"};
    for (bool told = !placement || !settings->on_news;
         !cluster->met && !atomic_load(&cluster->ended);) {
        if (!goes_on(context, error))
            return false;
        char room[400];
        const char *missing = list_missing(cluster, room, sizeof room);
        double waited = clock_seconds() - start;
        if (*missing && waited > wait)
            return loom_fail(error, "after %g s at %s, these processes have not come: %s", wait,
                             place.text, missing);
        if (*missing && waited > 2 && !told) {
            char news[512];
            snprintf(news, sizeof news, "waiting at %s for %s", place.text, missing);
            settings->on_news(settings->context, news);
            told = true;
        }
        cluster_serve(cluster, false);
    }
    return cluster_check(cluster, error) && (cluster->met || loom_fail(error, "the run is over"));
}
