#include "formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/camera_socket.h"
#include "formats/descriptor.h"

/* Reads begin small after a seek, which may be only a probe, and grow to suit the cache. */
enum {
    FIRST_READ = 4 << 10,
    NEXT_HEADER = 64,
    LARGEST_READ = 128 << 10,
    /* Mapping a file is three times as fast as copying it, once reading has gone on for so long. */
    MOST_MAPPED = 16 << 20,
    MAPPED_AFTER = 1 << 20,
};

static bool reserve(Source *source, size_t capacity, LoomError *error)
{
    size_t left = source_left(source);
    uint8_t *buffer = source->buffer;
    if (capacity > source->capacity) {
        buffer = memory_new(capacity, error);
        if (!buffer)
            return false;
        source->capacity = capacity;
    }
    if (left)
        memmove(buffer, source->next, left);
    if (buffer != source->buffer)
        free(source->buffer);
    source->buffer = buffer;
    source->next = buffer;
    source->end = source->next + left;
    return true;
}

bool source_open(Source *source, const char *path, LoomError *error)
{
    *source = (Source){.appetite = FIRST_READ};
    /* Without O_NONBLOCK, opening a named pipe would wait for its writer, deaf to interrupts. */
    source->descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int reason = errno;
    if (source->descriptor < 0 && camera_socket_is_named(path)) {
        source->descriptor = camera_socket_connect(path, error);
        source->datagrams = camera_socket_is_udp(path);
        source->appetite = source->datagrams ? LARGEST_READ : FIRST_READ;
        return source->descriptor >= 0 && reserve(source, (size_t)2 * LARGEST_READ, error);
    }
    errno = reason;
    struct stat status;
    if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0)
        return fail_errno(error, "cannot read it");
    source->seekable = S_ISREG(status.st_mode);
    source->size = source->seekable ? status.st_size : 0;
    /* A data set's small files are read at once, and take no more memory than they need. */
    if (source->size == 0 || source->size > LARGEST_READ)
        return reserve(source, (size_t)2 * LARGEST_READ, error);
    source->appetite = (size_t)source->size;
    return reserve(source, source->appetite + FIRST_READ, error);
}

/* Empties the window, if it is mapped, and keeps the place. */
static void unmap(Source *source)
{
    if (!source->mapping)
        return;
    source->end_offset = source_offset(source);
    source->next = source->end = source->buffer;
    source->spoilt |= mapping_is_spoilt(source->mapping);
    mapping_free(source->mapping);
    source->mapping = NULL;
}

static bool map(Source *source, size_t bytes)
{
    int64_t offset = source_offset(source);
    int64_t usual = MIN(2 * (offset - source->sought), MOST_MAPPED);
    int64_t end = MIN(source->size, offset + MAX((int64_t)bytes, usual));
    if (offset - source->sought < MAPPED_AFTER || end - offset < (int64_t)MAX(bytes, MAPPED_AFTER))
        return false;
    source->mapping =
        mapping_new(source->descriptor, offset, (size_t)(end - offset), &source->next);
    if (!source->mapping)
        return false;
    source->end = source->next + (end - offset);
    source->end_offset = end;
    return true;
}

void source_adopt(Source *source, int descriptor, int64_t size)
{
    unmap(source);
    close(source->descriptor);
    source->descriptor = descriptor;
    source->seekable = source->nameless = true;
    source->size = size;
    source->next = source->end = source->buffer;
    source->end_offset = source->sought = 0;
}

void source_close(Source *source)
{
    unmap(source);
    if (source->descriptor >= 0)
        close(source->descriptor);
    free(source->buffer);
}

static ssize_t read_more(Source *source, size_t bytes)
{
    uint8_t *to = (uint8_t *)source->end;
    if (source->seekable)
        return pread(source->descriptor, to, bytes, source->end_offset);
    source->interrupted = !interruption_await_input(source->descriptor, source->idler);
    return source->interrupted ? 0 : read(source->descriptor, to, bytes);
}

bool source_fill(Source *source, size_t bytes, LoomError *error)
{
    if (bytes > SOURCE_MAX_WINDOW)
        return loom_fail(error, "a packet claims %zu bytes; the limit is %d MiB", bytes,
                         SOURCE_MAX_WINDOW >> 20);
    if (source_left(source) >= bytes)
        return true;
    unmap(source);
    if (map(source, bytes))
        return true;
    while (source_left(source) < bytes) {
        /* The buffer grows with what has really come, not with what a header claims. A large
           packet is read to just past its end, so that little must be moved for the next. */
        size_t left = source_left(source), missing = bytes - left;
        size_t wanted = missing > FIRST_READ ? MIN(missing + NEXT_HEADER, MAX(left, 2 << 20))
                                             : source->appetite;
        if (source->seekable && source->end_offset == source->size)
            wanted = MIN(wanted, FIRST_READ);
        if (!reserve(source, left + wanted, error))
            return false;
        ssize_t got = read_more(source, wanted);
        if (got < 0 && (errno == EINTR || (errno == EAGAIN && !source->seekable)))
            continue;
        if (got < 0)
            return fail_errno(error, "cannot read it");
        if (source->interrupted && !source->end_offset && !source->datagrams)
            return loom_fail(error, "the run was interrupted before anything came");
        if (got == 0 && (!source->datagrams || source->interrupted))
            break;
        source->end += got;
        source->end_offset += got;
        source->appetite = MIN(2 * source->appetite, LARGEST_READ);
    }
    return true;
}

void source_take_waiting(Source *source)
{
    ssize_t got = read(source->descriptor, source->buffer, source->capacity);
    source->next = source->buffer;
    source->end = source->buffer + MAX(got, 0);
    source->end_offset += MAX(got, 0);
}

bool source_peek(Source *source, size_t bytes, LoomError *error)
{
    const double patience = 0.1;
    if (!source->idler.call || source->seekable)
        return source_fill(source, bytes, error);
    if (!source_fill(source, 1, error))
        return false;
    double until = clock_seconds() + patience;
    for (size_t had = 0; had < source_left(source) && source_left(source) < bytes;) {
        had = source_left(source);
        if (interruption_await(source->descriptor, until) == AWAITED_INPUT &&
            !source_fill(source, had + 1, error))
            return false;
    }
    return true;
}

bool source_check(const Source *source, bool at_end, LoomError *error)
{
    struct stat status;
    bool shorter = at_end && source->seekable && fstat(source->descriptor, &status) == 0 &&
                   status.st_size < source->size;
    return !(shorter || source->spoilt ||
             (source->mapping && mapping_is_spoilt(source->mapping))) ||
           loom_fail(error, "it was shortened while it was being read, or its disk has failed");
}

bool source_starts_with(const Source *source, const char *text)
{
    return source_left(source) >= strlen(text) && memcmp(source->next, text, strlen(text)) == 0;
}

bool source_seek(Source *source, int64_t offset, LoomError *error)
{
    if (offset < source_offset(source) && !source->seekable)
        return loom_fail(error, "a pipe cannot be read twice");
    while (offset > source->end_offset && !source->seekable) {
        source->next = source->end;
        if (!source_fill(source, 1, error))
            return false;
        if (!source_left(source))
            return true;
    }
    if (offset >= source_offset(source) && offset <= source->end_offset) {
        source->next += offset - source_offset(source);
        return true;
    }
    source->next = source->end;
    source->end_offset = source->sought = offset;
    source->appetite = FIRST_READ;
    return true;
}

static bool drain_into(Source *source, int descriptor, LoomError *error)
{
    while (source_left(source)) {
        if (!descriptor_write(descriptor, source_offset(source), source->next, source_left(source),
                              error))
            return loom_fail_in(error, "its copy in $TMPDIR");
        source->next = source->end;
        if (!source_fill(source, 1, error))
            return false;
    }
    return true;
}

bool source_make_seekable(Source *source, char *named, LoomError *error)
{
    if (source->seekable && !(named && source->nameless))
        return true;
    char room[PATH_MAX], *path = named ? named : room;
    int copy = temporary_file(path, error);
    if (copy < 0)
        return false;
    if (!named)
        unlink(path);
    bool copied = drain_into(source, copy, error);
    source_adopt(source, copy, source->end_offset);
    return copied && source_fill(source, FIRST_READ, error);
}
