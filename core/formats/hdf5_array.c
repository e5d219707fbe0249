/* Opens an HDF5 dataset, and finds how it is stored. */
#include "base/numbers.h"
#include "formats/hdf5_library.h"
#include "formats/hdf5_rows.h"

enum {
    MAX_ROW_BYTES = 256 << 20
};

/* The library unpacks what hdf5_filters.h does not, with its own filters or installed plugins. */
static bool check_filters(Hdf5Array *array, hid_t creation, bool as_stored, LoomError *error)
{
    int count = h5.H5Pget_nfilters(creation);
    Hdf5Filter filters[H5Z_MAX_NFILTERS] = {0};
    char names[H5Z_MAX_NFILTERS][64] = {""};
    count = MAX(0, MIN(count, H5Z_MAX_NFILTERS));
    for (int i = 0; i < count; i++) {
        size_t settings = COUNT_OF(filters[i].settings);
        filters[i].id = h5.H5Pget_filter2(creation, (unsigned)i, NULL, &settings,
                                          filters[i].settings, sizeof *names - 1, names[i], NULL);
    }
    array->filters = hdf5_filters_of(filters, count, array->item_bytes);
    array->filters.built_in &= as_stored;
    for (int i = 0; i < count && !array->filters.built_in && !array->filters.ecf; i++) {
        if (h5.H5Zfilter_avail(filters[i].id) <= 0)
            return loom_fail(error,
                             "its compression, filter %d (%s), needs a plugin of HDF5; "
                             "HDF5_PLUGIN_PATH names their folder",
                             filters[i].id, names[i]);
    }
    return true;
}

/* Gives the bytes of the chunks that hold one row. */
static bool check_storage(Hdf5Array *array, hid_t creation, size_t *band_bytes, LoomError *error)
{
    H5D_layout_t layout = h5.H5Pget_layout(creation);
    if (h5.H5Pget_external_count(creation) > 0 || layout == H5D_VIRTUAL)
        return loom_fail(error, "its data lies in other files, which are not followed");
    if (layout != H5D_CHUNKED)
        return true;
    hsize_t *chunk = array->chunk;
    if (h5.H5Pget_chunk(creation, HDF5_MAX_RANK, chunk) != array->rank)
        return hdf5_fail(error, "cannot read its layout");
    double bytes = (double)array->item_bytes;
    for (int axis = 0; axis < array->rank; axis++) {
        hsize_t covered = axis == array->along || !chunk[axis]
                              ? chunk[axis]
                              : ROUND_UP(array->shape[axis], chunk[axis]);
        bytes *= (double)covered;
    }
    if (bytes < 1 || bytes > HDF5_MAX_CHUNK_BYTES)
        return loom_fail(error, "its chunks claim %.0f bytes; the limit is %d MiB", bytes,
                         HDF5_MAX_CHUNK_BYTES >> 20);
    *band_bytes = (size_t)bytes;
    return true;
}

/* Whether stored_number.h can read the type, or all of its members that are numbers. */
static bool is_readable_as_stored(hid_t type, bool member)
{
    H5T_class_t kind = h5.H5Tget_class(type);
    if (kind != H5T_COMPOUND || member)
        return (kind != H5T_FLOAT && kind != H5T_INTEGER) ||
               hdf5_number_type(type, &(NumberType){0});
    bool readable = true;
    for (int i = 0; i < h5.H5Tget_nmembers(type); i++) {
        hid_t part = h5.H5Tget_member_type(type, (unsigned)i);
        readable &= is_readable_as_stored(part, true);
        h5.H5Tclose(part);
    }
    return readable;
}

static bool describe(Hdf5Array *array, bool *as_stored, LoomError *error)
{
    hid_t space = h5.H5Dget_space(array->dataset), stored = h5.H5Dget_type(array->dataset);
    hsize_t shape[H5S_MAX_RANK] = {0};
    array->rank = h5.H5Sget_simple_extent_dims(space, shape, NULL);
    memcpy(array->shape, shape, sizeof array->shape);
    *as_stored = is_readable_as_stored(stored, false);
    array->type = *as_stored ? h5.H5Tcopy(stored)
                  : h5.H5Tget_class(stored) == H5T_FLOAT
                      ? h5.H5Tcopy(*h5.H5T_NATIVE_DOUBLE_g)
                      : h5.H5Tget_native_type(stored, H5T_DIR_ASCEND);
    h5.H5Tclose(stored);
    h5.H5Sclose(space);
    array->item_bytes = array->type > 0 ? h5.H5Tget_size(array->type) : 0;
    if (array->rank < 0 || array->rank > HDF5_MAX_RANK || !array->item_bytes ||
        h5.H5Tdetect_class(array->type, H5T_VLEN) != 0)
        return loom_fail(error, "its shape or type is not supported");
    array->shape[0] = array->rank ? array->shape[0] : 1;
    double bytes = (double)array->item_bytes;
    for (int axis = 0; axis < array->rank; axis++)
        bytes *= axis == array->along ? 1 : (double)array->shape[axis];
    if (bytes < 1 || bytes > MAX_ROW_BYTES || array->shape[array->along] > (hsize_t)1 << 48)
        return loom_fail(error, "it claims an impossible size");
    array->row_bytes = (size_t)bytes;
    return true;
}

static bool open_array(Hdf5Array *array, hid_t file, const char *path, LoomError *error)
{
    array->dataset = h5.H5Dopen2(file, path, H5P_DEFAULT);
    if (array->dataset < 0)
        return hdf5_fail(error, "cannot open it");
    size_t band_bytes = 0;
    bool as_stored = false;
    hid_t creation = h5.H5Dget_create_plist(array->dataset);
    bool usable = describe(array, &as_stored, error) &&
                  check_storage(array, creation, &band_bytes, error) &&
                  check_filters(array, creation, as_stored, error);
    h5.H5Pclose(creation);
    if (!usable || !band_bytes)
        return usable;
    /* Filtered chunks are fetched whole, and plain ones straight into place. */
    hid_t access = h5.H5Pcreate(*h5.H5P_CLS_DATASET_ACCESS_ID_g);
    h5.H5Pset_chunk_cache(access, 1, 0, 1);
    h5.H5Dclose(array->dataset);
    array->dataset = h5.H5Dopen2(file, path, access);
    h5.H5Pclose(access);
    return array->dataset >= 0 || hdf5_fail(error, "cannot open it");
}

bool hdf5_array_open_along(Hdf5Array *array, hid_t file, const char *path, int along,
                           LoomError *error)
{
    *array = (Hdf5Array){.along = along, .strip = hdf5_strip_new(error)};
    hdf5_enter();
    bool opened = array->strip && open_array(array, file, path, error);
    hdf5_leave();
    return opened || loom_fail_in(error, "%.200s", path);
}

bool hdf5_array_open(Hdf5Array *array, hid_t file, const char *path, LoomError *error)
{
    return hdf5_array_open_along(array, file, path, 0, error);
}

void hdf5_array_close(Hdf5Array *array)
{
    if (array->dataset) {
        hdf5_enter();
        h5.H5Tclose(array->type);
        h5.H5Dclose(array->dataset);
        hdf5_leave();
    }
    hdf5_strip_free(array->strip);
    *array = (Hdf5Array){0};
}
