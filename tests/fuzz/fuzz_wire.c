/*
 * Any frames are a refusal, or a stream and messages that nodes may index without looking. The
 * input is frames, each a byte of flags, a length of 16 bits, and the bytes.
 */
#include <zmq.h>

#include "base/numbers.h"
#include "formats/bytes.h"
#include "fuzz_input.h"
#include "runtime/wire.h"

enum {
    MORE_FOLLOW = 1,
    PAD_TO_STREAM = 2, /* which is mostly zeros that are not worth mutating */
};

static void send_frames(void *socket, Bytes input)
{
    while (input.count >= 3) {
        uint64_t flags = bytes_take_number(&input, 1);
        size_t length = bytes_take_number(&input, sizeof(uint16_t));
        Bytes frame = bytes_take(&input, MIN(length, input.count));
        uint8_t padded[sizeof(LoomStream)] = {0};
        if (flags & PAD_TO_STREAM && frame.at && frame.count < sizeof padded)
            frame = (Bytes){memcpy(padded, frame.at, frame.count), sizeof padded};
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

static bool take_packet(Wire *wire, const LoomStream *stream, BufferPool *pool, LoomError *error)
{
    Envelope envelope;
    if (!wire_receive(wire, &envelope, error))
        return false;
    if (envelope.type != WIRE_MESSAGE) {
        size_t bytes = 0;
        void *attachment = wire_take_attachment(wire, &envelope, &bytes, error);
        bool taken = attachment;
        free(attachment);
        return taken;
    }
    LoomMessage message;
    if (!wire_take_message(wire, &envelope, stream, pool, &message, error))
        return false;
    check(stream, &message);
    loom_message_drop(&message);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static void *sender, *receiver;
    if (!sender) {
        void *context = zmq_ctx_new();
        sender = zmq_socket(context, ZMQ_PAIR);
        receiver = zmq_socket(context, ZMQ_PAIR);
        zmq_setsockopt(sender, ZMQ_SNDHWM, &(int){0}, sizeof(int));
        if (zmq_bind(receiver, "inproc://fuzz") != 0 || zmq_connect(sender, "inproc://fuzz") != 0)
            abort();
    }
    send_frames(sender, (Bytes){data, bytes});
    LoomError error;
    Wire wire = {.socket = receiver};
    BufferPool *pool = buffer_pool_new(&error);
    Envelope envelope;
    LoomStream stream;
    bool open = pool && wire_receive(&wire, &envelope, &error) &&
                wire_take_stream(&wire, &envelope, &stream, &error);
    while (open)
        open = take_packet(&wire, &stream, pool, &error);
    buffer_pool_close(pool);
    while (zmq_recv(receiver, NULL, 0, ZMQ_DONTWAIT) >= 0)
        continue;
    return 0;
}
