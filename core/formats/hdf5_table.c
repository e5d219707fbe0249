#include "formats/hdf5_table.h"

#include <stdio.h>

#include "base/numbers.h"
#include "formats/ecf.h"
#include "formats/table_titles.h"

enum {
    MAX_LINKS = 10000,
    /* No event takes more, packed or not. */
    ECF_CHUNK_BYTES = 32 * ECF_ROOM,
};

/* ---- Finding tables ----------------------------------------------------------------------- */

typedef struct {
    Decoder *decoder;
    int links;
    char chosen[HDF5_PATH_BYTES];
} Search;

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Whether a dataset holds whole events, and is not one of triggers or of indices. */
static bool is_whole_table(hid_t file, const char *path)
{
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    hsize_t shape[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    bool whole = H5Tget_class(type) == H5T_COMPOUND
                     ? rank == 1 && H5Tget_nmembers(type) >= COLUMN_ROLES
                     : rank == 2 && (shape[1] == COLUMN_ROLES || shape[1] == COLUMN_ROLES + 1);
    H5Sclose(space);
    H5Tclose(type);
    H5Dclose(dataset);
    return whole;
}

static herr_t note_column(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    char(*titles)[TABLE_TITLE_BYTES] = context;
    ColumnRole role = table_role(name);
    if (role != COLUMN_ROLES && !*titles[role] && hdf5_has_array(group, name))
        snprintf(titles[role], TABLE_TITLE_BYTES, "%s", name);
    return 0;
}

static void find_columns(hid_t file, const char *group, char (*titles)[TABLE_TITLE_BYTES])
{
    H5Literate_by_name(file, group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, note_column, titles,
                       H5P_DEFAULT);
}

/* Poses and accelerations have an x too. */
static bool has_polarities(hid_t file, const char *group)
{
    char titles[COLUMN_ROLES][TABLE_TITLE_BYTES] = {""};
    find_columns(file, group, titles);
    return *titles[COLUMN_P];
}

static herr_t visit(hid_t file, const char *path, const H5L_info_t *link, void *context)
{
    Search *search = context;
    const char *name = last_name(path);
    bool column = table_role(name) == COLUMN_X;
    if (link->type == H5L_TYPE_HARD && strlen(path) < HDF5_PATH_BYTES / 2 &&
        (column || strcasestr(name, "event")) && hdf5_has_array(file, path) &&
        (column || is_whole_table(file, path))) {
        char shown[HDF5_PATH_BYTES];
        snprintf(shown, sizeof shown, "/%.*s",
                 (int)(column ? MAX(name - path - 1, 0) : HDF5_PATH_BYTES / 2), path);
        if ((!column || has_polarities(file, shown)) &&
            decoder_offer_stream(search->decoder, shown))
            snprintf(search->chosen, sizeof search->chosen, "/%s", path);
    }
    return ++search->links >= MAX_LINKS;
}

/* ---- Opening one -------------------------------------------------------------------------- */

static bool open_columns(Hdf5Table *table, hid_t file, LoomError *error)
{
    find_columns(file, table->group, table->titles);
    table->column_count = table->array_count = COLUMN_ROLES;
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++) {
        Hdf5Array *array = &table->arrays[role];
        char path[HDF5_PATH_BYTES + TABLE_TITLE_BYTES];
        snprintf(path, sizeof path, "%s%s", table->group, table->titles[role]);
        if (!*table->titles[role])
            return loom_fail(error, "%s has x, but no dataset %c", table->group, "txyp"[role]);
        if (!hdf5_array_open(array, file, path, error))
            return false;
        if (array->row_bytes != array->item_bytes || array->shape[0] != table->arrays[0].shape[0] ||
            array->ecf || !hdf5_number_type(array->type, &table->types[role]))
            return loom_fail(error, "%s is not a list of numbers as long as the times", path);
    }
    return true;
}

static void list_members(Hdf5Table *table, hid_t type)
{
    for (int i = 0; i < H5Tget_nmembers(type) && table->column_count < TABLE_MAX_COLUMNS; i++) {
        NumberType *number = &table->types[table->column_count];
        hid_t member = H5Tget_member_type(type, (unsigned)i);
        char *name = H5Tget_member_name(type, (unsigned)i);
        table->offsets[table->column_count] = H5Tget_member_offset(type, (unsigned)i);
        if (name && hdf5_number_type(member, number) &&
            table->offsets[table->column_count] + number->bytes <= H5Tget_size(type))
            snprintf(table->titles[table->column_count++], TABLE_TITLE_BYTES, "%s", name);
        H5free_memory(name);
        H5Tclose(member);
    }
}

static bool open_whole(Hdf5Table *table, hid_t file, const char *path, LoomError *error)
{
    Hdf5Array *array = table->arrays;
    table->array_count = 1;
    if (!hdf5_array_open(array, file, path, error))
        return false;
    if (H5Tget_class(array->type) == H5T_COMPOUND) {
        list_members(table, array->type);
        return true;
    }
    table->column_count = (int)array->shape[1];
    for (int i = 0; i < table->column_count; i++) {
        table->offsets[i] = (size_t)i * array->item_bytes;
        if (!hdf5_number_type(array->type, &table->types[i]))
            return loom_fail(error, "%s does not hold numbers", path);
    }
    return true;
}

static bool make_ecf_strips(Hdf5Table *table, Arena *arena, LoomError *error)
{
    static const NumberType types[] = {
        {'i', 8, false}, {'u', 2, false}, {'u', 2, false}, {'u', 1, false}};
    table->column_count = COLUMN_ROLES;
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++) {
        Hdf5Strip *strip = &table->strips[role];
        strip->at = workspace_reserve(&strip->rows, (size_t)ECF_ROOM * types[role].bytes, error);
        if (!strip->at)
            return false;
        table->types[role] = types[role];
        table->offsets[role] = 0;
        snprintf(table->titles[role], TABLE_TITLE_BYTES, "%c", "txyp"[role]);
    }
    table->chunk = arena_alloc(arena, ECF_CHUNK_BYTES, error);
    return table->chunk;
}

/* Unwritten parts of a dataset read as zeros, so a tiny file could claim endless events. */
static bool check_length(const Hdf5Table *table, int64_t file_bytes, LoomError *error)
{
    const Hdf5Array *array = table->arrays;
    double least = array->compression ? (double)table->rows / 10000 : (double)table->rows;
    return least <= (double)file_bytes ||
           loom_fail(error, "it claims %.0f events, which its size cannot hold",
                     (double)table->rows);
}

/* Versions of the library differ on whether addresses count such a block. */
static bool has_user_block(hid_t file)
{
    hsize_t bytes = 1;
    hid_t creation = H5Fget_create_plist(file);
    H5Pget_userblock(creation, &bytes);
    H5Pclose(creation);
    return bytes;
}

bool hdf5_table_open(Hdf5Table *table, Decoder *decoder, hid_t file, LoomError *error)
{
    Search search = {.decoder = decoder};
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit, &search) < 0)
        return hdf5_fail(error, "cannot list the HDF5 file");
    if (!decoder->facts.stream_count)
        return loom_fail(error,
                         "this HDF5 file holds no events: no group has x, y, t and p, and no "
                         "dataset named events has four columns");
    if (!decoder_require_stream(decoder, error))
        return false;
    const char *name = last_name(search.chosen);
    snprintf(table->group, sizeof table->group, "%.*s", (int)(name - search.chosen), search.chosen);
    if (!(table_role(name) == COLUMN_X ? open_columns(table, file, error)
                                       : open_whole(table, file, search.chosen, error)))
        return false;
    table->file = has_user_block(file) ? NULL : &decoder->source;
    table->rows = (int64_t)table->arrays[0].shape[0];
    return check_length(table, decoder->source.size, error) &&
           (!table->arrays[0].ecf || make_ecf_strips(table, &decoder->arena, error));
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
    Hdf5Strip *strips = table->strips;
    if (row >= strips->first && row < strips->end)
        return true;
    int64_t chunk_rows = (int64_t)table->arrays[0].chunk_rows;
    strips->first = strips->end = row - row % chunk_rows;
    hdf5_quieten();
    hsize_t offset[HDF5_MAX_RANK] = {(hsize_t)strips->first}, bytes = 0;
    hid_t dataset = table->arrays[0].dataset;
    uint32_t skipped = 0;
    if (H5Dget_chunk_storage_size(dataset, offset, &bytes) < 0 || bytes > ECF_CHUNK_BYTES ||
        H5Dread_chunk(dataset, H5P_DEFAULT, offset, &skipped, table->chunk) < 0)
        return hdf5_fail(error, "cannot read an ECF chunk");
    LoomEvents events = {0, strips[COLUMN_T].rows.data, strips[COLUMN_X].rows.data,
                         strips[COLUMN_Y].rows.data, strips[COLUMN_P].rows.data};
    if (skipped)
        take_stored_records(table->chunk, MIN(bytes / 16, ECF_MAX_EVENTS), &events);
    else if (!ecf_decode((Bytes){table->chunk, bytes}, &events, error))
        return false;
    int64_t rows = MIN(chunk_rows, table->rows - strips->first);
    if ((int64_t)events.count < rows)
        return loom_fail(error, "an ECF chunk has too few events");
    strips->end += rows;
    return true;
}

bool hdf5_table_view(Hdf5Table *table, int64_t row, Column *columns, size_t *count,
                     LoomError *error)
{
    *count = SIZE_MAX;
    for (int i = 0; i < table->array_count; i++) {
        if (!(table->chunk
                  ? read_ecf_chunk(table, row, error)
                  : hdf5_strip_move(&table->strips[i], &table->arrays[i], table->file, row, error)))
            return false;
        *count = MIN(*count, (size_t)(table->strips[i].end - row));
    }
    for (int i = 0; i < table->column_count; i++) {
        int array = table->array_count > 1 ? i : 0;
        NumberType type = table->types[i];
        size_t stride = table->chunk ? type.bytes : table->arrays[array].row_bytes;
        const uint8_t *rows = table->strips[table->chunk ? i : array].at;
        size_t skipped = (size_t)(row - table->strips[array].first);
        columns[i] = (Column){rows + skipped * stride + table->offsets[i], stride, type};
    }
    return true;
}

void hdf5_table_close(Hdf5Table *table)
{
    for (int i = 0; i < table->array_count; i++)
        hdf5_array_close(&table->arrays[i]);
    for (size_t i = 0; i < COUNT_OF(table->strips); i++)
        hdf5_strip_free(&table->strips[i]);
}
