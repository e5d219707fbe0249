/* The two ends of a timed hop in evloom. */
#include <evloom/output.h>

#include <unistd.h>

#include "base/clock.h"

/* Seconds. The receiver prints one of these for each message, as bytes. */
typedef struct {
    double sent, received;
} Stamps;

typedef struct {
    int64_t bytes, count, pause_us;
    int64_t passed;
    Stamps *stamps;
} Hop;

static const LoomOption options[] = {
    LOOM_INTEGER(Hop, bytes, "bytes", NULL, "of a message"),
    LOOM_INTEGER(Hop, count, "count", NULL, "of messages"),
    LOOM_INTEGER(Hop, pause_us, "pause_us", NULL, "before each"),
    {0},
};

static const LoomPort ports[] = {{.name = "data", .kinds = LOOM_FRAME, .about = "bytes"}, {0}};

static bool start_sending(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                          LoomError *error)
{
    (void)state, (void)node, (void)in, (void)error;
    *out = (LoomStream){.kind = LOOM_FRAME, .width = 1, .height = 1, .channels = 1};
    return true;
}

static bool send_one(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    (void)in;
    Hop *self = state;
    if (self->pause_us)
        usleep((useconds_t)self->pause_us);
    LoomMessage message;
    if (!loom_message_new(node, 0, &(LoomHeader){.window = self->passed}, self->bytes, &message,
                          error))
        return false;
    if (++self->passed == self->count)
        loom_end(node);
    *(double *)message.data = clock_seconds();
    return loom_send(node, 0, &message, error);
}

LOOM_NODE(hop_sender, Hop, .about = "Stamps messages.", .outputs = ports, .options = options,
          .start = start_sending, .process = send_one);

static bool start_receiving(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                            LoomError *error)
{
    (void)in, (void)out;
    Hop *self = state;
    self->stamps = loom_alloc(node, (size_t)self->count * sizeof(Stamps), error);
    return self->stamps;
}

static bool receive_one(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    (void)node, (void)error;
    Hop *self = state;
    self->stamps[self->passed++] = (Stamps){*(const double *)in->data, clock_seconds()};
    return true;
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    const Hop *self = state;
    size_t bytes = (size_t)self->passed * sizeof(Stamps);
    LoomOutput *output = loom_output_open("-", error);
    bool written = output && loom_output_write(output, self->stamps, bytes, error) &&
                   loom_output_commit(output, error);
    loom_output_close(output);
    return written;
}

LOOM_NODE(hop_receiver, Hop, .about = "Reads stamps.", .inputs = ports, .options = options,
          .start = start_receiving, .process = receive_one, .finish = finish);
