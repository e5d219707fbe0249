#include "formats/array_file.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/descriptor.h"

enum {
    STRIP_ROWS = 16384
};

bool array_file_add(Decoder *decoder, ListedArray listed, StoredArray stored, LoomError *error)
{
    ArrayFile *self = decoder->state;
    if (self->listed.count == ARRAY_FILE_MAX_ARRAYS)
        return loom_fail(error, "it has more arrays than the limit of %d", ARRAY_FILE_MAX_ARRAYS);
    return listed.path && LIST_ADD(&self->listed, listed, error) &&
           LIST_ADD(&self->stored, stored, error);
}

/* Gives its strip. The table has only as many rows as every block has in the file. */
static uint8_t *add_block(Decoder *decoder, const StoredArray *array, int64_t skipped,
                          size_t row_bytes, LoomError *error)
{
    ArrayFile *self = decoder->state;
    decoder->rows = MIN(decoder->rows, MAX(array->bytes - skipped, 0) / (int64_t)row_bytes);
    uint8_t *strip =
        arena_alloc(&decoder->arena, (size_t)MIN(decoder->rows, STRIP_ROWS) * row_bytes, error);
    self->blocks[self->block_count++] =
        (struct ArrayBlock){array->offset + skipped, row_bytes, strip};
    return strip;
}

static bool add_column(Decoder *decoder, const StoredArray *array, int64_t skipped,
                       LoomError *error)
{
    ArrayFile *self = decoder->state;
    const uint8_t *strip = add_block(decoder, array, skipped, array->type.bytes, error);
    self->columns[self->column_count++] = (Column){strip, array->type.bytes, array->type};
    return strip;
}

static bool add_role(Decoder *decoder, const FoundTable *found, ColumnRole role, LoomError *error)
{
    ArrayFile *self = decoder->state;
    const StoredArray *array = &self->stored.items[found->arrays[role]];
    bool paired = found->xy && (role == COLUMN_X || role == COLUMN_Y);
    size_t item = array->type.bytes, place = paired && role == COLUMN_Y ? item : 0;
    if (!paired || array->fortran_order != found->along[role])
        return add_column(decoder, array, (int64_t)place * found->rows, error);
    const uint8_t *strip = add_block(decoder, array, 0, 2 * item, error);
    if (strip)
        self->columns[self->column_count++] = (Column){strip + place, 2 * item, array->type};
    return strip;
}

static bool add_whole_table(Decoder *decoder, FoundTable *found, LoomError *error)
{
    ArrayFile *self = decoder->state;
    const StoredArray *array = &self->stored.items[found->arrays[0]];
    const NpyHeader *records = array->records;
    int count = records ? records->field_count
                        : (int)self->listed.items[found->arrays[0]].shape[!found->along[0]];
    found->head.columns = count;
    if (!records && array->fortran_order != found->along[0]) {
        for (int64_t i = 0; i < count; i++) {
            if (!add_column(decoder, array, i * found->rows * array->type.bytes, error))
                return false;
        }
        return true;
    }
    size_t row_bytes = records ? records->item_bytes : (size_t)count * array->type.bytes;
    const uint8_t *strip = add_block(decoder, array, 0, row_bytes, error);
    for (int i = 0; strip && i < count; i++) {
        NpyField field = {.type = array->type, .offset = (size_t)i * array->type.bytes};
        field = records ? records->fields[i] : field;
        self->columns[self->column_count++] = (Column){strip + field.offset, row_bytes, field.type};
        snprintf(found->head.titles[i], TABLE_TITLE_BYTES, "%s", field.name);
    }
    return strip;
}

static bool view_rows(Decoder *decoder, size_t wanted, Column *columns, size_t *count,
                      LoomError *error)
{
    ArrayFile *self = decoder->state;
    int64_t row = decoder->row, end = MIN(row + STRIP_ROWS, decoder->rows);
    if (row < self->strip_first || MIN(row + (int64_t)wanted, end) > self->strip_end) {
        self->strip_first = self->strip_end = row;
        for (const struct ArrayBlock *block = self->blocks;
             block < self->blocks + self->block_count; block++) {
            if (!descriptor_read(decoder->source.descriptor,
                                 block->offset + row * (int64_t)block->row_bytes, block->strip,
                                 (size_t)(end - row) * block->row_bytes, error))
                return false;
        }
        self->strip_end = end;
    }
    *count = (size_t)(self->strip_end - row);
    for (int i = 0; i < self->column_count; i++) {
        columns[i] = self->columns[i];
        columns[i].first += (size_t)(row - self->strip_first) * columns[i].stride;
    }
    return true;
}

/* A single number of this name in the same group as the array at `beside`, or 0. */
static int64_t read_side(const Decoder *decoder, size_t beside, const char *name)
{
    const ArrayFile *self = decoder->state;
    const char *path = self->listed.items[beside].path;
    size_t group = (size_t)(strrchr(path, '/') + 1 - path);
    for (size_t i = 0; i < self->listed.count; i++) {
        const StoredArray *array = &self->stored.items[i];
        const char *other = self->listed.items[i].path;
        uint64_t item = 0;
        if (strncmp(other, path, group) != 0 || strcmp(other + group, name) != 0 ||
            array->records || array->bytes != array->type.bytes ||
            !descriptor_read(decoder->source.descriptor, array->offset, &item, array->type.bytes,
                             &(LoomError){0}))
            continue;
        double side = stored_number(&item, array->type);
        return side > 0 && side < INT32_MAX ? (int64_t)side : 0;
    }
    return 0;
}

bool array_file_choose(Decoder *decoder, LoomError *error)
{
    ArrayFile *self = decoder->state;
    FoundTable found;
    if (!table_search(decoder, &self->listed, &found, error))
        return false;
    decoder->rows = self->claimed_rows = found.rows;
    found.head.counts_from_one = self->counts_from_one;
    if (found.count == 1 && !add_whole_table(decoder, &found, error))
        return false;
    for (int i = 0; found.count > 1 && i < found.count; i++) {
        if (!add_role(decoder, &found, (ColumnRole)i, error))
            return false;
    }
    return decoder_set_sensor(decoder, read_side(decoder, found.arrays[0], "width"),
                              read_side(decoder, found.arrays[0], "height"), error) &&
           table_survey(decoder, &found.head, view_rows, &self->layout, error);
}

bool array_file_read(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    ArrayFile *self = decoder->state;
    if (decoder->row >= decoder->rows) {
        decoder->facts.truncated |= decoder->rows < self->claimed_rows;
        return decoder->ended = true;
    }
    Column columns[TABLE_MAX_COLUMNS];
    size_t count = 0;
    return view_rows(decoder, 1, columns, &count, error) &&
           table_decode(decoder, &self->layout, columns, MIN(count, room - events->count), events,
                        error);
}

void array_file_close(Decoder *decoder)
{
    ArrayFile *self = decoder->state;
    free(self->listed.items);
    free(self->stored.items);
}
