#include "runtime/transport/wire.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/cores.h"
#include "base/memory.h"
#include "base/numbers.h"

/* A buffer passes through libzmq's lock-free queues, in which TSan sees no order unless told. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define HANDED_OVER(data) __tsan_release(data)
#define TAKEN_OVER(data) __tsan_acquire(data)
#else
#define HANDED_OVER(data) (void)(data)
#define TAKEN_OVER(data) (void)(data)
#endif

_Static_assert(sizeof(Envelope) == 96 && sizeof(LoomHeader) == 80, "raise WIRE_VERSION");

enum {
    MAX_PARTS = 4,
    MAX_DEPTH = 1 << 16, /* channels or bins */
};

typedef struct {
    void *data;
    size_t bytes;
} Part;

/* The frame of PASS_PLACE. It holds one reference to the buffer. */
typedef struct {
    uint64_t place, bytes;
} Place;

bool wire_fail_stopping(LoomError *error)
{
    return loom_fail(error, "the run is stopping");
}

bool wire_fail(LoomError *error, const char *what)
{
    if (errno == ETERM)
        return wire_fail_stopping(error);
    return loom_fail(error, "cannot %s: %s", what, zmq_strerror(errno));
}

static bool within(int64_t value, int64_t limit)
{
    return value >= 0 && value <= limit;
}

bool stream_check(const LoomStream *stream, LoomError *error)
{
    unsigned kind = stream->kind;
    if (__builtin_popcount(kind) != 1 || kind > LOOM_TRIGGERS)
        return loom_fail(error, "the stream is not of one kind");
    bool is_list = kind == LOOM_TENSOR && stream->height == 1; /* such as a detector's boxes */
    if (!within(stream->width, is_list ? LOOM_MAX_SIDE * LOOM_MAX_SIDE : LOOM_MAX_SIDE) ||
        !within(stream->height, LOOM_MAX_SIDE))
        return loom_fail(error, "a grid of %dx%d is outside the limit of %d a side", stream->width,
                         stream->height, LOOM_MAX_SIDE);
    if (!within(stream->channels, MAX_DEPTH) || !within(stream->bins, MAX_DEPTH) ||
        (int64_t)stream->channels * stream->bins > INT32_MAX)
        return loom_fail(error, "%d channels in %d bins are outside the limit of %d each",
                         stream->channels, stream->bins, MAX_DEPTH);
    const LoomCameraInfo *camera = &stream->camera;
    if (!within(camera->distortion_count, COUNT_OF(camera->distortion)) ||
        !memchr(camera->model, 0, sizeof camera->model))
        return loom_fail(error, "the stream's camera info is damaged");
    return memchr(stream->classes, 0, sizeof stream->classes) ||
           loom_fail(error, "the names of the classes are too long");
}

bool count_check(const LoomStream *stream, int64_t count, LoomError *error)
{
    /* Room for events comes in groups, so that a single one is no measure of many. */
    double item_bytes = stream->kind == LOOM_EVENTS ? (double)message_bytes(stream, 1024) / 1024
                                                    : (double)message_bytes(stream, 1);
    if (count >= 0 && (double)count * MAX(item_bytes, 1) <= (double)WIRE_MAX_BYTES)
        return true;
    return loom_fail(error, "a %s message of %" PRId64 " items is outside the limit of %d GiB",
                     kind_name(stream->kind), count, (int)(WIRE_MAX_BYTES >> 30));
}

/* The frames of a message hold only what is in use of its buffer. */
static uint32_t list_parts(const LoomStream *stream, const LoomMessage *message,
                           Part parts[MAX_PARTS])
{
    if (message->header.flags & LOOM_BLANK)
        return 0;
    if (stream->kind != LOOM_EVENTS) {
        parts[0] = (Part){message->data, message_bytes(stream, message->header.count)};
        return 1;
    }
    LoomEvents events = loom_events(message);
    parts[0] = (Part){events.t, events.count * sizeof *events.t};
    parts[1] = (Part){events.x, events.count * sizeof *events.x};
    parts[2] = (Part){events.y, events.count * sizeof *events.y};
    parts[3] = (Part){events.p, events.count * sizeof *events.p};
    return MAX_PARTS;
}

/* Where the data of the packet with this number lies, or NULL if that is in its frames. */
static char *find_slot(const Wire *wire, uint64_t sequence, const LoomStream *stream, int64_t count)
{
    size_t bytes =
        stream->kind == LOOM_EVENTS ? (size_t)count * EVENT_BYTES : message_bytes(stream, count);
    return wire->passing == PASS_SLOT
               ? shared_memory_part(wire->memory, sequence % WIRE_SLOTS, WIRE_SLOTS, bytes)
               : NULL;
}

/* ---- Sending ---- */

static bool send_copy(Wire *wire, const void *data, size_t bytes, bool more, LoomError *error)
{
    while (zmq_send(wire->socket, data, bytes, more ? ZMQ_SNDMORE : 0) < 0)
        if (errno != EINTR)
            return wire_fail(error, "send");
    return true;
}

static bool send_envelope(Wire *wire, Envelope *envelope, uint32_t frames, LoomError *error)
{
    envelope->version = WIRE_VERSION;
    envelope->frames = (uint16_t)frames;
    envelope->sequence = wire->sent++;
    return send_copy(wire, envelope, sizeof *envelope, frames, error);
}

bool wire_send(Wire *wire, Envelope envelope, const void *attached, size_t bytes, LoomError *error)
{
    return send_envelope(wire, &envelope, attached != NULL, error) &&
           (!attached || send_copy(wire, attached, bytes, false, error));
}

static void drop_reference(void *part, void *data)
{
    (void)part;
    TAKEN_OVER(data);
    loom_message_drop(&(LoomMessage){.data = data});
}

static bool send_shared(Wire *wire, const LoomMessage *message, Part part, bool more,
                        LoomError *error)
{
    if (!part.data)
        return send_copy(wire, "", 0, more, error);
    LoomMessage held = loom_message_keep(message);
    HANDED_OVER(held.data);
    zmq_msg_t frame;
    if (zmq_msg_init_data(&frame, part.data, part.bytes, drop_reference, held.data) != 0) {
        loom_message_drop(&held);
        return wire_fail(error, "send");
    }
    while (zmq_msg_send(&frame, wire->socket, more ? ZMQ_SNDMORE : 0) < 0) {
        if (errno != EINTR) {
            wire_fail(error, "send");
            zmq_msg_close(&frame);
            return false;
        }
    }
    return true;
}

/* ZeroMQ holds a reference to a frame that it is lent, and drops it if nobody receives it. */
static bool send_pointer(Wire *wire, Envelope envelope, const LoomMessage *message,
                         LoomError *error)
{
    envelope.by_reference = 1;
    return send_envelope(wire, &envelope, 1, error) &&
           send_shared(wire, message, (Part){message->data, message->bytes}, false, error);
}

static bool send_place(Wire *wire, Envelope envelope, const LoomMessage *message, LoomError *error)
{
    envelope.by_reference = 1;
    Place place = {message_place(message), loom_message_keep(message).bytes};
    return wire_send(wire, envelope, &place, sizeof place, error);
}

static bool send_data(Wire *wire, Envelope envelope, const LoomStream *stream,
                      const LoomMessage *message, LoomError *error)
{
    Part parts[MAX_PARTS];
    uint32_t count = list_parts(stream, message, parts);
    char *slot = find_slot(wire, wire->sent, stream, message->header.count);
    for (uint32_t i = 0; slot && i < count; i++)
        if (parts[i].data)
            slot = mempcpy(slot, parts[i].data, parts[i].bytes);
    if (slot)
        count = 0;
    bool sent = send_envelope(wire, &envelope, count, error);
    for (uint32_t i = 0; sent && i < count; i++)
        sent = send_shared(wire, message, parts[i], i + 1 < count, error);
    return sent;
}

bool wire_send_message(Wire *wire, WireType type, const LoomStream *stream,
                       const LoomMessage *message, LoomError *error)
{
    Envelope envelope = {.type = type, .header = message->header};
    if (message->data && wire->passing == PASS_POINTER)
        return send_pointer(wire, envelope, message, error);
    if (message->data && wire->passing == PASS_PLACE && message_place(message))
        return send_place(wire, envelope, message, error);
    return send_data(wire, envelope, stream, message, error);
}

/* ---- Receiving ---- */

bool wire_watch(Wire *wire, void (*on_long_wait)(void *owner, const Wire *wire), void *owner,
                LoomError *error)
{
    const int milliseconds = 1000 * WIRE_LONG_WAIT_SECONDS;
    wire->on_long_wait = on_long_wait;
    wire->owner = owner;
    return zmq_setsockopt(wire->socket, ZMQ_RCVTIMEO, &milliseconds, sizeof milliseconds) == 0 ||
           wire_fail(error, "open a socket");
}

bool wire_has_packet(Wire *wire)
{
    int events = 0;
    return zmq_getsockopt(wire->socket, ZMQ_EVENTS, &events, &(size_t){sizeof events}) == 0 &&
           events & ZMQ_POLLIN;
}

/* Returns what zmq_recv() does. */
static int await_envelope(Wire *wire, Envelope *envelope)
{
    int bytes = zmq_recv(wire->socket, envelope, sizeof *envelope, ZMQ_DONTWAIT);
    while (bytes < 0 && (errno == EAGAIN || errno == EINTR)) {
        Cores *paused = cores_pause();
        bytes = zmq_recv(wire->socket, envelope, sizeof *envelope, 0);
        if (bytes < 0 && errno == EAGAIN && wire->on_long_wait) {
            wire->on_long_wait(wire->owner, wire);
            zmq_poll(&(zmq_pollitem_t){.socket = wire->socket, .events = ZMQ_POLLIN}, 1, -1);
            errno = EAGAIN;
        }
        cores_resume(paused);
    }
    return bytes;
}

bool wire_receive(Wire *wire, Envelope *envelope, LoomError *error)
{
    int bytes = await_envelope(wire, envelope);
    if (bytes < 0)
        return wire_fail(error, "receive");
    if (bytes >= (int)sizeof envelope->version && envelope->version != WIRE_VERSION)
        return loom_fail(error, "the peer speaks version %d of the wire, and we speak %d",
                         envelope->version, WIRE_VERSION);
    if (bytes != sizeof *envelope)
        return loom_fail(error, "an envelope of %d bytes came, not %zu", bytes, sizeof *envelope);
    if (envelope->sequence != wire->received)
        return loom_fail(error, "packets were lost: number %" PRIu64 " came in place of %" PRIu64,
                         envelope->sequence, wire->received);
    wire->received++;
    /* The supervisor adds these up over the nodes. */
    int64_t count = envelope->type == WIRE_READY    ? envelope->ready.parameters
                    : envelope->type == WIRE_REPORT ? envelope->report.losses
                                                    : 0;
    return (count >= 0 && count <= INT64_MAX >> 16) ||
           loom_fail(error, "a packet has the impossible count %" PRId64, count);
}

/* Close the frame whether or not this fails. */
static bool take_frame(Wire *wire, zmq_msg_t *frame, bool last, LoomError *error)
{
    zmq_msg_init(frame);
    int more = 0;
    size_t size = sizeof more;
    if (zmq_getsockopt(wire->socket, ZMQ_RCVMORE, &more, &size) != 0)
        return wire_fail(error, "receive");
    while (more && zmq_msg_recv(frame, wire->socket, 0) < 0)
        if (errno != EINTR)
            return wire_fail(error, "receive");
    return (more && !zmq_msg_more(frame) == last) ||
           loom_fail(error, "a packet has not as many frames as its envelope says");
}

void *wire_take_attachment(Wire *wire, const Envelope *envelope, size_t *bytes, LoomError *error)
{
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    char *copy = NULL;
    if (!envelope->frames || take_frame(wire, &frame, true, error)) {
        *bytes = zmq_msg_size(&frame);
        copy = memory_new(*bytes + 1, error);
    }
    if (copy) {
        memcpy(copy, zmq_msg_data(&frame), *bytes);
        copy[*bytes] = '\0';
    }
    zmq_msg_close(&frame);
    return copy;
}

static bool has_size(zmq_msg_t *frame, size_t bytes, LoomError *error)
{
    return zmq_msg_size(frame) == bytes ||
           loom_fail(error, "a frame of %zu bytes came in place of %zu", zmq_msg_size(frame),
                     bytes);
}

static bool take_part(Wire *wire, Part part, bool last, LoomError *error)
{
    zmq_msg_t frame;
    bool taken = take_frame(wire, &frame, last, error) && has_size(&frame, part.bytes, error);
    if (taken)
        memcpy(part.data, zmq_msg_data(&frame), part.bytes);
    zmq_msg_close(&frame);
    return taken;
}

bool wire_take_stream(Wire *wire, const Envelope *envelope, LoomStream *stream, LoomError *error)
{
    if (envelope->type != WIRE_STREAM)
        return loom_fail(error, "a packet of type %d came before the stream's", envelope->type);
    zmq_msg_t frame;
    bool taken =
        take_frame(wire, &frame, true, error) && (zmq_msg_size(&frame) == sizeof *stream ||
                                                  has_size(&frame, WIRE_PLAIN_STREAM_BYTES, error));
    *stream = (LoomStream){0};
    if (taken)
        memcpy(stream, zmq_msg_data(&frame), zmq_msg_size(&frame));
    zmq_msg_close(&frame);
    return taken && stream_check(stream, error);
}

static bool take_frames(Wire *wire, uint32_t frames, const LoomStream *stream, BufferPool *pool,
                        LoomMessage *message, LoomError *error)
{
    Part parts[MAX_PARTS];
    uint32_t count = list_parts(stream, message, parts);
    if (frames != count)
        return loom_fail(error, "a message of %u frames came in place of %u", frames, count);
    if (!count)
        return true;
    /* Memory is taken only once the first frame has borne out what the header claims. */
    size_t bytes = message_bytes(stream, message->header.count);
    size_t first_bytes = count > 1 ? (size_t)message->header.count * sizeof(int64_t) : bytes;
    zmq_msg_t first;
    bool taken = take_frame(wire, &first, count == 1, error) &&
                 has_size(&first, first_bytes, error) &&
                 message_allocate(pool, bytes, message, error);
    if (taken)
        memcpy(message->data, zmq_msg_data(&first), first_bytes);
    zmq_msg_close(&first);
    list_parts(stream, message, parts);
    for (uint32_t i = 1; taken && i < count; i++)
        taken = take_part(wire, parts[i], i + 1 == count, error);
    return taken;
}

static bool take_slot(const char *slot, const LoomStream *stream, BufferPool *pool,
                      LoomMessage *message, LoomError *error)
{
    if (!message_allocate(pool, message_bytes(stream, message->header.count), message, error))
        return false;
    Part parts[MAX_PARTS];
    uint32_t count = list_parts(stream, message, parts);
    for (uint32_t i = 0; i < count; slot += parts[i++].bytes)
        memcpy(parts[i].data, slot, parts[i].bytes);
    return true;
}

static bool take_copy(Wire *wire, const Envelope *envelope, const LoomStream *stream,
                      BufferPool *pool, LoomMessage *message, LoomError *error)
{
    if (message->header.flags & LOOM_BLANK)
        return take_frames(wire, envelope->frames, stream, pool, message, error);
    const char *slot = find_slot(wire, envelope->sequence, stream, message->header.count);
    bool taken = slot && !envelope->frames
                     ? take_slot(slot, stream, pool, message, error)
                     : take_frames(wire, envelope->frames, stream, pool, message, error);
    if (!taken || stream->kind != LOOM_EVENTS)
        return taken;
    LoomEvents events = loom_events(message);
    return events_check(&events, (LoomSensor){stream->width, stream->height}, error);
}

static bool take_pointer(Wire *wire, LoomMessage *message, LoomError *error)
{
    zmq_msg_t frame;
    bool taken = take_frame(wire, &frame, true, error);
    if (taken) {
        TAKEN_OVER(zmq_msg_data(&frame));
        *message = loom_message_keep(
            &(LoomMessage){message->header, zmq_msg_data(&frame), zmq_msg_size(&frame)});
    }
    zmq_msg_close(&frame);
    return taken;
}

static bool take_place(Wire *wire, LoomMessage *message, LoomError *error)
{
    Place place;
    if (!take_part(wire, (Part){&place, sizeof place}, true, error))
        return false;
    message->bytes = place.bytes;
    return (message->data = shared_memory_at(wire->memory, place.place, error));
}

bool wire_take_message(Wire *wire, const Envelope *envelope, const LoomStream *stream,
                       BufferPool *pool, LoomMessage *message, LoomError *error)
{
    const LoomHeader *header = &envelope->header;
    *message = (LoomMessage){.header = *header};
    if (header->windows < 1)
        return loom_fail(error, "a message stands for %" PRId64 " windows", header->windows);
    if (envelope->by_reference && wire->passing == PASS_POINTER)
        return take_pointer(wire, message, error);
    if (envelope->by_reference && wire->passing == PASS_PLACE)
        return take_place(wire, message, error);
    if (count_check(stream, header->count, error) &&
        take_copy(wire, envelope, stream, pool, message, error))
        return true;
    loom_message_drop(message);
    return false;
}
