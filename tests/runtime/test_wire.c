/* The wire between two sockets of the test's own, as if they were in different processes. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "runtime/transport/sockets.h"
#include "support/suite.h"

typedef struct {
    void *context;
    PrivateFolder folder;
    Wire near, far;
    BufferPool *pool;
} Pair;

static const LoomStream tensors = {.kind = LOOM_TENSOR, .width = 3, .height = 2, .channels = 5};
static const LoomStream events = {.kind = LOOM_EVENTS, .width = 30, .height = 20};

static Pair pair_open(void)
{
    LoomError error;
    Pair pair = {.context = zmq_ctx_new()};
    MUST(private_folder_make(&pair.folder, &error));
    Address address = address_of(&pair.folder, "test", 0);
    MUST(pair.near.socket = socket_new(pair.context, ZMQ_PAIR, &error));
    MUST(pair.far.socket = socket_new(pair.context, ZMQ_PAIR, &error));
    MUST(socket_connect(pair.near.socket, address, &error));
    MUST(socket_bind(pair.far.socket, address, &error));
    MUST(pair.pool = buffer_pool_new(&error));
    return pair;
}

static void pair_close(Pair *pair)
{
    socket_close(pair->near.socket);
    socket_close(pair->far.socket);
    zmq_ctx_term(pair->context);
    buffer_pool_close(pair->pool);
    private_folder_remove(&pair->folder);
    CU_ASSERT(access(pair->folder.path, F_OK) != 0);
}

static bool receive(Pair *pair, const LoomStream *stream, LoomMessage *message, LoomError *error)
{
    Envelope envelope;
    return wire_receive(&pair->far, &envelope, error) &&
           wire_take_message(&pair->far, &envelope, stream, pair->pool, message, error);
}

static void send_events(Pair *pair, size_t count, size_t stray)
{
    LoomError error;
    LoomMessage message = {.header = {.windows = 1, .count = (int64_t)count}};
    MUST(message_allocate(pair->pool, message_bytes(&events, 1000), &message, &error));
    LoomEvents columns = loom_events(&message);
    for (size_t i = 0; i < count; i++) {
        columns.t[i] = (int64_t)i << 33;
        columns.x[i] = (uint16_t)(i % 30);
        columns.y[i] = (uint16_t)(i == stray ? 20 : i % 20);
        columns.p[i] = i & 1;
    }
    MUST(wire_send_message(&pair->near, WIRE_MESSAGE, &events, &message, &error));
    loom_message_drop(&message);
}

TEST(events_arrive_aligned_and_without_their_spare_room)
{
    LoomError error;
    Pair pair = pair_open();
    for (size_t count = 0; count < 100; count += 11) {
        send_events(&pair, count, SIZE_MAX);
        LoomMessage message;
        MUST(receive(&pair, &events, &message, &error));
        CU_ASSERT((uintptr_t)message.data % 64 == 0);
        CU_ASSERT_EQUAL(message.bytes, message_bytes(&events, (int64_t)count));
        LoomEvents got = loom_events(&message);
        REQUIRE(got.count == count);
        for (size_t i = 0; i < count; i++)
            REQUIRE(got.t[i] == (int64_t)i << 33 && got.x[i] == i % 30 && got.y[i] == i % 20 &&
                    got.p[i] == i % 2);
        loom_message_drop(&message);
    }
    pair_close(&pair);
}

TEST(an_event_outside_the_grid_is_refused)
{
    LoomError error;
    Pair pair = pair_open();
    for (size_t stray = 0; stray < 600; stray += 85) {
        send_events(&pair, 600, stray);
        LoomMessage message;
        MUST_FAIL(receive(&pair, &events, &message, &error), "inside 30x20");
    }
    pair_close(&pair);
}

/* Sends `envelope_bytes` of the envelope and frames of `frame_bytes`, and expects a refusal. */
static void expect_refusal(Envelope envelope, size_t envelope_bytes, int frames, size_t frame_bytes,
                           const char *words)
{
    static const char zeros[256];
    Pair pair = pair_open();
    REQUIRE(zmq_send(pair.near.socket, &envelope, envelope_bytes, frames ? ZMQ_SNDMORE : 0) >= 0);
    while (frames--)
        REQUIRE(zmq_send(pair.near.socket, zeros, frame_bytes, frames ? ZMQ_SNDMORE : 0) >= 0);
    LoomError error;
    LoomMessage message = {0};
    MUST_FAIL(receive(&pair, &tensors, &message, &error), words);
    CU_ASSERT_PTR_NULL(message.data);
    pair_close(&pair);
}

TEST(every_length_is_checked)
{
    const Envelope good = {WIRE_VERSION, WIRE_MESSAGE, 1, .header = {.windows = 1, .count = 1}};
    const size_t bytes = message_bytes(&tensors, 1);
    expect_refusal(good, sizeof good - 1, 1, bytes, "an envelope of 95 bytes");
    expect_refusal(good, sizeof good, 1, bytes - 4, "116 bytes came in place of 120");
    expect_refusal(good, sizeof good, 1, bytes + 4, "124 bytes came in place of 120");
    expect_refusal(good, sizeof good, 0, 0, "not as many frames");
    expect_refusal(good, sizeof good, 2, bytes, "not as many frames");
    Envelope bad = good;
    bad.frames = 4;
    expect_refusal(bad, sizeof bad, 4, bytes, "4 frames came in place of 1");
    bad = good;
    bad.header.count = INT64_MAX / 60;
    expect_refusal(bad, sizeof bad, 1, bytes, "limit of 8 GiB");
    bad.header.count = -1;
    expect_refusal(bad, sizeof bad, 1, bytes, "-1 items");
    bad = good;
    bad.header.windows = 0;
    expect_refusal(bad, sizeof bad, 1, bytes, "0 windows");
}

TEST(no_memory_is_taken_for_what_a_header_only_claims)
{
    LoomError error;
    Pair pair = pair_open();
    Envelope envelope = {.type = WIRE_MESSAGE, .header = {.windows = 1, .count = 50000000}};
    MUST(wire_send(&pair.near, envelope, "short", 5, &error));
    MUST(wire_receive(&pair.far, &envelope, &error));
    LoomMessage message;
    MUST_FAIL(wire_take_message(&pair.far, &envelope, &tensors, NULL, &message, &error),
              "5 bytes came in place of 6000000000");
    pair_close(&pair);
}

TEST(a_gap_and_another_version_are_refused)
{
    expect_refusal((Envelope){.version = WIRE_VERSION, .sequence = 2}, sizeof(Envelope), 0, 0,
                   "number 2 came in place of 0");
    expect_refusal((Envelope){.version = WIRE_VERSION + 1}, 40, 0, 0, "speaks version 3");
}

TEST(counts_whose_sum_would_overflow_are_refused)
{
    const Envelope sent[] = {{.type = WIRE_READY, .ready.parameters = INT64_MAX / 2},
                             {.type = WIRE_REPORT, .report.losses = -1}};
    LoomError error;
    Pair pair = pair_open();
    for (size_t i = 0; i < 2; i++) {
        Envelope envelope;
        MUST(wire_send(&pair.near, sent[i], NULL, 0, &error));
        CU_ASSERT(!wire_receive(&pair.far, &envelope, &error) && strstr(error.text, "impossible"));
    }
    pair_close(&pair);
}

TEST(a_stream_that_no_node_could_make_is_refused)
{
    LoomError error;
    Pair pair = pair_open();
    LoomStream bad[] = {tensors, tensors, tensors, tensors};
    bad[0].kind |= LOOM_EVENTS;
    bad[1].width = LOOM_MAX_SIDE + 1;
    bad[2].channels = -1;
    memset(bad[3].classes, 'a', sizeof bad[3].classes);
    const char *words[] = {"one kind", "8193x2", "-1 channels", "too long"};
    for (int i = 0; i < 4; i++) {
        Envelope envelope = {.type = WIRE_STREAM};
        MUST(wire_send(&pair.near, envelope, &bad[i], sizeof *bad, &error));
        MUST(wire_receive(&pair.far, &envelope, &error));
        LoomStream stream;
        MUST_FAIL(wire_take_stream(&pair.far, &envelope, &stream, &error), words[i]);
    }
    pair_close(&pair);
}

TEST(sockets_neither_drop_nor_time_out_and_bound_a_frame)
{
    Pair pair = pair_open();
    const int unlimited[] = {ZMQ_SNDHWM, ZMQ_RCVHWM, ZMQ_HEARTBEAT_IVL};
    for (int i = 0; i < 3; i++) {
        int value = -1;
        REQUIRE(zmq_getsockopt(pair.far.socket, unlimited[i], &value, &(size_t){sizeof value}) ==
                0);
        CU_ASSERT_EQUAL(value, 0);
    }
    int64_t limit = 0;
    REQUIRE(zmq_getsockopt(pair.far.socket, ZMQ_MAXMSGSIZE, &limit, &(size_t){sizeof limit}) == 0);
    CU_ASSERT_EQUAL(limit, WIRE_MAX_BYTES);
    pair_close(&pair);
}

typedef struct {
    Pair *pair;
    pthread_t receiver;
} Pesterer;

static void ignore(int number)
{
    (void)number;
}

static void *pester_then_send(void *argument)
{
    Pesterer *pesterer = argument;
    for (int i = 0; i < 5; i++) {
        usleep(2000);
        pthread_kill(pesterer->receiver, SIGUSR1);
    }
    LoomError error;
    wire_send(&pesterer->pair->near, (Envelope){.type = WIRE_END}, NULL, 0, &error);
    return NULL;
}

TEST(a_signal_does_not_end_a_wait)
{
    LoomError error;
    Pair pair = pair_open();
    struct sigaction before;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, &before);
    pthread_t thread;
    Pesterer pesterer = {&pair, pthread_self()};
    REQUIRE(pthread_create(&thread, NULL, pester_then_send, &pesterer) == 0);
    Envelope envelope;
    CU_ASSERT(wire_receive(&pair.far, &envelope, &error) && envelope.type == WIRE_END);
    pthread_join(thread, NULL);
    sigaction(SIGUSR1, &before, NULL);
    pair_close(&pair);
}
