/* A window that slides over the bytes of a file or a pipe. */
#ifndef FORMATS_SOURCE_H
#define FORMATS_SOURCE_H

#include <evloom/node.h>

#include "base/interruption.h"
#include "formats/mapping.h"

enum {
    SOURCE_MAX_WINDOW = 256 << 20
};

typedef struct {
    const uint8_t *next, *end; /* the window; a reader moves `next` on */
    int descriptor;
    bool seekable;
    bool datagrams; /* the window then holds the rest of one, and only a fill of 1 may widen it */
    bool nameless;  /* it is not the file at its path, but a copy or what that unpacks to */
    bool cut;       /* of an archive that was cut short */
    Idler idler;
    bool interrupted;   /* a pipe was given up, and so may seem to end anywhere */
    int64_t size;       /* of a seekable file */
    int64_t end_offset; /* where `end` is in the file */
    uint8_t *buffer;
    size_t capacity, appetite;
    Mapping *mapping; /* which holds the window in place of the buffer, or NULL */
    bool spoilt;      /* an earlier one was */
    int64_t sought;   /* where reading last began */
} Source;

/* "-" is standard input, and a socket is connected to. Close it even if this fails. */
bool source_open(Source *source, const char *path, LoomError *error);

/* Closes its file, and reads this one, which has no name, from the start. */
void source_adopt(Source *source, int descriptor, int64_t size);

void source_close(Source *source);

static inline size_t source_left(const Source *source)
{
    return (size_t)(source->end - source->next);
}

static inline int64_t source_offset(const Source *source)
{
    return source->end_offset - (int64_t)source_left(source);
}

/* Widens the window to at least `bytes`; it stays narrower only at the end of the input. */
bool source_fill(Source *source, size_t bytes, LoomError *error);

/* Puts a datagram that has come already into the empty window, and never waits for one. */
void source_take_waiting(Source *source);

/* As source_fill(), for a look ahead: from a live camera, which has an idler, less will do. */
bool source_peek(Source *source, size_t bytes, LoomError *error);

/*
 * Fails if the file was shortened, so that what has been read cannot be trusted. Only `at_end` does
 * it ask the system, which is the one way to notice some such cuts.
 */
bool source_check(const Source *source, bool at_end, LoomError *error);

/* Whether the window begins with this text. */
bool source_starts_with(const Source *source, const char *text);

/* A pipe can only move forwards. Past the end, the window stays empty. */
bool source_seek(Source *source, int64_t offset, LoomError *error);

/*
 * Copies a pipe of which nothing has been taken to a temporary file, which becomes the source. The
 * file has no name unless `named`, of PATH_MAX bytes, is given: the caller must then unlink it. For
 * the sake of that name, a nameless file is copied too.
 */
bool source_make_seekable(Source *source, char *named, LoomError *error);

#endif
