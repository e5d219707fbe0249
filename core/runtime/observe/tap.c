#include "runtime/observe/tap.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "data/message.h"
#include "formats/npy.h"

struct Tap {
    OutputFile *file;
    const LoomStream *stream;
    int64_t rows;       /* written: events, boxes or dense messages */
    int64_t blank_rows; /* owed, since their size may not be known yet */
    int64_t samples;    /* in a dense message; 0 until the first */
    void *plane;        /* one channel of one sample */
    size_t plane_bytes;
};

typedef struct __attribute__((packed)) {
    int64_t t;
    uint16_t x, y;
    uint8_t p;
} EventRow;

typedef struct {
    int64_t t;
    LoomBox box;
} BoxRow;

static bool has_bins(const LoomStream *stream)
{
    return stream->kind & (LOOM_COUNTS | LOOM_SPIKES);
}

static int bins_of(const LoomStream *stream)
{
    return has_bins(stream) ? stream->bins : 1;
}

static bool write_header(const Tap *tap, bool again, LoomError *error)
{
    const LoomStream *stream = tap->stream;
    const char *descr = stream->kind == LOOM_TENSOR ? "'<f4'" : "'|u1'";
    int64_t shape[NPY_MAX_RANK] = {tap->rows};
    int rank = 1;
    if (stream->kind == LOOM_EVENTS) {
        descr = NPY_TAPPED_EVENTS;
    } else if (stream->kind == LOOM_BOXES) {
        descr = "[('t', '<i8'), ('x', '<f4'), ('y', '<f4'), ('w', '<f4'), ('h', '<f4'), "
                "('score', '<f4'), ('class', '<i4'), ('sample', '<i4'), ('track', '<i4')]";
    } else if (stream->kind == LOOM_IMU) {
        descr = "[('t', '<i8'), ('acceleration', '<f8', (3,)), ('rotation', '<f8', (3,)), "
                "('magnetic', '<f8', (3,)), ('temperature', '<f8')]";
    } else if (stream->kind == LOOM_TRIGGERS) {
        descr = "[('t', '<i8'), ('channel', '<i4'), ('kind', '<i4')]";
    } else {
        if (has_bins(stream))
            shape[rank++] = stream->bins;
        shape[rank++] = MAX(tap->samples, 1);
        shape[rank++] = stream->channels;
        shape[rank++] = stream->height;
        shape[rank++] = stream->width;
    }
    return (again ? npy_patch_header : npy_write_header)(tap->file, descr, rank, shape, error);
}

Tap *tap_open(const char *path, const LoomStream *stream, LoomError *error)
{
    size_t plane_bytes = (size_t)stream->width * (size_t)stream->height *
                         (stream->kind == LOOM_TENSOR ? sizeof(float) : 1);
    Tap *tap = calloc(1, sizeof *tap + plane_bytes);
    if (!tap) {
        fail_errno(error, "cannot write %s", path);
        return NULL;
    }
    *tap = (Tap){.stream = stream, .plane = tap + 1, .plane_bytes = plane_bytes};
    tap->file = output_file_open(path, error);
    if (tap->file && write_header(tap, false, error))
        return tap;
    tap_close(tap);
    return NULL;
}

static bool write_events(Tap *tap, const LoomMessage *message, LoomError *error)
{
    LoomEvents events = loom_events(message);
    EventRow rows[1024];
    for (size_t first = 0; first < events.count; first += COUNT_OF(rows)) {
        size_t count = MIN(COUNT_OF(rows), events.count - first);
        for (size_t i = first; i < first + count; i++)
            rows[i - first] = (EventRow){events.t[i], events.x[i], events.y[i], events.p[i]};
        if (!output_file_write(tap->file, rows, count * sizeof *rows, error))
            return false;
    }
    tap->rows += (int64_t)events.count;
    return true;
}

static bool write_boxes(Tap *tap, const LoomMessage *message, LoomError *error)
{
    const LoomBox *boxes = message->data;
    for (int64_t i = 0; boxes && i < message->header.count; i++, tap->rows++)
        if (!output_file_write(tap->file, &(BoxRow){message->header.t_end, boxes[i]},
                               sizeof(BoxRow), error))
            return false;
    return true;
}

static bool write_records(Tap *tap, const LoomMessage *message, LoomError *error)
{
    int64_t count = message->data ? message->header.count : 0;
    tap->rows += count;
    return !count ||
           output_file_write(tap->file, message->data, message_bytes(tap->stream, count), error);
}

static void gather_plane(Tap *tap, const void *sample, size_t bin, size_t channel)
{
    const LoomStream *stream = tap->stream;
    size_t channels = (size_t)stream->channels;
    size_t words = (size_t)spike_words(stream->channels);
    uint8_t *bytes = tap->plane;
    for (size_t pixel = 0; pixel < (size_t)stream->width * (size_t)stream->height; pixel++) {
        size_t cell = pixel * (size_t)bins_of(stream) + bin;
        if (stream->kind == LOOM_TENSOR)
            ((float *)tap->plane)[pixel] = ((const float *)sample)[cell * channels + channel];
        else if (stream->kind == LOOM_SPIKES)
            bytes[pixel] =
                ((const uint16_t *)sample)[cell * words + channel / 16] >> channel % 16 & 1;
        else
            bytes[pixel] = ((const uint8_t *)sample)[cell * channels + channel];
    }
}

static bool write_dense_row(Tap *tap, const char *data, LoomError *error)
{
    const LoomStream *stream = tap->stream;
    for (int bin = 0; bin < bins_of(stream); bin++) {
        for (int64_t sample = 0; sample < tap->samples; sample++) {
            for (int channel = 0; channel < stream->channels; channel++) {
                gather_plane(tap, data + message_bytes(stream, sample), (size_t)bin,
                             (size_t)channel);
                if (!output_file_write(tap->file, tap->plane, tap->plane_bytes, error))
                    return false;
            }
        }
    }
    tap->rows++;
    return true;
}

/* As a hole in the file: an hour of silence would otherwise fill a disk. */
static bool write_blanks(Tap *tap, LoomError *error)
{
    int64_t planes = MAX(tap->samples, 1) * bins_of(tap->stream) * tap->stream->channels;
    int64_t bytes = 0;
    if (__builtin_mul_overflow(planes * (int64_t)tap->plane_bytes, tap->blank_rows, &bytes))
        return loom_fail(error, "a tap cannot hold %" PRId64 " empty windows", tap->blank_rows);
    tap->rows += tap->blank_rows;
    tap->blank_rows = 0;
    return output_file_skip(tap->file, bytes, error);
}

bool tap_write(Tap *tap, const LoomMessage *message, LoomError *error)
{
    const LoomHeader *header = &message->header;
    if (tap->stream->kind == LOOM_EVENTS)
        return write_events(tap, message, error);
    if (tap->stream->kind == LOOM_BOXES)
        return write_boxes(tap, message, error);
    if (tap->stream->kind & (LOOM_IMU | LOOM_TRIGGERS))
        return write_records(tap, message, error);
    if (header->flags & LOOM_BLANK || !header->count) {
        tap->blank_rows += header->windows;
        return true;
    }
    if (tap->samples && tap->samples != header->count)
        return loom_fail(error, "a tap cannot stack batches of %" PRId64 " and %" PRId64 " samples",
                         tap->samples, header->count);
    tap->samples = header->count;
    return write_blanks(tap, error) && write_dense_row(tap, message->data, error);
}

bool tap_commit(Tap *tap, LoomError *error)
{
    return write_blanks(tap, error) && write_header(tap, true, error) &&
           output_file_commit(tap->file, error);
}

void tap_close(Tap *tap)
{
    if (tap)
        output_file_close(tap->file);
    free(tap);
}
