#include "formats/hdf5_table.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/ecf.h"

/* ---- Opening ------------------------------------------------------------------------------ */

static bool check_numbers(const Hdf5Array *array, const char *path, NumberType *type,
                          LoomError *error)
{
    return (!array->filters.ecf && hdf5_number_type(array->type, type)) ||
           loom_fail(error, "%.200s does not hold numbers", path);
}

static bool list_columns(Hdf5Table *table, LoomError *error)
{
    const Hdf5Array *array = table->arrays;
    TableHead *head = &table->head;
    head->columns = hdf5_list_fields(array->type, head->titles, table->types, table->offsets);
    if (head->columns >= 0)
        return true;
    head->columns = (int)array->shape[!array->along];
    for (int i = 0; i < head->columns; i++) {
        table->offsets[i] = (size_t)i * array->item_bytes;
        if (!check_numbers(array, table->path, &table->types[i], error))
            return false;
    }
    return true;
}

static bool prepare_ecf(Hdf5Table *table, Arena *arena, LoomError *error)
{
    table->head = (TableHead){.columns = COLUMN_ROLES, .titles = {"t", "x", "y", "p"}};
    LoomEvents *events = &table->ecf_events;
    return (events->t = arena_alloc(arena, ECF_ROOM * sizeof *events->t, error)) &&
           (events->x = arena_alloc(arena, ECF_ROOM * sizeof *events->x, error)) &&
           (events->y = arena_alloc(arena, ECF_ROOM * sizeof *events->y, error)) &&
           (events->p = arena_alloc(arena, ECF_ROOM * sizeof *events->p, error));
}

/* Unwritten parts of a dataset read as zeros, so a tiny file could claim endless events. */
static bool check_length(const Hdf5Table *table, int64_t file_bytes, LoomError *error)
{
    double least = (double)table->rows / (table->arrays[0].filters.count ? 10000 : 1);
    return least <= (double)file_bytes ||
           loom_fail(error, "it claims %.0f events, which its size cannot hold",
                     (double)table->rows);
}

static bool open_found(Hdf5Table *table, Decoder *decoder, hid_t file, const ArrayList *listed,
                       const FoundTable *found, LoomError *error)
{
    table->path = listed->items[found->arrays[0]].path;
    table->group = arena_printf(&decoder->arena, error, "%.*s",
                                (int)(strrchr(table->path, '/') + 1 - table->path), table->path);
    table->rows = found->rows;
    table->head = found->head;
    for (int i = 0; i < found->count; i++) {
        const char *path = listed->items[found->arrays[i]].path;
        Hdf5Array *array = &table->arrays[table->array_count++];
        if (!hdf5_array_open_along(array, file, path, found->along[i], error) ||
            (found->count > 1 && !check_numbers(array, path, &table->types[i], error)))
            return false;
        table->offsets[i] = found->xy && i == COLUMN_Y ? array->item_bytes : 0;
    }
    return table->group && (found->count > 1 || list_columns(table, error)) &&
           check_length(table, decoder->source.size, error) &&
           (!table->arrays[0].filters.ecf || prepare_ecf(table, &decoder->arena, error));
}

bool hdf5_table_open(Hdf5Table *table, Decoder *decoder, hid_t file, LoomError *error)
{
    ArrayList listed = {0};
    FoundTable found;
    LoomError unreadable = {0};
    bool opened = hdf5_list(file, &decoder->arena, &listed, &unreadable, error) &&
                  table_search(decoder, &listed, &found, error) &&
                  open_found(table, decoder, file, &listed, &found, error);
    if (!decoder->facts.stream_count && *unreadable.text)
        *error = unreadable;
    free(listed.items);
    return opened;
}

/* ---- Reading ------------------------------------------------------------------------------ */

/* A chunk that compression would have enlarged is stored as records: x, y, p and t. */
static void take_stored_records(const uint8_t *record, size_t count, LoomEvents *events)
{
    for (events->count = 0; events->count < count; record += 16)
        append_event(events, (int64_t)get_u64(record + 8), get_u16(record), get_u16(record + 2),
                     get_u16(record + 4) == 1);
}

static bool read_ecf_chunk(Hdf5Table *table, int64_t row, LoomError *error)
{
    int64_t chunk_rows = (int64_t)table->arrays[0].chunk[0];
    table->ecf_first = row - row % chunk_rows;
    table->ecf_events.count = 0;
    hsize_t offset[HDF5_MAX_RANK] = {(hsize_t)table->ecf_first};
    uint32_t skipped = 0;
    Bytes chunk;
    LoomEvents events = table->ecf_events;
    if (!hdf5_read_chunk(table->arrays, offset, &table->ecf_chunk, &chunk, &skipped, error))
        return false;
    if (skipped)
        take_stored_records(chunk.at, MIN(chunk.count / 16, ECF_MAX_EVENTS), &events);
    else if (!ecf_decode(chunk, &events, error))
        return false;
    size_t rows = (size_t)MIN(chunk_rows, table->rows - table->ecf_first);
    if (events.count < rows)
        return loom_fail(error, "an ECF chunk has too few events");
    table->ecf_events.count = rows;
    return true;
}

static bool view_ecf(Hdf5Table *table, int64_t row, Column *columns, size_t *count,
                     LoomError *error)
{
    const LoomEvents *events = &table->ecf_events;
    if ((size_t)(row - table->ecf_first) >= events->count && !read_ecf_chunk(table, row, error))
        return false;
    size_t at = (size_t)(row - table->ecf_first);
    *count = events->count - at;
    columns[COLUMN_T] = (Column){(const uint8_t *)(events->t + at), 8, {'i', 8, false}};
    columns[COLUMN_X] = (Column){(const uint8_t *)(events->x + at), 2, {'u', 2, false}};
    columns[COLUMN_Y] = (Column){(const uint8_t *)(events->y + at), 2, {'u', 2, false}};
    columns[COLUMN_P] = (Column){events->p + at, 1, {'u', 1, false}};
    return true;
}

bool hdf5_table_view(Hdf5Table *table, int64_t row, Column *columns, size_t *count,
                     LoomError *error)
{
    if (table->arrays[0].filters.ecf)
        return view_ecf(table, row, columns, count, error);
    *count = SIZE_MAX;
    for (int i = 0; i < table->head.columns; i++) {
        const Hdf5Array *array = &table->arrays[table->array_count > 1 ? i : 0];
        Hdf5Rows held;
        if (!hdf5_array_view(array, row, &held, error))
            return false;
        *count = MIN(*count, (size_t)(held.end - row));
        size_t stride = array->along ? array->item_bytes : array->row_bytes;
        size_t offset = table->offsets[i] * (array->along ? (size_t)(held.end - held.first) : 1);
        columns[i] = (Column){held.at + offset + (size_t)(row - held.first) * stride, stride,
                              table->types[i]};
    }
    return true;
}

void hdf5_table_close(Hdf5Table *table)
{
    for (int i = 0; i < table->array_count; i++)
        hdf5_array_close(&table->arrays[i]);
    free(table->ecf_chunk.data);
}
