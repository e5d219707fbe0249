#include "formats/recording.h"
#include "formats/archive.h"

#include <stdlib.h>
#include <string.h>

#include "base/listing.h"
#include "base/numbers.h"
#include "data/message.h"
#include "formats/camera_socket.h"
#include "formats/parts.h"
#include "formats/seeker.h"
#include "formats/time_unit.h"

enum {
    /* Events are decoded and checked in pieces that stay in the nearest cache. */
    PIECE_EVENTS = 2048,
    LARGEST_RECORD = 64,
    /* A batch ends once it has so many IMU samples and triggers. */
    MOST_SAMPLES = 4096,
    /* How far frames and samples may stand from the events of their time, in microseconds. */
    FRAME_DISORDER = 1000000,
};

/* Formats with a sure sign come first. */
static const RecordingFormat *const formats[] = {
    &npz_format,          &bag_format,    &npy_format,    &hdf5_format,   &matlab_format,
    &event_stream_format, &aedat4_format, &aedat3_format, &aedat2_format, &dat_format,
    &raw_format,          &text_format,   &nmnist_format,
};

struct Recording {
    Decoder decoder;
    const RecordingFormat *format;
    Seeker seeker;
    int64_t from, to;
    bool past_selection;
    bool gathering; /* the selection's samples are sought in the whole file */
    bool measuring;

    /* Events wait here, unsifted, for a caller that has less room than a decoder needs. */
    LoomEvents held;
    size_t held_next;
    DecodingRoom held_room;
};

static bool gives_samples(const Decoder *decoder)
{
    return (decoder->options.imu && decoder->facts.has_imu) ||
           (decoder->options.triggers && decoder->facts.has_triggers);
}

/* How far in time a selection is sought beyond its ends. */
static int64_t disorder(const Recording *self)
{
    const Decoder *decoder = &self->decoder;
    if (gives_samples(decoder) && decoder->source.seekable)
        return decoder_bytes(decoder) <= SEEKER_SCANNED_BYTES ? EVENT_MAX_TIME : FRAME_DISORDER;
    bool apart =
        decoder->facts.frame_channels || (gives_samples(decoder) && self->format->samples_stray);
    return apart ? FRAME_DISORDER : SEEKER_DISORDER;
}

static bool is_selecting(const Recording *self)
{
    return self->from > INT64_MIN || self->to < INT64_MAX;
}

static void tell_seeker(Recording *self, const LoomEvents *piece, Bounds bounds)
{
    seeker_passed(&self->seeker, bounds.t_max);
    if (is_selecting(self))
        seeker_watch(&self->seeker, piece, bounds);
}

static bool hold_more(Recording *self, LoomError *error)
{
    self->held.count = self->held_next = 0;
    if (!decoder_read(&self->decoder, self->format, &self->held, DECODING_MIN_ROOM, error))
        return false;
    if (self->held.count)
        tell_seeker(self, &self->held, self->decoder.kernels->bounds(&self->held));
    return true;
}

static void give_held(Recording *self, LoomEvents *piece, size_t room)
{
    const LoomEvents *held = &self->held;
    for (size_t i = self->held_next; i < held->count && piece->count < room; i++)
        append_event(piece, held->t[i], held->x[i], held->y[i], held->p[i]);
    self->held_next += piece->count;
}

/* Keeps the events that are selected and inside `grid`, and counts those outside the sensor. */
static void sift(Recording *self, LoomEvents *piece, LoomSensor sensor, LoomSensor grid)
{
    size_t count = piece->count;
    int64_t margin = disorder(self);
    piece->count = 0;
    for (size_t i = 0; i < count && !self->past_selection; i++) {
        int64_t t = piece->t[i];
        uint16_t x = piece->x[i], y = piece->y[i];
        self->past_selection = t - margin >= self->to && !self->seeker.may_fall;
        if (t < self->from || t >= self->to)
            continue;
        self->decoder.facts.outside += x >= sensor.width || y >= sensor.height;
        if (x < grid.width && y < grid.height)
            append_event(piece, t, x, y, piece->p[i]);
        else
            self->decoder.facts.dropped++;
    }
}

/* Adds a piece, which lies just after the batch's events, to the batch. */
static bool admit(Recording *self, LoomEvents piece, Bounds bounds, RecordingBatch *batch,
                  LoomError *error)
{
    const LoomSensor largest = {LOOM_MAX_SIDE, LOOM_MAX_SIDE};
    RecordingFacts *facts = &self->decoder.facts;
    LoomSensor sensor = self->measuring ? largest : facts->sensor;
    if (bounds.t_min <= -EVENT_MAX_TIME || bounds.t_max >= EVENT_MAX_TIME)
        return loom_fail(error, "an event has an impossible time, beyond 2^60 microseconds");
    if (bounds.t_max < self->from || (bounds.t_min >= self->to && self->seeker.may_fall))
        return true;
    if (bounds.t_min < self->from || bounds.t_max >= self->to || bounds.x_max >= sensor.width ||
        bounds.y_max >= sensor.height) {
        sift(self, &piece, sensor, self->decoder.options.keep_outside ? largest : sensor);
        if (!piece.count)
            return true;
        bounds = self->decoder.kernels->bounds(&piece);
    }
    if (self->measuring)
        facts->sensor = (LoomSensor){MAX(facts->sensor.width, bounds.x_max + 1),
                                     MAX(facts->sensor.height, bounds.y_max + 1)};
    batch->t_min = batch->events.count ? MIN(batch->t_min, bounds.t_min) : bounds.t_min;
    batch->t_max = batch->events.count ? MAX(batch->t_max, bounds.t_max) : bounds.t_max;
    batch->events.count += piece.count;
    return true;
}

static bool read_piece(Recording *self, RecordingBatch *batch, size_t room, LoomError *error)
{
    Decoder *decoder = &self->decoder;
    size_t at = batch->events.count;
    LoomEvents piece = events_part(batch->events, at, 0);
    bool holding = self->held_next < self->held.count;
    if (holding)
        give_held(self, &piece, room - at);
    else if (room - at < DECODING_MIN_ROOM)
        return hold_more(self, error);
    else if (!decoder_read(decoder, self->format, &piece, MIN(room - at, PIECE_EVENTS), error))
        return false;
    if (!piece.count)
        return true;
    Bounds bounds = decoder->kernels->bounds(&piece);
    if (!holding)
        tell_seeker(self, &piece, bounds);
    return admit(self, piece, bounds, batch, error);
}

static bool has_more(const Recording *self)
{
    return (!self->past_selection || self->gathering) &&
           (!self->decoder.ended || self->held_next < self->held.count);
}

/* A pipe gives what it has rather than wait for more. */
static bool is_complete(const Recording *self, size_t count, size_t room)
{
    const Source *source = &self->decoder.source;
    size_t samples = self->decoder.imu.count + self->decoder.triggers.count;
    bool dry = !source->seekable && source_left(source) < (source->datagrams ? 1 : LARGEST_RECORD);
    return samples >= MOST_SAMPLES ||
           ((count || samples) && (room - count < DECODING_MIN_ROOM || dry));
}

/* Each item begins with its time. Gives the count of those that are selected. */
static size_t keep_selected(const Recording *self, void *items, size_t count, size_t item_bytes)
{
    if (!is_selecting(self))
        return count;
    size_t kept = 0;
    for (uint8_t *item = items; count; count--, item += item_bytes) {
        int64_t t = (int64_t)get_u64(item);
        if (t >= self->from && t < self->to)
            memmove((uint8_t *)items + kept++ * item_bytes, item, item_bytes);
    }
    return kept;
}

static bool fill_batch(Recording *self, RecordingBatch *batch, size_t room, LoomError *error)
{
    Decoder *decoder = &self->decoder;
    while (has_more(self) && !batch->frame.pixels &&
           !is_complete(self, batch->events.count, room)) {
        decoder->frame.pixels = NULL;
        decoder->skip_before = self->past_selection ? INT64_MAX : decoder->skip_before;
        if (!read_piece(self, batch, room, error))
            return false;
        if (decoder->frame.pixels && decoder->frame.t < self->to)
            batch->frame = decoder->frame;
    }
    batch->imu = decoder->imu.items;
    batch->triggers = decoder->triggers.items;
    batch->imu_count = keep_selected(self, decoder->imu.items, decoder->imu.count, sizeof(LoomImu));
    batch->trigger_count =
        keep_selected(self, decoder->triggers.items, decoder->triggers.count, sizeof(LoomTrigger));
    decoder->imu.count = decoder->triggers.count = 0;
    return true;
}

static bool read_batch(Recording *self, RecordingBatch *batch, size_t room, LoomError *error)
{
    *batch = (RecordingBatch){.events = events_part(batch->events, 0, 0)};
    do {
        if (!fill_batch(self, batch, room, error))
            return false;
    } while (recording_batch_is_empty(batch) && has_more(self));
    return true;
}

static bool seek(Recording *self, LoomError *error)
{
    Decoder *decoder = &self->decoder;
    decoder->skip_before = 0;
    if (!seeker_go(&self->seeker, self->from, self->to, disorder(self), self->held, error))
        return false;
    self->gathering = self->format->samples_stray && gives_samples(decoder) && is_selecting(self);
    if (!self->gathering)
        return true;
    decoder->skip_before = source_offset(&decoder->source);
    decoder->ended = false;
    return self->format->jump(decoder, 0, error);
}

static bool select_times(Recording *self, int64_t from, int64_t to, LoomError *error)
{
    Decoder *decoder = &self->decoder;
    self->from = from;
    self->to = to;
    if (decoder->source.seekable) {
        decoder->frames_from = INT64_MAX;
        if (!seek(self, error))
            return false;
        self->held.count = self->held_next = 0;
        self->past_selection = false;
        RecordingFacts *facts = &decoder->facts;
        facts->outside = facts->dropped = facts->frames = facts->frames_reduced = 0;
        facts->triggers = facts->imu_samples = 0;
        facts->truncated = decoder->source.cut;
        decoder->imu.count = decoder->triggers.count = 0;
    }
    decoder->frames_from = from;
    decoder->samples_to = to;
    return true;
}

/* Reads ahead for what the header does not say: the sensor's size, and the frames' kind. */
static bool look_ahead(Recording *self, LoomError *error)
{
    Decoder *decoder = &self->decoder;
    RecordingFacts *facts = &decoder->facts;
    bool for_size = self->measuring && !decoder->options.size_optional;
    bool for_frames = decoder->options.frames && decoder->may_have_frames;
    decoder->options.frames = for_frames;
    if (!decoder->source.seekable) {
        facts->frame_channels =
            for_frames && facts->frame_size.width ? MAX(facts->frame_channels, 1) : 0;
        decoder->options.frames = facts->frame_channels;
        return !for_size ||
               loom_fail(error, "the stream does not state its sensor's size, and a pipe cannot be "
                                "read twice to find it: give sensor=WxH");
    }
    if (!for_size && !for_frames)
        return true;
    decoder->looking_ahead = true;
    int64_t t[PIECE_EVENTS];
    uint16_t x[PIECE_EVENTS], y[PIECE_EVENTS];
    uint8_t p[PIECE_EVENTS];
    RecordingBatch batch = {.events = {0, t, x, y, p}};
    while (has_more(self) && (for_size || !(facts->frame_channels || *facts->unread_images) ||
                              decoder->frames_seem_narrow)) {
        if (!read_batch(self, &batch, PIECE_EVENTS, error))
            return false;
    }
    decoder->looking_ahead = false;
    if (for_size) {
        facts->sensor = (LoomSensor){MAX(facts->sensor.width, 1), MAX(facts->sensor.height, 1)};
        self->measuring = false;
    }
    return select_times(self, INT64_MIN, INT64_MAX, error);
}

static const RecordingFormat *find_format(const Decoder *decoder, LoomError *error)
{
    if (datagrams_format.recognises(decoder))
        return &datagrams_format;
    if (decoder->options.encoding)
        return &raw_format;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->recognises(decoder))
            return formats[i];
    }
    const char *archive = archive_other_kind(&decoder->source);
    if (archive)
        loom_fail(error, "%s archives are not read; unpack it first", archive);
    else if (source_left(&decoder->source))
        loom_fail(error, "it is not a recording in any format that is known");
    else
        loom_fail(error, "it is empty");
    return NULL;
}

static bool open_decoder(Recording *self, LoomError *error)
{
    Decoder *decoder = &self->decoder;
    RecordingFacts *facts = &decoder->facts;
    if (!parts_read_head(decoder, error))
        return false;
    const RecordingFormat *format = find_format(decoder, error);
    if (!format || !(decoder->state = arena_alloc(&decoder->arena, format->state_size, error)))
        return false;
    if (decoder->options.topics && *decoder->options.topics && format != &bag_format)
        return loom_fail(error, "it is not a ROS bag, and so has no topics");
    self->format = format;
    self->seeker = (Seeker){.decoder = decoder, .format = format, .watched = -EVENT_MAX_TIME};
    facts->format = format->name;
    facts->stream = -1;
    if (format->open && !format->open(decoder, error))
        return false;
    decoder->data_offset = source_offset(&decoder->source);
    facts->truncated |= decoder->source.cut;
    if (!facts->stream_count)
        decoder_offer_stream(decoder, "events");
    if (decoder->options.sensor.width)
        facts->sensor = decoder->options.sensor;
    self->measuring = facts->sensor_measured = !facts->sensor.width;
    return decoder_require_stream(decoder, error) && look_ahead(self, error);
}

static bool name_path(const char *path, LoomError *error)
{
    return loom_fail_in(error, "%.400s", strcmp(path, "-") == 0 ? "standard input" : path);
}

/*
 * The number of the camera that "left" or "right" means in a pair with other names, or NULL. A bag
 * lists its topics in no fixed order, so there the names decide.
 */
static const char *number_in_pair(const Recording *self)
{
    const RecordingFacts *facts = &self->decoder.facts;
    const char *side = self->decoder.options.stream;
    if (!side || facts->stream >= 0 || facts->stream_count != 2)
        return NULL;
    const char *first = facts->stream_names[0], *second = facts->stream_names[1];
    bool right = strcmp(side, "right") == 0;
    const char *other = right ? "left" : "right";
    if ((!right && strcmp(side, "left") != 0) || strcasestr(first, other) ||
        strcasestr(second, other))
        return NULL;
    return right != (self->format == &bag_format && strcmp(first, second) > 0) ? "1" : "0";
}

/* The number of a camera whose whole name was given, if an earlier one had that as a part. */
static const char *number_by_whole_name(const Recording *self)
{
    static const char *const numbers[] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    const RecordingFacts *facts = &self->decoder.facts;
    const char *name = self->decoder.options.stream;
    for (int i = 0; name && i < MIN(facts->stream_count, (int)COUNT_OF(numbers)); i++) {
        if (*name == '/' && strcmp(facts->stream_names[i], name) == 0)
            return i == facts->stream ? NULL : numbers[i];
    }
    return NULL;
}

/* What was meant shows only once all are listed. Then the file is opened again, if it can be. */
static const char *meant_number(const Recording *self)
{
    const char *number = number_in_pair(self);
    number = number ? number : number_by_whole_name(self);
    const char *path = self->decoder.path;
    return number && (is_file(path) || is_folder(path)) ? number : NULL;
}

Recording *recording_connect(const char *path, const RecordingOptions *options, LoomError *error)
{
    Recording *self = memory_new(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (Recording){
        .decoder = {.source.descriptor = -1,
                    .kernels = PICK_KERNELS(decoding),
                    .frames_from = INT64_MIN,
                    .samples_to = INT64_MAX},
        .from = INT64_MIN,
        .to = INT64_MAX,
        .held = decoding_room_events(&self->held_room),
    };
    if (options)
        self->decoder.options = *options;
    Decoder *decoder = &self->decoder;
    if (time_unit_option(decoder->options.time_unit, &(TimeTick){0}, error) &&
        (decoder->path = arena_printf(&decoder->arena, error, "%s", path)) &&
        parts_open_first(decoder, error))
        return self;
    name_path(path, error);
    recording_close(self);
    return NULL;
}

Awaited recording_await_header(const Recording *self, double until)
{
    const Source *source = &self->decoder.source;
    return source->datagrams ? AWAITED_INPUT : interruption_await(source->descriptor, until);
}

bool recording_read_header(Recording *self, LoomError *error)
{
    if (open_decoder(self, error))
        return true;
    if (self->decoder.source.cut || self->decoder.facts.truncated)
        loom_fail_in(error, "it is truncated");
    return name_path(self->decoder.path, error);
}

Recording *recording_open(const char *path, const RecordingOptions *options, LoomError *error)
{
    Recording *self = recording_connect(path, options, error);
    if (!self)
        return NULL;
    bool opened = recording_read_header(self, error);
    RecordingOptions numbered = self->decoder.options;
    numbered.stream = meant_number(self);
    if (opened && !numbered.stream)
        return self;
    recording_close(self);
    return numbered.stream ? recording_open(path, &numbered, error) : NULL;
}

const RecordingFacts *recording_facts(const Recording *self)
{
    return &self->decoder.facts;
}

bool recording_read(Recording *self, RecordingBatch *batch, size_t room, LoomError *error)
{
    bool read = read_batch(self, batch, room, error);
    if (self->decoder.source.datagrams && !has_more(self))
        self->decoder.facts.lost_datagrams = camera_socket_losses(self->decoder.source.descriptor);
    return (source_check(&self->decoder.source, !read || !has_more(self), error) && read) ||
           name_path(self->decoder.path, error);
}

bool recording_select(Recording *self, int64_t from, int64_t to, LoomError *error)
{
    return select_times(self, from, to, error) || name_path(self->decoder.path, error);
}

bool recording_first_time(Recording *self, int64_t *t, LoomError *error)
{
    while (!self->held.count && !self->decoder.ended) {
        if (!hold_more(self, error))
            return name_path(self->decoder.path, error);
    }
    *t = self->held.count ? MAX(MIN(self->held.t[0], EVENT_MAX_TIME), -EVENT_MAX_TIME) : 0;
    return true;
}

bool recording_is_pipe(const Recording *self)
{
    return !self->decoder.source.seekable;
}

double recording_progress(const Recording *self)
{
    const Decoder *decoder = &self->decoder;
    if (decoder->rows)
        return MAX(0, MIN(1, (double)decoder->row / (double)decoder->rows));
    const Source *source = &decoder->source;
    return source->size ? MIN(1, (double)source_offset(source) / (double)source->size) : 0;
}

void recording_close(Recording *self)
{
    if (!self)
        return;
    if (self->format && self->format->close)
        self->format->close(&self->decoder);
    source_close(&self->decoder.source);
    free(self->decoder.parts.items);
    free(self->decoder.members.items);
    free(self->decoder.imu.items);
    free(self->decoder.triggers.items);
    arena_free(&self->decoder.arena);
    free(self);
}
