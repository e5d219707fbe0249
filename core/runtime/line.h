/*
 * The connections between the first process of a run across hosts and each of the others, as
 * docs/wire.md describes them. They have a context of their own, so no data can hold them up.
 */
#ifndef RUNTIME_LINE_H
#define RUNTIME_LINE_H

#include <zmq.h>

#include "runtime/ports.h"

typedef enum {
    NOTE_HELLO = 1,
    NOTE_REFUSAL,
    NOTE_BEAT,
    NOTE_FILE,
    NOTE_PIECE,
    NOTE_WELCOME,
    NOTE_INTERRUPT,
    NOTE_STOP,
} NoteType;

/* Every version of the wire has this head, a hello and a refusal, so that any can refuse any. */
typedef struct {
    uint16_t version;
    uint16_t type;
    uint32_t file;   /* FILE, PIECE: a StoredFile */
    uint64_t offset; /* PIECE; of a FILE, its size; of an INTERRUPT, its signal or 0 */
    double clock;    /* the sender's */
} NoteHead;

/* The name by which the first process's socket knows a caller. Zeroed, it is the first process. */
typedef struct {
    uint8_t length;
    uint8_t bytes[255];
} Caller;

typedef struct {
    Caller caller;
    NoteHead head; /* zeroed if the note was malformed */
    const char *body;
    size_t bytes;
    zmq_msg_t frames[3];
} Note;

typedef struct {
    void *context, *socket;
    void *events; /* of the end that dials; NULL at the first process */
    Gate gate;
} Line;

/* The line is zeroed. Whether or not these fail, end with line_close(). */
bool line_listen(Line *line, Endpoint *endpoint, const Key *key, LoomError *error);
bool line_dial(Line *line, Endpoint endpoint, const Key *key, LoomError *error);

/*
 * Never waits, and is false if the caller's connection has closed. The body is copied, but that of
 * a NOTE_PIECE must outlast the line.
 */
bool line_send(Line *line, const Caller *caller, NoteHead head, const void *body, size_t bytes);

/* Never waits. If a note had come, give it to note_close(). */
bool line_receive(Line *line, Note *note);

/* The body as text that is safe to print. */
LoomError note_text(const Note *note);

void note_close(Note *note);

void line_close(Line *line);

#endif
