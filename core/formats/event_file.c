#include "formats/event_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/list.h"
#include "base/numbers.h"
#include "formats/descriptor.h"
#include "formats/encoder.h"
#include "formats/source.h"

/* In the order of EVENT_FILE_FORMATS, after "auto". */
static const EventFileFormat *const formats[] = {&csv_writer,  &npy_writer, &evt3_writer,
                                                 &evt2_writer, &dat_writer, &aedat4_writer,
                                                 &hdf5_writer, &mcap_writer};

enum {
    /* More IMU samples than this do not wait for their events. */
    MOST_WAITING = 4096
};

struct EventFile {
    Encoder encoder;
    const EventFileFormat *format;
    OutputFile *pipe; /* the real output, while the encoder writes to a temporary file */
    bool has_origin;
    int64_t origin;
    EventFileLosses losses;
    /* These wait for the events of their time. Those before `next` have been written. */
    LIST(LoomImu) imu;
    LIST(LoomTrigger) triggers;
    size_t next_imu, next_trigger;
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

unsigned event_file_kinds(const char *path, const char *name)
{
    int choice = 0;
    const char *list = EVENT_FILE_FORMATS;
    for (int i = 0; name && *list; i++, list += *list == '|') {
        size_t length = strcspn(list, "|");
        choice = length == strlen(name) && strncmp(list, name, length) == 0 ? i : choice;
        list += length;
    }
    const EventFileFormat *format = choose_format(path, choice);
    return LOOM_EVENTS | (format->write_frame ? LOOM_FRAME : 0) |
           (format->write_imu ? LOOM_IMU : 0) | (format->write_trigger ? LOOM_TRIGGERS : 0);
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
    self->losses.camera_info = options->camera.size.width && !self->format->holds_camera_info;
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

static bool fits_in_time(const EventFile *self, int64_t t)
{
    return !self->format->can_follow || self->format->can_follow(self->encoder.t_last, t);
}

static bool write_imu(EventFile *self, LoomImu sample, LoomError *error)
{
    sample.t = shifted(self, sample.t);
    bool fits = fits_in_time(self, sample.t);
    self->losses.imu_samples += !fits;
    return !fits || self->format->write_imu(&self->encoder, &sample, error);
}

static bool write_trigger(EventFile *self, LoomTrigger trigger, LoomError *error)
{
    const EventFileFormat *format = self->format;
    trigger.t = shifted(self, trigger.t);
    bool edge = trigger.kind == LOOM_RISING || trigger.kind == LOOM_FALLING;
    if (!fits_in_time(self, trigger.t) || (format->trigger_words && !edge)) {
        self->losses.triggers++;
        return true;
    }
    if (trigger.channel < 0 || trigger.channel >= format->trigger_channels) {
        self->losses.channels++;
        trigger.channel = 0;
    }
    if (format->trigger_words)
        self->encoder.t_last = trigger.t;
    return format->write_trigger(&self->encoder, &trigger, error);
}

static int64_t imu_due(const EventFile *self)
{
    return self->next_imu < self->imu.count ? self->imu.items[self->next_imu].t : INT64_MAX;
}

static int64_t trigger_due(const EventFile *self)
{
    return self->next_trigger < self->triggers.count ? self->triggers.items[self->next_trigger].t
                                                     : INT64_MAX;
}

/* Writes the samples that wait with a time up to `t`. */
static bool write_waiting(EventFile *self, int64_t t, LoomError *error)
{
    while (MIN(imu_due(self), trigger_due(self)) <= t)
        if (imu_due(self) <= trigger_due(self)
                ? !write_imu(self, self->imu.items[self->next_imu++], error)
                : !write_trigger(self, self->triggers.items[self->next_trigger++], error))
            return false;
    return true;
}

static void forget_written(void *items, size_t item_bytes, size_t *count, size_t *next)
{
    if (*next <= *count / 2)
        return;
    *count -= *next;
    memmove(items, (char *)items + *next * item_bytes, *count * item_bytes);
    *next = 0;
}

bool event_file_add_imu(EventFile *self, const LoomImu *sample, LoomError *error)
{
    if (!self->format->write_imu || !self->encoder.options.imu) {
        self->losses.imu_samples++;
        return true;
    }
    forget_written(self->imu.items, sizeof *sample, &self->imu.count, &self->next_imu);
    return LIST_ADD(&self->imu, *sample, error) &&
           (self->imu.count - self->next_imu <= MOST_WAITING ||
            write_imu(self, self->imu.items[self->next_imu++], error));
}

bool event_file_add_trigger(EventFile *self, const LoomTrigger *trigger, LoomError *error)
{
    if (!self->format->write_trigger || !self->encoder.options.triggers) {
        self->losses.triggers++;
        return true;
    }
    forget_written(self->triggers.items, sizeof *trigger, &self->triggers.count,
                   &self->next_trigger);
    return LIST_ADD(&self->triggers, *trigger, error);
}

/* The events from `at` on that come before the next sample which waits. */
static LoomEvents next_piece(const EventFile *self, const LoomEvents *events, size_t at)
{
    size_t most = MIN(events->count - at, ENCODER_PIECE_EVENTS);
    int64_t due = MIN(imu_due(self), trigger_due(self));
    size_t count = due == INT64_MAX ? most : 1;
    while (count < most && events->t[at + count] < due)
        count++;
    return events_part(*events, at, count);
}

bool event_file_write(EventFile *self, const LoomEvents *events, LoomError *error)
{
    Encoder *encoder = &self->encoder;
    if (events->count)
        shifted(self, events->t[0]); /* so that time counts from an event, and not a sample */
    for (size_t at = 0; at < events->count;) {
        if (!interruption_check(error) || !write_waiting(self, events->t[at], error))
            return false;
        LoomEvents piece = next_piece(self, events, at);
        at += piece.count;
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
    if (!self->format->write_frame || !fits_in_time(self, shifted(self, frame->t))) {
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
    if (!write_waiting(self, INT64_MAX - 1, error) ||
        (self->format->end && !self->format->end(encoder, error)))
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
    free(self->imu.items);
    free(self->triggers.items);
    Arena arena = self->encoder.arena;
    arena_free(&arena);
}
