/* Reads events from .npy files: structured arrays, N x 4 and 4 x N, in either order. */
#include <stdio.h>

#include "base/numbers.h"
#include "formats/descriptor.h"
#include "formats/npy.h"
#include "formats/time_unit.h"

enum {
    STRIP_ROWS = 4096
};

typedef struct {
    NpyHeader header;
    TableLayout layout;
    int columns;
    int64_t claimed_rows;
    size_t row_bytes;
    /* Where whole columns follow one another, a strip of rows is gathered from each. */
    uint8_t *strip;
    int64_t strip_first, strip_end;
} NpyEvents;

static bool recognises(const Decoder *decoder)
{
    return source_starts_with(&decoder->source, NPY_MAGIC);
}

static bool gather_strip(Decoder *decoder, LoomError *error)
{
    NpyEvents *self = decoder->state;
    int64_t bytes = (int64_t)self->header.item_bytes;
    self->strip_first = decoder->row;
    self->strip_end = MIN(decoder->row + STRIP_ROWS, decoder->rows);
    for (int64_t i = 0; i < self->columns; i++) {
        int64_t offset = (i * self->claimed_rows + decoder->row) * bytes;
        if (!descriptor_read(decoder->source.descriptor,
                             (int64_t)self->header.header_bytes + offset,
                             self->strip + i * STRIP_ROWS * bytes,
                             (size_t)((self->strip_end - decoder->row) * bytes), error))
            return false;
    }
    return true;
}

/* Shows the rows from decoder->row on: at least `wanted` of them, if the file has them. */
static bool view_rows(Decoder *decoder, size_t wanted, Column *columns, size_t *count,
                      LoomError *error)
{
    NpyEvents *self = decoder->state;
    const NpyHeader *header = &self->header;
    Source *source = &decoder->source;
    size_t bytes = header->item_bytes;
    if (self->strip) {
        if ((decoder->row < self->strip_first ||
             decoder->row + (int64_t)wanted > self->strip_end) &&
            !gather_strip(decoder, error))
            return false;
        *count = (size_t)(self->strip_end - decoder->row);
        const uint8_t *row = self->strip + (size_t)(decoder->row - self->strip_first) * bytes;
        for (int i = 0; i < self->columns; i++)
            columns[i] =
                (Column){row + (size_t)i * STRIP_ROWS * bytes, bytes, header->fields[0].type};
        return true;
    }
    int64_t offset = (int64_t)header->header_bytes + decoder->row * (int64_t)self->row_bytes;
    if (!source_seek(source, offset, error) ||
        !source_fill(source, wanted * self->row_bytes, error))
        return false;
    *count = MIN(source_left(source) / self->row_bytes, (size_t)(decoder->rows - decoder->row));
    for (int i = 0; i < self->columns; i++) {
        const NpyField *field = &header->fields[header->structured ? i : 0];
        size_t place = header->structured ? field->offset : (size_t)i * bytes;
        columns[i] = (Column){source->next + place, self->row_bytes, field->type};
    }
    return true;
}

static bool find_rows(Decoder *decoder, LoomError *error)
{
    NpyEvents *self = decoder->state;
    const NpyHeader *header = &self->header;
    bool by_columns = false;
    if (header->structured) {
        self->columns = header->field_count;
        self->claimed_rows = header->items;
        self->row_bytes = header->item_bytes;
    } else {
        int across =
            header->shape[0] == COLUMN_ROLES && header->shape[1] > COLUMN_ROLES + 1 ? 0 : 1;
        if (header->rank != 2 || header->shape[across] < COLUMN_ROLES ||
            header->shape[across] > TABLE_MAX_COLUMNS)
            return loom_fail(error, "the array holds no events: they are N x 4, or have the fields "
                                    "t, x, y and p");
        self->columns = (int)header->shape[across];
        self->claimed_rows = header->shape[1 - across];
        self->row_bytes = header->item_bytes * (size_t)self->columns;
        by_columns = header->fortran_order == (across == 1);
    }
    if (by_columns &&
        (!source_make_seekable(&decoder->source, NULL, error) ||
         !(self->strip = arena_alloc(&decoder->arena, STRIP_ROWS * self->row_bytes, error))))
        return false;
    decoder->rows = self->claimed_rows;
    if (decoder->source.seekable) {
        int64_t missing = (int64_t)header->header_bytes +
                          header->items * (int64_t)header->item_bytes - decoder->source.size;
        int64_t unit = (int64_t)(by_columns ? header->item_bytes : self->row_bytes);
        decoder->rows = MAX(0, decoder->rows - DIVIDE_UP(MAX(missing, 0), unit));
    }
    return true;
}

static bool open_npy(Decoder *decoder, LoomError *error)
{
    NpyEvents *self = decoder->state;
    Source *source = &decoder->source;
    if (!source_fill(source, NPY_MAX_HEADER_BYTES, error) ||
        !npy_parse_header(source->next, source_left(source), &self->header, error) ||
        !find_rows(decoder, error))
        return false;
    const NpyHeader *header = &self->header;
    TableHead head = {.columns = self->columns,
                      .microseconds_by_layout = npy_is_own_events(header)};
    for (int i = 0; i < header->field_count; i++)
        snprintf(head.titles[i], sizeof *head.titles, "%s", header->fields[i].name);
    if (strncmp(header->remark, NPY_EVENTS_REMARK, strlen(NPY_EVENTS_REMARK)) == 0) {
        head.stated_tick = time_unit_named("us");
        if (!decoder_take_geometry(decoder, header->remark + strlen(NPY_EVENTS_REMARK), error))
            return false;
    }
    return table_survey(decoder, &head, view_rows, &self->layout, error);
}

static bool read_npy(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    NpyEvents *self = decoder->state;
    Column columns[TABLE_MAX_COLUMNS];
    size_t count = 0;
    if (decoder->row < decoder->rows && !view_rows(decoder, 1, columns, &count, error))
        return false;
    decoder->ended = !count;
    decoder->facts.truncated |= !count && decoder->row < self->claimed_rows;
    return !count || table_decode(decoder, &self->layout, columns, MIN(count, room - events->count),
                                  events, error);
}

const RecordingFormat npy_format = {
    .name = "npy",
    .state_size = sizeof(NpyEvents),
    .recognises = recognises,
    .open = open_npy,
    .read = read_npy,
    .jump = decoder_jump_rows,
};
