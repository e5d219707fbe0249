/*
 * Whatever another host sends is a refusal or is safe to use; nodes may index messages without
 * looking. The input is a byte that chooses the listener, then frames: each a byte of flags, a
 * length of 16 bits, and the bytes. All stays in this process.
 */
#include <string.h>
#include <zmq.h>

#include "base/numbers.h"
#include "formats/bytes.h"
#include "fuzz_input.h"
#include "runtime/cluster/rendezvous.h"
#include "runtime/supervisor.h"
#include "runtime/transport/edge.h"

enum {
    MORE_FOLLOW = 1,
    /* These are mostly zeros that are not worth mutating. */
    PAD_TO_STREAM = 2,
    PAD_TO_DIRECTORY = 4,
};

/* make_seeds.py has the same in its hello. */
static const char graph[] =
    "{\"nodes\": {\"camera\": {\"type\": \"simulated_camera\"},"
    "\"cut\": {\"type\": \"window\", \"process\": \"far\"}}, \"edges\": [\"camera ~> cut\"]}";

/* What a run across two hosts has, but for its sockets. */
static struct {
    void *sender, *receiver;
    void *silent; /* stands for a connection's events */
    Plan *plan;
    Placement *placement;
    LoomRunSettings settings;
    Tcp tcp;
    Host host;
} rig;

static void set_up(void)
{
    void *context = zmq_ctx_new();
    LoomError error;
    rig.sender = socket_new(context, ZMQ_PAIR, &error);
    rig.receiver = socket_new(context, ZMQ_PAIR, &error);
    rig.silent = socket_new(context, ZMQ_PAIR, &error);
    rig.plan = plan_from_text(graph, &error);
    if (!rig.plan || zmq_bind(rig.receiver, "inproc://fuzz") != 0 ||
        zmq_connect(rig.sender, "inproc://fuzz") != 0)
        abort();
    rig.plan->placement = rig.placement =
        placement_apply(rig.plan, NULL, LOOM_PLACE_AS_DRAWN, &error);
    rig.settings.patience = 5;
    rig.host = (Host){.plan = rig.plan,
                      .transport = {.plan = rig.plan, .tcp = &rig.tcp, .config.ranks = 1},
                      .training = {.plan = rig.plan, .ranks = 1},
                      .interrupt.event = -1};
    layout_init(&rig.host.transport.layout, rig.plan, LOOM_PLACE_AS_DRAWN);
}

static void send_frames(void *socket, Bytes input)
{
    while (input.count >= 3) {
        uint64_t flags = bytes_take_number(&input, 1);
        size_t length = bytes_take_number(&input, sizeof(uint16_t));
        Bytes frame = bytes_take(&input, MIN(length, input.count));
        uint8_t padded[sizeof(LoomStream) + sizeof(Directory)] = {0};
        size_t whole = flags & PAD_TO_STREAM      ? sizeof(LoomStream)
                       : flags & PAD_TO_DIRECTORY ? sizeof(Directory)
                                                  : 0;
        if (frame.at && frame.count < whole)
            frame = (Bytes){memcpy(padded, frame.at, frame.count), whole};
        bool more = flags & MORE_FOLLOW && input.count >= 3;
        zmq_send(socket, frame.at, frame.count, more ? ZMQ_SNDMORE : 0);
    }
    zmq_send(socket, "", 0, 0); /* no envelope, so that the receiver never waits */
}

static void check(const LoomStream *stream, const LoomMessage *message)
{
    if (message->data && message->bytes < message_bytes(stream, message->header.count))
        abort();
    LoomEvents events = stream->kind == LOOM_EVENTS ? loom_events(message) : (LoomEvents){0};
    for (size_t i = 0; i < events.count; i++) {
        if (events.x[i] >= stream->width || events.y[i] >= stream->height || events.p[i] > 1)
            abort();
    }
}

static Edge edge_end(bool upper)
{
    LoomError error;
    return (Edge){.wire.socket = rig.receiver,
                  .plan = rig.plan,
                  .own = &rig.plan->nodes[!upper],
                  .peer = &rig.plan->nodes[upper],
                  .upper = upper,
                  .pool = buffer_pool_new(&error)};
}

static bool take_arrival(Edge *edge, const LoomStream *stream, LoomError *error)
{
    Arrival arrival;
    bool taken = edge_receive(edge, &arrival, error);
    if (taken)
        check(stream, &arrival.message);
    loom_message_drop(&arrival.message);
    return taken && edge_give_credit(edge, error);
}

static void listen_as_lower_end(LoomError *error)
{
    Edge edge = edge_end(false);
    for (bool open = edge_await_stream(&edge, error); open;)
        open = take_arrival(&edge, &edge.stream, error);
    buffer_pool_close(edge.pool);
}

/* It sends until it has needed a credit, and then takes gradients. */
static void listen_as_upper_end(LoomError *error)
{
    static const LoomStream stream = {
        .kind = LOOM_SPIKES, .width = 2, .height = 1, .channels = 3, .bins = 2};
    Edge edge = edge_end(true);
    bool open = edge_announce(&edge, &stream, (Terms){.wants_gradients = 1}, error);
    while (open && !edge.wire.received)
        open = edge_send(&edge, &(LoomMessage){.header = {.windows = 1}}, error);
    while (open)
        open = take_arrival(&edge, &edge.gradient, error);
    buffer_pool_close(edge.pool);
}

static void listen_as_supervisor(LoomError *error)
{
    Supervisor supervisor = {.host = &rig.host,
                             .settings = &rig.settings,
                             .socket = rig.receiver,
                             .latency = {.plan = rig.plan, .layout = &rig.host.transport.layout},
                             .rounds.node_count = rig.plan->node_count};
    for (int node = 0; node < rig.plan->node_count; node++)
        supervisor.peers[node].wire.socket = rig.receiver;
    if (trainer_open(&supervisor.trainer, &rig.host.training, &rig.settings, error))
        supervisor_serve(&supervisor, error);
    supervisor.socket = NULL;
    supervisor_close(&supervisor);
}

/* As a rank other than the first, which writes no files. */
static void listen_as_trainer(LoomError *error)
{
    rig.host.training.settings.steps = 10;
    rig.host.training.rank = 1;
    listen_as_supervisor(error);
    rig.host.training.settings.steps = rig.host.training.rank = 0;
}

static void listen_on_control_channel(int process, LoomError *error)
{
    rig.placement->own = process;
    Cluster *cluster = cluster_new(&rig.host, &rig.settings, -1, error);
    cluster->channel =
        (ControlChannel){.socket = rig.receiver, .events = process ? rig.silent : NULL};
    cluster->on_rendezvous = rendezvous_handle;
    cluster_serve(cluster, false);
    cluster_free(cluster);
}

static void listen_as_first_process(LoomError *error)
{
    listen_on_control_channel(0, error);
}

static void listen_as_other_process(LoomError *error)
{
    listen_on_control_channel(1, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static void (*const listeners[])(LoomError *) = {
        listen_as_lower_end,     listen_as_upper_end,     listen_as_supervisor,
        listen_as_first_process, listen_as_other_process, listen_as_trainer};
    if (!rig.plan)
        set_up();
    if (!bytes)
        return 0;
    send_frames(rig.sender, (Bytes){data + 1, bytes - 1});
    LoomError error;
    listeners[data[0] % COUNT_OF(listeners)](&error);
    while (zmq_recv(rig.receiver, NULL, 0, ZMQ_DONTWAIT) >= 0 ||
           zmq_recv(rig.sender, NULL, 0, ZMQ_DONTWAIT) >= 0)
        continue;
    return 0;
}
