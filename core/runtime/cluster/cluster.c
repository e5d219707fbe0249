#include "runtime/cluster/cluster.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

enum {
    /* So that a flood of messages cannot hold up the heartbeats. */
    MESSAGES_IN_A_TURN = 256,
    /* A first process that is just leaving may break off one or two with the right key. */
    MAX_FAILED_HANDSHAKES = 3,
};

Cluster *cluster_new(Host *host, const LoomRunSettings *settings, int ended_event, LoomError *error)
{
    Cluster *cluster = calloc(1, sizeof *cluster);
    int parting_event = cluster ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (parting_event < 0) {
        fail_errno(error, "cannot start");
        free(cluster);
        return NULL;
    }
    const Plan *plan = cluster->plan = host->plan;
    const Layout *layout = cluster->layout = &host->transport.layout;
    const Placement *placement = cluster->placement = plan->placement;
    cluster->own = placement ? placement->own : host->transport.config.process;
    cluster->count = placement ? placement->process_count : layout->process_count;
    for (int process = 0; process < cluster->count; process++)
        cluster->names[process] =
            placement ? placement->processes[process].name : layout->process_names[process];
    cluster->lost = -1;
    cluster->settings = settings;
    cluster->interrupt = &host->interrupt;
    cluster->ended_event = ended_event;
    cluster->parting_event = parting_event;
    tcp_init(&cluster->tcp, plan->placement, settings->patience);
    weights_transfer_init(&cluster->transfer);
    return cluster;
}

void cluster_free(Cluster *cluster)
{
    if (!cluster)
        return;
    control_close(&cluster->channel);
    weights_transfer_close(&cluster->transfer);
    input_files_free(&cluster->files);
    tcp_close(&cluster->tcp);
    close(cluster->parting_event);
    free(cluster);
}

/* ---- Ending ---- */

void cluster_end(Cluster *cluster, const char *cause)
{
    if (atomic_load(&cluster->ended))
        return;
    loom_fail(&cluster->cause, "%s", cause);
    atomic_store(&cluster->ended, true);
    eventfd_write(cluster->ended_event, 1);
}

bool cluster_check(const Cluster *cluster, LoomError *error)
{
    return !atomic_load(&cluster->ended) || !*cluster->cause.text ||
           loom_fail(error, "%s", cluster->cause.text);
}

static void lose(Cluster *cluster, int process, bool silent, const char *how)
{
    LoomError cause;
    loom_fail(&cause, "process \"%s\" %s", cluster->names[process], how);
    if (!atomic_load(&cluster->ended)) {
        cluster->lost = process;
        cluster->silent = silent;
    }
    cluster->peers[process].has_stopped = true;
    cluster_end(cluster, cause.text);
}

static void lose_to_hang_up(Cluster *cluster, int process)
{
    lose(cluster, process, false, "died: its connection closed");
}

/* ---- Serving ---- */

static void tell_all(Cluster *cluster, ControlType type, const char *text)
{
    ControlHead head = {.type = type, .offset = (uint64_t)cluster->interrupt->signal};
    for (int process = 0; process < cluster->count; process++) {
        ClusterPeer *peer = &cluster->peers[process];
        if (peer->present &&
            !control_send(&cluster->channel, &peer->routing_id, head, text, strlen(text)))
            lose_to_hang_up(cluster, process);
    }
}

static int find_peer(const Cluster *cluster, const RoutingId *routing_id)
{
    for (int process = 0; process < cluster->count; process++)
        if (cluster->peers[process].present &&
            memcmp(&cluster->peers[process].routing_id, routing_id, sizeof *routing_id) == 0)
            return process;
    return -1;
}

/* Each message shows the least that the lead can be, and the quickest comes nearest to it. */
static void follow_clock(Cluster *cluster, double sent)
{
    const double most_drift = 1e-4; /* between two hosts' clocks */
    double now = clock_seconds();
    double known = cluster->tcp.clock_lead - most_drift * (now - cluster->heard_at);
    cluster->tcp.clock_lead = cluster->peers[0].present ? fmax(known, sent - now) : sent - now;
    cluster->heard_at = now;
}

static void hear(Cluster *cluster, const ControlMessage *message)
{
    if (cluster->own) {
        follow_clock(cluster, message->head.clock);
        cluster->peers[0].present = true;
    }
    int process = find_peer(cluster, &message->routing_id);
    if (cluster->on_rendezvous && (!cluster->met || process < 0))
        cluster->on_rendezvous(cluster, message, process);
    if (process < 0)
        return;
    cluster->peers[process].missed_heartbeats = 0;
    if (message->head.type == CONTROL_INTERRUPT ||
        (message->head.type == CONTROL_STOP && message->head.offset))
        interrupt_raise(cluster->interrupt, (int)(message->head.offset % NSIG));
    if (message->head.type == CONTROL_STOP) {
        cluster->peers[process].has_stopped = true;
        if (message->bytes || process == 0)
            cluster_end(cluster, control_message_text(message).text);
        else
            lose(cluster, process, false, "left before the run was done");
    }
}

static bool hear_messages(Cluster *cluster)
{
    ControlMessage message;
    for (int count = 0; count < MESSAGES_IN_A_TURN; count++) {
        if (!control_receive(&cluster->channel, &message))
            return true;
        hear(cluster, &message);
        control_message_close(&message);
    }
    return false;
}

static void follow_connection(Cluster *cluster, int event)
{
    cluster->connected |= event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    if (cluster->connected && event == ZMQ_EVENT_DISCONNECTED) {
        /* Its last words come before. */
        while (!hear_messages(cluster))
            continue;
        lose_to_hang_up(cluster, 0);
    }
    if (!cluster->placement)
        return;
    if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH || event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL ||
        (event == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL &&
         ++cluster->failed_handshakes == MAX_FAILED_HANDSHAKES)) {
        char how[128];
        snprintf(how, sizeof how, "at %s does not accept this host's key; all need the same one",
                 endpoint_text(cluster->first).text);
        lose(cluster, 0, false, how);
    }
}

/* They are counted, not timed, so that processes which were all suspended together can go on. */
static void send_heartbeats(Cluster *cluster)
{
    double patience = cluster->tcp.patience, period = heartbeat_seconds(patience);
    cluster->next_heartbeat = clock_seconds() + period;
    tell_all(cluster, CONTROL_HEARTBEAT, "");
    for (int process = 0; process < cluster->count; process++) {
        ClusterPeer *peer = &cluster->peers[process];
        if (!peer->present || peer->has_stopped || peer->missed_heartbeats++ * period < patience)
            continue;
        char how[128];
        snprintf(how, sizeof how, "has been silent for %g s: it is stopped, or cut off", patience);
        lose(cluster, process, true, how);
    }
}

void cluster_serve(Cluster *cluster, bool until_interrupt)
{
    zmq_pollitem_t items[4] = {{.fd = cluster->parting_event, .events = ZMQ_POLLIN},
                               {.socket = cluster->channel.socket, .events = ZMQ_POLLIN}};
    int count = 2;
    if (cluster->channel.events)
        items[count++] = (zmq_pollitem_t){cluster->channel.events, .events = ZMQ_POLLIN};
    if (until_interrupt)
        items[count++] = (zmq_pollitem_t){.fd = cluster->interrupt->event, .events = ZMQ_POLLIN};
    double left = fmax(0, cluster->next_heartbeat - clock_seconds());
    zmq_poll(items, count, (long)ceil(left * 1e3));
    hear_messages(cluster);
    for (int event;
         cluster->channel.events && (event = socket_next_event(cluster->channel.events));)
        follow_connection(cluster, event);
    if (clock_seconds() >= cluster->next_heartbeat)
        send_heartbeats(cluster);
}

static void *watch(void *argument)
{
    Cluster *cluster = argument;
    pthread_setname_np(pthread_self(), "cluster");
    for (bool passed_on = false;; cluster_serve(cluster, !passed_on)) {
        /* An interrupt must reach the others before the word that the run has ended for it. */
        bool parting = cluster->parting;
        if (!passed_on && (passed_on = cluster->interrupt->raised))
            tell_all(cluster, CONTROL_INTERRUPT, "");
        if (parting)
            return NULL;
    }
}

bool cluster_watch(Cluster *cluster, LoomError *error)
{
    return cluster->watching = thread_start(&cluster->thread, watch, cluster, error);
}

static bool all_have_stopped(const Cluster *cluster)
{
    for (int process = 0; process < cluster->count; process++)
        if (cluster->peers[process].present && !cluster->peers[process].has_stopped)
            return false;
    return true;
}

/* Closing a connection may discard what it still holds, so each side waits for the other's word. */
void cluster_part(Cluster *cluster, const char *cause)
{
    atomic_store(&cluster->parting, true);
    eventfd_write(cluster->parting_event, 1);
    if (cluster->watching)
        pthread_join(cluster->thread, NULL);
    eventfd_read(cluster->parting_event, &(eventfd_t){0});
    cluster_end(cluster, cause ? cause : "");
    tell_all(cluster, CONTROL_STOP, cause ? cause : "");
    double deadline = clock_seconds() + (cause ? 1 : cluster->tcp.patience);
    while (!all_have_stopped(cluster) && clock_seconds() < deadline)
        cluster_serve(cluster, false);
}
