#include "formats/event_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "formats/descriptor.h"
#include "formats/encoder.h"
#include "formats/source.h"

/* In the order of EVENT_FILE_FORMATS, after "auto". */
static const EventFileFormat *const formats[] = {&csv_writer,  &npy_writer, &evt3_writer,
                                                 &evt2_writer, &dat_writer, &aedat4_writer,
                                                 &hdf5_writer};

struct EventFile {
    Encoder encoder;
    const EventFileFormat *format;
    OutputFile *pipe; /* the real output, while the encoder writes to a temporary file */
    bool has_origin;
    int64_t origin;
    EventFileLosses losses;
    /* A piece that had to be shifted or thinned. */
    int64_t t[ENCODER_PIECE_EVENTS];
    uint16_t x[ENCODER_PIECE_EVENTS], y[ENCODER_PIECE_EVENTS];
    uint8_t p[ENCODER_PIECE_EVENTS];
};

static const EventFileFormat *choose_format(const char *path, int choice)
{
    if (choice)
        return formats[choice - 1];
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(formats); i++) {
        for (size_t j = 0; j < COUNT_OF(formats[i]->extensions); j++) {
            if (formats[i]->extensions[j] && strcasecmp(extension, formats[i]->extensions[j]) == 0)
                return formats[i];
        }
    }
    return formats[0];
}

static bool open_output(EventFile *self, const char *path, LoomError *error)
{
    OutputFile *file = self->encoder.file = output_file_open(path, error);
    if (!file || !self->format->seeks || !output_file_is_direct(file))
        return file;
    self->pipe = file;
    self->encoder.file = NULL;
    char temporary[PATH_MAX];
    int descriptor = temporary_file(temporary, error);
    if (descriptor < 0)
        return false;
    /* The hidden file beside it is as private as this one, and is never committed. */
    self->encoder.file = output_file_open(temporary, error);
    close(descriptor);
    unlink(temporary);
    return self->encoder.file;
}

EventFile *event_file_create(const char *path, const EventFileOptions *options, LoomError *error)
{
    Arena arena = {0};
    EventFile *self = arena_alloc(&arena, sizeof *self, error);
    if (!self)
        return NULL;
    Encoder *encoder = &self->encoder;
    *encoder = (Encoder){.options = *options, .kernels = PICK_KERNELS(decoding), .arena = arena};
    self->format = choose_format(path, options->format);
    self->has_origin = !options->shift;
    size_t bytes = (size_t)ENCODER_PIECE_EVENTS * ENCODER_EVENT_BYTES;
    if ((encoder->bytes = arena_alloc(&encoder->arena, bytes, error)) &&
        (encoder->state = arena_alloc(&encoder->arena, self->format->state_size, error)) &&
        open_output(self, path, error) && self->format->begin(encoder, error))
        return self;
    event_file_close(self);
    return NULL;
}

static int64_t shifted(EventFile *self, int64_t t)
{
    if (!self->has_origin)
        self->origin = t;
    self->has_origin = true;
    return t - self->origin;
}

static bool all_fit(const EventFile *self, const LoomEvents *piece)
{
    const EventFileFormat *format = self->format;
    if (!format->max_side && !format->can_follow)
        return true;
    Bounds bounds = self->encoder.kernels->bounds(piece);
    int64_t block = self->encoder.t_last >> 22;
    return (!format->max_side || MAX(bounds.x_max, bounds.y_max) < format->max_side) &&
           (!format->can_follow || (bounds.t_min >> 22 == block && bounds.t_max >> 22 == block));
}

static bool refuse_time(const EventFile *self, bool first, int64_t previous, int64_t t,
                        LoomError *error)
{
    if (first)
        return loom_fail(error,
                         "%s cannot begin at the time %" PRId64 " us; shift=true counts time from "
                         "the first event, and .npy, .h5 and .aedat4 hold any time",
                         self->format->name, t);
    return loom_fail(error,
                     "%s cannot hold a step in time from %" PRId64 " to %" PRId64
                     " us; unfit=drop leaves such events out, and .npy, .h5 and .aedat4 hold them",
                     self->format->name, previous, t);
}

/* Replaces the piece by those of its events that fit, shifted. */
static bool make_fit(EventFile *self, LoomEvents *piece, LoomError *error)
{
    const EventFileFormat *format = self->format;
    LoomEvents fit = {0, self->t, self->x, self->y, self->p};
    int64_t previous = self->encoder.t_last;
    for (size_t i = 0; i < piece->count; i++) {
        int64_t t = shifted(self, piece->t[i]);
        bool first = !self->encoder.count && !fit.count;
        bool in_time = !format->can_follow || format->can_follow(previous, t);
        bool in_space = !format->max_side || MAX(piece->x[i], piece->y[i]) < format->max_side;
        if (!in_time && (!self->encoder.options.drop_unfit || (first && !self->origin)))
            return refuse_time(self, first && !self->origin, previous, t, error);
        if (!in_space && !self->encoder.options.drop_unfit)
            return loom_fail(error,
                             "%s cannot hold the event at x=%d, y=%d, as its coordinates end at "
                             "%d; unfit=drop leaves such events out",
                             format->name, piece->x[i], piece->y[i], format->max_side - 1);
        if (in_time && in_space) {
            append_event(&fit, t, piece->x[i], piece->y[i], piece->p[i]);
            previous = t;
        }
    }
    self->losses.events += (int64_t)(piece->count - fit.count);
    *piece = fit;
    return true;
}

bool event_file_write(EventFile *self, const LoomEvents *events, LoomError *error)
{
    Encoder *encoder = &self->encoder;
    for (size_t at = 0; at < events->count; at += ENCODER_PIECE_EVENTS) {
        LoomEvents piece = {MIN(events->count - at, ENCODER_PIECE_EVENTS), events->t + at,
                            events->x + at, events->y + at, events->p + at};
        if ((encoder->options.shift || !all_fit(self, &piece)) && !make_fit(self, &piece, error))
            return false;
        if (!piece.count)
            continue;
        if (!self->format->write(encoder, &piece, error))
            return false;
        encoder->count += (int64_t)piece.count;
        encoder->t_last = piece.t[piece.count - 1];
    }
    output_file_expect_more(encoder->file);
    return output_file_pass_on(encoder->file, error);
}

bool event_file_write_frame(EventFile *self, const RecordingFrame *frame, LoomError *error)
{
    if (!self->format->write_frame) {
        self->losses.frames++;
        return true;
    }
    RecordingFrame moved = {.t = shifted(self, frame->t), .pixels = frame->pixels};
    moved.exposure_start = shifted(self, frame->exposure_start);
    moved.exposure_end = shifted(self, frame->exposure_end);
    return self->format->write_frame(&self->encoder, &moved, error);
}

EventFileLosses event_file_losses(const EventFile *self)
{
    return self->losses;
}

static bool pour(const char *path, OutputFile *pipe, LoomError *error)
{
    Source source;
    bool poured = source_open(&source, path, error);
    for (; poured && source_offset(&source) < source.size; source.next = source.end)
        poured = source_fill(&source, 1, error) &&
                 output_file_write(pipe, source.next, source_left(&source), error);
    source_close(&source);
    return poured && output_file_commit(pipe, error);
}

bool event_file_commit(EventFile *self, LoomError *error)
{
    Encoder *encoder = &self->encoder;
    if (self->format->end && !self->format->end(encoder, error))
        return false;
    return self->pipe ? pour(output_file_working_path(encoder->file), self->pipe, error)
                      : output_file_commit(encoder->file, error);
}

void event_file_close(EventFile *self)
{
    if (!self)
        return;
    if (self->encoder.state && self->format->close)
        self->format->close(&self->encoder);
    output_file_close(self->encoder.file);
    output_file_close(self->pipe);
    Arena arena = self->encoder.arena;
    arena_free(&arena);
}
