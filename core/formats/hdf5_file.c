#include "formats/hdf5_file.h"

#include <stdio.h>

#include "base/numbers.h"
#include "formats/hdf5_library.h"
#include "formats/table_titles.h"

enum {
    MAX_LINKS = 10000
};

hid_t hdf5_open(const char *path, bool create, LoomError *error)
{
    if (!hdf5_load(error))
        return -1;
    hdf5_enter();
    hid_t access = h5.H5Pcreate(*h5.H5P_CLS_FILE_ACCESS_ID_g);
    h5.H5Pset_file_locking(access, false, true);
    hid_t file = create ? h5.H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                        : h5.H5Fopen(path, H5F_ACC_RDONLY, access);
    if (file < 0)
        hdf5_fail(error, create ? "cannot create the HDF5 file" : "cannot open the HDF5 file");
    h5.H5Pclose(access);
    hdf5_leave();
    return file;
}

bool hdf5_close(hid_t file)
{
    if (file <= 0)
        return true;
    hdf5_enter();
    bool closed = h5.H5Fclose(file) >= 0;
    hdf5_leave();
    return closed;
}

bool hdf5_has_array(hid_t file, const char *path)
{
    hdf5_enter();
    H5L_info_t link;
    bool inside =
        h5.H5Lget_info(file, path, &link, H5P_DEFAULT) >= 0 && link.type != H5L_TYPE_EXTERNAL;
    hid_t dataset = inside ? h5.H5Dopen2(file, path, H5P_DEFAULT) : -1;
    bool found = dataset >= 0 && h5.H5Dclose(dataset) >= 0;
    hdf5_leave();
    return found;
}

void hdf5_read_attribute(hid_t file, const char *path, const char *name, char *text, size_t room)
{
    memset(text, 0, room);
    hdf5_enter();
    hid_t attribute = h5.H5Aopen_by_name(file, path, name, H5P_DEFAULT, H5P_DEFAULT);
    hid_t type = h5.H5Aget_type(attribute), space = h5.H5Aget_space(attribute);
    bool single = h5.H5Sget_simple_extent_npoints(space) == 1;
    char *variable = NULL;
    double number = 0;
    if (single && h5.H5Tget_class(type) != H5T_STRING) {
        if (h5.H5Aread(attribute, *h5.H5T_NATIVE_DOUBLE_g, &number) >= 0)
            snprintf(text, room, "%.0f", number);
    } else if (single && h5.H5Tis_variable_str(type) > 0) {
        if (h5.H5Aread(attribute, type, (void *)&variable) >= 0 && variable)
            snprintf(text, room, "%s", variable);
    } else if (single && h5.H5Tget_size(type) < room) {
        h5.H5Aread(attribute, type, text);
    }
    h5.H5free_memory(variable);
    h5.H5Sclose(space);
    h5.H5Tclose(type);
    h5.H5Aclose(attribute);
    hdf5_leave();
}

/* ---- Types -------------------------------------------------------------------------------- */

bool hdf5_number_type(hid_t type, NumberType *number)
{
    hdf5_enter();
    H5T_class_t kind = h5.H5Tget_class(type);
    size_t bytes = h5.H5Tget_size(type);
    bool real = kind == H5T_FLOAT, has_sign = h5.H5Tget_sign(type) == H5T_SGN_2;
    *number = (NumberType){.kind = real ? 'f' : "ui"[has_sign],
                           .bytes = (uint8_t)bytes,
                           .big_endian = bytes > 1 && h5.H5Tget_order(type) == H5T_ORDER_BE};
    bool fills_its_bytes = h5.H5Tget_precision(type) == 8 * bytes;
    hdf5_leave();
    return (real || kind == H5T_INTEGER || kind == H5T_ENUM || kind == H5T_BITFIELD) &&
           fills_its_bytes && (bytes == 4 || bytes == 8 || (!real && (bytes == 1 || bytes == 2)));
}

int hdf5_list_fields(hid_t type, char (*titles)[TABLE_TITLE_BYTES], NumberType *types,
                     size_t *offsets)
{
    hdf5_enter();
    int count = h5.H5Tget_class(type) == H5T_COMPOUND ? 0 : -1;
    for (int i = 0; count >= 0 && count < TABLE_MAX_COLUMNS && i < h5.H5Tget_nmembers(type); i++) {
        hid_t member = h5.H5Tget_member_type(type, (unsigned)i);
        char *name = h5.H5Tget_member_name(type, (unsigned)i);
        offsets[count] = h5.H5Tget_member_offset(type, (unsigned)i);
        if (name && hdf5_number_type(member, &types[count]) &&
            offsets[count] + types[count].bytes <= h5.H5Tget_size(type))
            snprintf(titles[count++], TABLE_TITLE_BYTES, "%s", name);
        h5.H5free_memory(name);
        h5.H5Tclose(member);
    }
    hdf5_leave();
    return count;
}

/* ---- Listing ------------------------------------------------------------------------------ */

typedef struct {
    Arena *arena;
    ArrayList *arrays;
    LoomError *unreadable, *error;
    int links;
    bool failed;
} Walk;

static void describe(hid_t dataset, ListedArray *listed)
{
    hid_t type = h5.H5Dget_type(dataset), space = h5.H5Dget_space(dataset);
    hsize_t shape[H5S_MAX_RANK] = {0};
    listed->rank = h5.H5Sget_simple_extent_dims(space, shape, NULL);
    for (size_t axis = 0; axis < COUNT_OF(listed->shape); axis++)
        listed->shape[axis] = (int64_t)MIN(shape[axis], (hsize_t)INT64_MAX);
    char titles[TABLE_MAX_COLUMNS][TABLE_TITLE_BYTES];
    NumberType types[TABLE_MAX_COLUMNS];
    size_t offsets[TABLE_MAX_COLUMNS];
    listed->fields = MAX(hdf5_list_fields(type, titles, types, offsets), 0);
    listed->titled_as_events = table_titles_name_events(titles, listed->fields);
    h5.H5Sclose(space);
    h5.H5Tclose(type);
}

static bool note_unreadable(Walk *walk, const char *path)
{
    hdf5_fail(walk->unreadable, "cannot open it");
    loom_fail_in(walk->unreadable, "/%.200s", path);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (table_role(table_unprefixed(name)) == COLUMN_ROLES && !strcasestr(name, "event") &&
        strcmp(name, "t_offset") != 0)
        return true;
    *walk->error = *walk->unreadable;
    return false;
}

static herr_t visit(hid_t file, const char *path, const H5L_info_t *link, void *context)
{
    Walk *walk = context;
    ListedArray listed = {.alias = link->type == H5L_TYPE_SOFT};
    bool hard = link->type == H5L_TYPE_HARD;
    hid_t object = hard || listed.alias ? h5.H5Oopen(file, path, H5P_DEFAULT) : -1;
    if (object < 0 && hard) {
        walk->failed = !note_unreadable(walk, path);
    } else if (link->type == H5L_TYPE_EXTERNAL) {
        loom_fail(walk->unreadable, "/%.200s links to another file, which is not followed", path);
    } else if (object >= 0 && h5.H5Iget_type(object) == H5I_DATASET) {
        describe(object, &listed);
        listed.path = arena_printf(walk->arena, walk->error, "/%s", path);
        walk->failed = !listed.path || !LIST_ADD(walk->arrays, listed, walk->error);
    }
    h5.H5Oclose(object);
    return walk->failed || ++walk->links >= MAX_LINKS;
}

bool hdf5_list(hid_t file, Arena *arena, ArrayList *arrays, LoomError *unreadable, LoomError *error)
{
    Walk walk = {.arena = arena, .arrays = arrays, .unreadable = unreadable, .error = error};
    hdf5_enter();
    bool listed = h5.H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit, &walk) >= 0 ||
                  hdf5_fail(error, "cannot list the HDF5 file");
    hdf5_leave();
    return listed && !walk.failed;
}

bool hdf5_read_integer(hid_t file, const char *path, int64_t *value, LoomError *error)
{
    if (!hdf5_has_array(file, path))
        return true;
    Hdf5Array array;
    NumberType type;
    uint64_t item = 0;
    bool read = hdf5_array_open(&array, file, path, error) &&
                ((array.shape[0] == 1 && array.row_bytes == array.item_bytes &&
                  hdf5_number_type(array.type, &type)) ||
                 loom_fail(error, "%.200s is not a single number", path)) &&
                hdf5_array_read(&array, 0, 1, &item, error);
    hdf5_array_close(&array);
    if (!read)
        return false;
    double number = stored_number(&item, type);
    if (!(number > -0x1p62 && number < 0x1p62))
        return loom_fail(error, "%.200s is impossible", path);
    *value = type.kind == 'f' ? (int64_t)number : stored_integer(&item, type);
    return true;
}
