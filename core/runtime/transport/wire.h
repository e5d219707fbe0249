/* What travels on a ZeroMQ connection, as docs/wire.md describes it. */
#ifndef RUNTIME_TRANSPORT_WIRE_H
#define RUNTIME_TRANSPORT_WIRE_H

#include <evloom/node.h>

#include "data/message.h"
#include "data/windower.h"
#include "nn/optimiser.h"

enum {
    WIRE_VERSION = 2,
    WIRE_LONG_WAIT_SECONDS = 1,
    WIRE_NAME_BYTES = 256,
    /* Of another program's memory: one for each credit, so each is free when its turn comes. */
    WIRE_SLOTS = 4,
};

#define WIRE_MAX_BYTES (INT64_C(1) << 33)

typedef enum {
    /* On an edge. */
    WIRE_STREAM = 1,
    WIRE_MESSAGE,
    WIRE_GRADIENT,
    WIRE_CREDIT,
    WIRE_ROUND,
    WIRE_END,
    /* From a node to the supervisor. */
    WIRE_NOTE = 14,
    WIRE_CUT_SHORT,
    WIRE_READY = 16,
    WIRE_FAILED,
    WIRE_WARNING,
    WIRE_PROGRESS,
    WIRE_SPANS,
    WIRE_RECORDED,
    WIRE_TENSOR,
    WIRE_REPORT,
    WIRE_ASK_HISTORY,
    WIRE_DONE,
    WIRE_WAITING,
    WIRE_FINISHED,
    WIRE_ASK_COMPLETIONS,
    WIRE_DEADLINE,
    WIRE_ASK_WAIT,
    /* From the supervisor to a node. */
    WIRE_GO = 32,
    WIRE_UPDATE,
    WIRE_HISTORY,
    WIRE_COMPLETIONS,
    WIRE_WAIT,
} WireType;

typedef enum {
    ROUND_STEP,
    ROUND_VALIDATION,
    ROUND_SAVE,
    ROUND_REST, /* the whole run, or what is left of it after the rounds of training */
} RoundKind;

typedef struct {
    int64_t kind;
    int64_t step;  /* steps finished before it */
    int64_t batch; /* of a step that accumulates several, each of which is a round */
} Round;

/* How a stream has ended. Where several meet, the greatest counts. */
typedef enum {
    STREAM_WHOLE,        /* or live, which has no other end than an interrupt */
    STREAM_PART,         /* a signal has cut it short */
    STREAM_UNREPEATABLE, /* likewise, and what came cannot be read again */
} Completeness;

/* What the upper end of an edge says of it, beside the stream. */
typedef struct {
    int64_t wants_gradients, live; /* 0 or 1 */
} Terms;

/* How many more messages may be sent. Small ones, such as blanks, are counted apart. */
typedef struct {
    int64_t large, small;
} Credit;

/* What one node has to say about one round. Its Metrics are attached. */
typedef struct {
    Round round;
    int64_t losses; /* calls of loom_loss() */
    double loss;
    double squared_norm; /* of its parameters' gradients */
} Report;

typedef struct {
    char name[120];
    double value;
} Metric;

typedef struct {
    int64_t messages, dropped;
    int64_t peak_rss_bytes; /* of its process */
    double busy_seconds;
    int64_t completeness;
} Totals;

typedef struct {
    int64_t parameters;
    int64_t learns; /* 1 if it waits for an update after each step */
} Ready;

/* The packets that have passed one end of an edge. */
typedef struct {
    uint64_t end;
    uint64_t packets;
} Count;

/* The start of a WIRE_TENSOR's attachment. */
typedef struct {
    char name[WIRE_NAME_BYTES];
    int64_t rank;
    int64_t sizes[LOOM_MAX_RANK];
    int32_t is_float;  /* else bytes */
    int32_t is_weight; /* else it is for the checkpoint alone */
} TensorLabel;

/* The first frame of every packet. A sender fills in `type` and that type's part of the union. */
typedef struct {
    uint16_t version;
    uint16_t type;
    uint16_t frames;       /* that follow this one */
    uint16_t by_reference; /* 1 if a message's one frame refers to its buffer */
    uint64_t sequence;
    union {
        LoomHeader header; /* MESSAGE, GRADIENT; the largest, and so first */
        Terms terms;       /* STREAM */
        Credit credit;
        int64_t completeness; /* END */
        Round round;
        Ready ready;
        double fraction; /* PROGRESS */
        Report report;
        Totals totals;   /* DONE */
        Count awaited;   /* WAITING */
        int64_t windows; /* FINISHED */
        double seconds;  /* WAIT */
        int64_t t;       /* ASK_WAIT */
        WindowDeadline deadline;
        Update update;
    };
} Envelope;

/* How a message's data reaches the other end. */
typedef enum {
    PASS_COPY,    /* in the frames */
    PASS_POINTER, /* to its buffer, between threads */
    PASS_PLACE,   /* of its buffer in the run's shared memory, if it lies there; else as a copy */
    PASS_SLOT,    /* copied to another program's shared memory, if it fits; else as a copy */
} Passing;

/* One end of a connection. It belongs to one thread at a time. */
typedef struct Wire {
    void *socket;
    uint64_t sent, received;
    Passing passing;
    SharedMemory *memory; /* for PASS_PLACE and PASS_SLOT */
    void (*on_long_wait)(void *owner, const struct Wire *wire);
    void *owner;
} Wire;

/* Asks for one call, on the waiting thread, whenever wire_receive() has waited for a second. */
bool wire_watch(Wire *wire, void (*on_long_wait)(void *owner, const Wire *wire), void *owner,
                LoomError *error);

/* Never waits for the receiver. `attached` may be NULL, and is copied. */
bool wire_send(Wire *wire, Envelope envelope, const void *attached, size_t bytes, LoomError *error);

/* Sends a WIRE_MESSAGE or WIRE_GRADIENT. The caller keeps its reference. */
bool wire_send_message(Wire *wire, WireType type, const LoomStream *stream,
                       const LoomMessage *message, LoomError *error);

/* Whether wire_receive() would return at once. */
bool wire_has_packet(Wire *wire);

/*
 * Waits for a packet, without a core, and checks its version and sequence. If frames follow, one of
 * the next three must take them.
 */
bool wire_receive(Wire *wire, Envelope *envelope, LoomError *error);

/* Aligned, followed by a zero byte, and to be given to free(). No attachment is an empty one. */
void *wire_take_attachment(Wire *wire, const Envelope *envelope, size_t *bytes, LoomError *error);

bool wire_take_stream(Wire *wire, const Envelope *envelope, LoomStream *stream, LoomError *error);

/* Unless it came by reference, it is checked against the stream and copied into the pool. */
bool wire_take_message(Wire *wire, const Envelope *envelope, const LoomStream *stream,
                       BufferPool *pool, LoomMessage *message, LoomError *error);

/* What other programs send and get of a stream: all but its view. */
#define WIRE_PLAIN_STREAM_BYTES offsetof(LoomStream, view)

/* Whether the stream is of one kind, with sizes within the limits. */
bool stream_check(const LoomStream *stream, LoomError *error);

/* Whether a message of the stream may hold this many items. */
bool count_check(const LoomStream *stream, int64_t count, LoomError *error);

/* Sets the cause of a ZeroMQ call's failure, and returns false. */
bool wire_fail(LoomError *error, const char *what);

/* The cause with which every wait ends once the run is stopping. */
bool wire_fail_stopping(LoomError *error);

#endif
