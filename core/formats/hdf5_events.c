/* Reads events from HDF5, as DSEC, MVSEC, RVT, Prophesee, v2e and others lay them out. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "formats/hdf5_table.h"
#include "formats/time_unit.h"

#define MAGIC "\x89HDF\r\n"

typedef struct {
    hid_t file;
    Hdf5Table table;
    TableLayout layout;
    int64_t t_offset, t_latest;

    /* MVSEC's frames, which are given among the events by their times. */
    Hdf5Array images, image_times;
    uint8_t *image;
    int64_t next_image, next_image_t;

    /* Prophesee's triggers, likewise. */
    Hdf5Array triggers;
    Column trigger_fields[3]; /* t, p and id, each with its place in a record as `stride` */
    int64_t next_trigger;
} Hdf5Events;

/* A block of the user's own, such as MATLAB's, may precede the signature. */
static bool recognises(const Decoder *decoder)
{
    const Source *source = &decoder->source;
    size_t head = MIN(source_left(source), DECODER_HEAD_BYTES);
    for (size_t at = 0; at + strlen(MAGIC) <= head; at = MAX(512, 2 * at)) {
        if (memcmp(source->next + at, MAGIC, strlen(MAGIC)) == 0)
            return true;
    }
    return false;
}

static bool open_file(Decoder *decoder, LoomError *error)
{
    Hdf5Events *self = decoder->state;
    char copy[PATH_MAX] = "";
    if (source_make_seekable(&decoder->source, copy, error))
        self->file = hdf5_open(*copy ? copy : decoder->file_path, false, error);
    if (*copy)
        unlink(copy);
    return self->file > 0;
}

typedef struct {
    char text[PATH_MAX];
} Path;

static Path beside_events(const Hdf5Events *self, const char *name)
{
    Path path;
    snprintf(path.text, sizeof path.text, "%s%s", self->table.group, name);
    return path;
}

/* An attribute of the times decides, else one of their group, else one of the file. */
static TimeTick stated_tick(const Hdf5Events *self)
{
    static const char *const names[] = {"time_unit", "time_units", "t_unit", "unit", "units"};
    const char *const places[] = {self->table.path, self->table.group, "/"};
    TimeTick tick = {0};
    for (size_t i = 0; i < COUNT_OF(places) * COUNT_OF(names) && !tick.factor; i++) {
        char text[64];
        hdf5_read_attribute(self->file, places[i / COUNT_OF(names)], names[i % COUNT_OF(names)],
                            text, sizeof text);
        tick = time_unit_named(text);
    }
    return tick;
}

/* Prophesee, DSEC and RVT write microseconds. */
static bool is_published_layout(const Hdf5Events *self)
{
    return strcmp(self->table.path, "/CD/events") == 0 || hdf5_has_array(self->file, "/t_offset") ||
           hdf5_has_array(self->file, "/ms_to_idx") ||
           (strcmp(self->table.path, "/events/t") == 0 &&
            hdf5_has_array(self->file, "/events/width"));
}

/* A dataset beside the events, else an attribute of theirs, of their group or of the file. */
static bool read_side(const Hdf5Events *self, const char *name, int64_t *side, LoomError *error)
{
    const char *const places[] = {self->table.path, self->table.group, "/"};
    for (size_t i = 0; i < COUNT_OF(places) && !*side; i++) {
        char text[64];
        hdf5_read_attribute(self->file, places[i], name, text, sizeof text);
        *side = strtoll(text, NULL, 10);
    }
    return hdf5_read_integer(self->file, beside_events(self, name).text, side, error);
}

/* Prophesee states these as texts. */
static bool read_attributes(Decoder *decoder, LoomError *error)
{
    const Hdf5Events *self = decoder->state;
    char text[64];
    hdf5_read_attribute(self->file, "/", "time_shift", text, sizeof text);
    decoder->facts.time_shift = strtoll(text, NULL, 10);
    hdf5_read_attribute(self->file, "/", "geometry", text, sizeof text);
    return decoder_take_geometry(decoder, text, error);
}

static bool read_image_time(Hdf5Events *self, LoomError *error)
{
    if (self->next_image == (int64_t)self->images.shape[0])
        return true;
    uint64_t item = 0;
    NumberType type;
    hdf5_number_type(self->image_times.type, &type);
    if (!hdf5_array_read(&self->image_times, self->next_image, 1, &item, error))
        return false;
    TimeTick tick = self->layout.tick;
    double t = stored_number(&item, type) * (double)tick.factor * pow(10, tick.exponent);
    if (!(fabs(t) < (double)EVENT_MAX_TIME))
        return loom_fail(error, "a frame has an impossible time");
    self->next_image_t = llrint(t) + self->t_offset;
    return true;
}

static bool open_images(Decoder *decoder, int64_t *width, int64_t *height, LoomError *error)
{
    Hdf5Events *self = decoder->state;
    Path images = beside_events(self, "image_raw"), times = beside_events(self, "image_raw_ts");
    if (!hdf5_has_array(self->file, images.text) || !hdf5_has_array(self->file, times.text))
        return true;
    if (!hdf5_array_open(&self->images, self->file, images.text, error) ||
        !hdf5_array_open(&self->image_times, self->file, times.text, error))
        return false;
    const hsize_t *shape = self->images.shape;
    NumberType type;
    if (self->images.rank < 3 || self->images.item_bytes != 1 || (shape[3] > 1 && shape[3] != 3) ||
        self->image_times.shape[0] != shape[0] || shape[0] > (hsize_t)decoder->source.size ||
        !hdf5_number_type(self->image_times.type, &type) ||
        self->image_times.row_bytes != type.bytes)
        return loom_fail(error, "%s is not 8-bit frames with a time for each", images.text);
    *height = (int64_t)shape[1];
    *width = (int64_t)shape[2];
    decoder->may_have_frames = shape[0] > 0;
    return read_image_time(self, error);
}

static bool open_triggers(Decoder *decoder, LoomError *error)
{
    static const char *const names[] = {"t", "p", "id"};
    Hdf5Events *self = decoder->state;
    const char *path = "/EXT_TRIGGER/events";
    if (!hdf5_has_array(self->file, path))
        return true;
    if (!hdf5_array_open(&self->triggers, self->file, path, error))
        return false;
    char titles[TABLE_MAX_COLUMNS][TABLE_TITLE_BYTES];
    NumberType types[TABLE_MAX_COLUMNS];
    size_t offsets[TABLE_MAX_COLUMNS], found = 0;
    int count = hdf5_list_fields(self->triggers.type, titles, types, offsets);
    for (size_t field = 0; field < COUNT_OF(names); field++) {
        for (int i = 0; i < count; i++) {
            if (strcmp(titles[i], names[field]) != 0 || types[i].kind == 'f')
                continue;
            self->trigger_fields[field] = (Column){.stride = offsets[i], .type = types[i]};
            found |= 1U << field;
        }
    }
    decoder->facts.has_triggers = found == 7 && self->triggers.shape[0] &&
                                  self->triggers.shape[0] / 10000 <= (hsize_t)decoder->source.size;
    return true;
}

static bool view_rows(Decoder *decoder, size_t wanted, Column *columns, size_t *count,
                      LoomError *error)
{
    (void)wanted;
    return hdf5_table_view(&((Hdf5Events *)decoder->state)->table, decoder->row, columns, count,
                           error);
}

static bool open_hdf5(Decoder *decoder, LoomError *error)
{
    Hdf5Events *self = decoder->state;
    Hdf5Table *table = &self->table;
    if (!open_file(decoder, error) || !hdf5_table_open(table, decoder, self->file, error))
        return false;
    decoder->rows = table->rows;
    if (table->arrays[0].filters.name)
        decoder->facts.compression = table->arrays[0].filters.name;
    int64_t width = 0, height = 0;
    table->head.stated_tick = stated_tick(self);
    table->head.microseconds_by_layout = is_published_layout(self);
    if (!read_attributes(decoder, error) ||
        !table_survey(decoder, &table->head, view_rows, &self->layout, error) ||
        !hdf5_read_integer(self->file, "/t_offset", &self->t_offset, error) ||
        !hdf5_read_integer(self->file, beside_events(self, "t_offset").text, &self->t_offset,
                           error))
        return false;
    if (self->t_offset <= -EVENT_MAX_TIME || self->t_offset >= EVENT_MAX_TIME)
        return loom_fail(error, "its t_offset is impossible");
    self->t_latest = INT64_MIN;
    return open_images(decoder, &width, &height, error) && open_triggers(decoder, error) &&
           read_side(self, "width", &width, error) && read_side(self, "height", &height, error) &&
           decoder_set_sensor(decoder, width, height, error);
}

static bool take_image(Decoder *decoder, LoomError *error)
{
    Hdf5Events *self = decoder->state;
    int64_t t = self->next_image_t;
    if (decoder->options.frames && t >= decoder->frames_from) {
        if (!self->image &&
            !(self->image = arena_alloc(&decoder->arena, self->images.row_bytes, error)))
            return false;
        if (!hdf5_array_read(&self->images, self->next_image, 1, self->image, error))
            return false;
    }
    StoredFrame frame = {.t = t,
                         .exposure_start = t,
                         .exposure_end = t,
                         .width = (int64_t)self->images.shape[2],
                         .height = (int64_t)self->images.shape[1],
                         .channels = self->images.shape[3] == 3 ? 3 : 1,
                         .sample_bytes = 1,
                         .pixels = self->image,
                         .bytes = self->images.row_bytes};
    self->next_image++;
    return decoder_take_frame(decoder, &frame, error) && read_image_time(self, error);
}

/* Takes the next trigger if it is due by `until`. */
static bool take_trigger(Decoder *decoder, int64_t until, bool *taken, LoomError *error)
{
    Hdf5Events *self = decoder->state;
    Hdf5Rows held;
    if (!decoder->facts.has_triggers || self->next_trigger == (int64_t)self->triggers.shape[0])
        return true;
    if (!hdf5_array_view(&self->triggers, self->next_trigger, &held, error))
        return false;
    const uint8_t *record =
        held.at + (size_t)(self->next_trigger - held.first) * self->triggers.row_bytes;
    int64_t values[COUNT_OF(self->trigger_fields)];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] =
            stored_integer(record + self->trigger_fields[i].stride, self->trigger_fields[i].type);
    *taken = values[0] <= until;
    self->next_trigger += *taken;
    LoomTrigger trigger = {values[0], (int32_t)values[2],
                           values[1] == 1 ? LOOM_RISING : LOOM_FALLING};
    return !*taken || decoder_take_trigger(decoder, trigger, error);
}

static bool read_hdf5(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Hdf5Events *self = decoder->state;
    bool more_events = decoder->row < decoder->rows;
    if (self->next_image < (int64_t)self->images.shape[0] &&
        (!more_events || self->next_image_t <= self->t_latest))
        return take_image(decoder, error);
    bool taken = false;
    if (!take_trigger(decoder, more_events ? self->t_latest : INT64_MAX, &taken, error))
        return false;
    if (taken || !more_events) {
        decoder->ended = !taken;
        return true;
    }
    Column columns[TABLE_MAX_COLUMNS];
    size_t count = 0, first = events->count;
    if (!view_rows(decoder, 1, columns, &count, error) ||
        !table_decode(decoder, &self->layout, columns, MIN(count, room - first), events, error))
        return false;
    if (self->t_offset)
        decoder->kernels->delay(events->t + first, events->count - first, self->t_offset);
    self->t_latest = events->t[events->count - 1];
    return true;
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    Hdf5Events *self = decoder->state;
    decoder->row = (int64_t)(fraction * (double)decoder->rows);
    self->t_latest = INT64_MIN;
    self->next_image = self->next_trigger = 0;
    return read_image_time(self, error);
}

static void close_hdf5(Decoder *decoder)
{
    Hdf5Events *self = decoder->state;
    hdf5_array_close(&self->triggers);
    hdf5_array_close(&self->images);
    hdf5_array_close(&self->image_times);
    hdf5_table_close(&self->table);
    hdf5_close(self->file);
}

const RecordingFormat hdf5_format = {
    .name = "hdf5",
    .state_size = sizeof(Hdf5Events),
    .recognises = recognises,
    .open = open_hdf5,
    .read = read_hdf5,
    .jump = jump,
    .close = close_hdf5,
};
