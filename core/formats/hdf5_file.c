#include "formats/hdf5_file.h"

#include <blosc.h>
#include <lzf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

enum {
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    MAX_ROW_BYTES = 256 << 20,
    REASON_BYTES = 200,
};

/* ---- Filters ------------------------------------------------------------------------------ */

/* The library owns `*buffer`, and takes the one that replaces it. */
static size_t replace_buffer(void **buffer, size_t *capacity, void *unpacked, size_t bytes)
{
    free(bytes ? *buffer : unpacked);
    if (bytes) {
        *buffer = unpacked;
        *capacity = bytes;
    }
    return bytes;
}

bool hdf5_unpack_blosc(const void *chunk, size_t chunk_bytes, void *into, size_t bytes)
{
    size_t size = 0;
    return blosc_cbuffer_validate(chunk, chunk_bytes, &size) == 0 && size == bytes &&
           blosc_decompress_ctx(chunk, into, size, 1) == (int)size;
}

/* Both filters note the size of a chunk among their settings. */
static size_t unpack_blosc(unsigned flags, size_t setting_count, const unsigned settings[],
                           size_t bytes, size_t *capacity, void **buffer)
{
    size_t size = 0;
    if (!(flags & H5Z_FLAG_REVERSE) || blosc_cbuffer_validate(*buffer, bytes, &size) != 0 ||
        !size || size > HDF5_MAX_CHUNK_BYTES || (setting_count > 3 && size < settings[3]))
        return 0;
    void *unpacked = malloc(size);
    bool whole = unpacked && hdf5_unpack_blosc(*buffer, bytes, unpacked, size);
    return replace_buffer(buffer, capacity, unpacked, whole ? size : 0);
}

static size_t unpack_lzf(unsigned flags, size_t setting_count, const unsigned settings[],
                         size_t bytes, size_t *capacity, void **buffer)
{
    unsigned size = setting_count > 2 ? settings[2] : 0;
    if (!(flags & H5Z_FLAG_REVERSE) || !size || size > HDF5_MAX_CHUNK_BYTES)
        return 0;
    void *unpacked = malloc(size);
    bool whole = unpacked && lzf_decompress(*buffer, (unsigned)bytes, unpacked, size) == size;
    return replace_buffer(buffer, capacity, unpacked, whole ? size : 0);
}

static void register_filters(void)
{
    H5PLset_loading_state(0);
    H5Zregister(
        &(H5Z_class2_t){H5Z_CLASS_T_VERS, FILTER_BLOSC, 0, 1, "blosc", NULL, NULL, unpack_blosc});
    H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, FILTER_LZF, 0, 1, "lzf", NULL, NULL, unpack_lzf});
}

/* ---- Files -------------------------------------------------------------------------------- */

void hdf5_quieten(void)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static herr_t keep_reason(unsigned depth, const H5E_error2_t *entry, void *reason)
{
    if (depth == 0 && entry->desc)
        snprintf(reason, REASON_BYTES, "%s", entry->desc);
    return 0;
}

bool hdf5_fail(LoomError *error, const char *what)
{
    char reason[REASON_BYTES] = "it is damaged";
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_reason, reason);
    H5Eclear2(H5E_DEFAULT);
    /* A failed write gives a whole report, of which one part matters. */
    char *message = strstr(reason, "error message = '");
    if (message) {
        message += strlen("error message = '");
        message[strcspn(message, "'")] = '\0';
    }
    return loom_fail(error, "%s: %s", what, message ? message : reason);
}

hid_t hdf5_open(const char *path, bool create, LoomError *error)
{
    /* At exit the library would try again to close a file that a full disk has broken, and crash.
     */
    H5dont_atexit();
    hdf5_quieten();
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_filters);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    hid_t file = create ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                        : H5Fopen(path, H5F_ACC_RDONLY, access);
    if (file < 0)
        hdf5_fail(error, create ? "cannot create the HDF5 file" : "cannot open the HDF5 file");
    H5Pclose(access);
    return file;
}

bool hdf5_has_array(hid_t file, const char *path)
{
    H5L_info_t link;
    if (H5Lget_info(file, path, &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_EXTERNAL)
        return false;
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    return dataset >= 0 && H5Dclose(dataset) >= 0;
}

/* ---- Arrays ------------------------------------------------------------------------------- */

static bool check_filters(Hdf5Array *array, hid_t creation, LoomError *error)
{
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        size_t settings = 0;
        H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, &settings, NULL,
                                             sizeof name - 1, name, NULL);
        array->ecf |= filter == HDF5_FILTER_ECF;
        array->compression = filter == HDF5_FILTER_ECF      ? "ecf"
                             : filter == FILTER_BLOSC       ? "blosc"
                             : filter == FILTER_LZF         ? "lzf"
                             : filter == H5Z_FILTER_DEFLATE ? "gzip"
                                                            : array->compression;
        if (filter != HDF5_FILTER_ECF && H5Zfilter_avail(filter) <= 0)
            return loom_fail(error, "its compression, filter %d (%s), is not supported", filter,
                             name);
    }
    return true;
}

/* Gives the bytes of the chunks that hold one row. */
static bool check_storage(Hdf5Array *array, hid_t creation, size_t *band_bytes, LoomError *error)
{
    if (H5Pget_external_count(creation) > 0 || H5Pget_layout(creation) == H5D_VIRTUAL)
        return loom_fail(error, "its data lies in other files, which are not followed");
    hsize_t chunk[HDF5_MAX_RANK] = {0};
    if (H5Pget_layout(creation) != H5D_CHUNKED)
        return true;
    if (H5Pget_chunk(creation, HDF5_MAX_RANK, chunk) != array->rank)
        return hdf5_fail(error, "cannot read its layout");
    double bytes = (double)chunk[0] * (double)array->item_bytes;
    for (int axis = 1; axis < array->rank; axis++) {
        hsize_t covered = chunk[axis] ? ROUND_UP(array->shape[axis], chunk[axis]) : 0;
        bytes *= (double)covered;
    }
    if (bytes < 1 || bytes > HDF5_MAX_CHUNK_BYTES)
        return loom_fail(error, "its chunks claim %.0f bytes; the limit is %d MiB", bytes,
                         HDF5_MAX_CHUNK_BYTES >> 20);
    array->chunk_rows = chunk[0];
    *band_bytes = (size_t)bytes;
    if (!check_filters(array, creation, error))
        return false;
    bool whole_rows =
        array->plain && !memcmp(chunk + 1, array->shape + 1, sizeof chunk - sizeof *chunk);
    array->plain = whole_rows && H5Pget_nfilters(creation) == 0;
    array->only_blosc = whole_rows && H5Pget_nfilters(creation) == 1 && array->compression &&
                        strcmp(array->compression, "blosc") == 0;
    return true;
}

static bool describe(Hdf5Array *array, LoomError *error)
{
    hid_t space = H5Dget_space(array->dataset), stored = H5Dget_type(array->dataset);
    array->rank = H5Sget_simple_extent_ndims(space);
    if (array->rank >= 0 && array->rank <= HDF5_MAX_RANK)
        H5Sget_simple_extent_dims(space, array->shape, NULL);
    array->type = H5Tget_native_type(stored, H5T_DIR_ASCEND);
    array->plain = H5Tequal(stored, array->type) > 0;
    H5Tclose(stored);
    H5Sclose(space);
    array->item_bytes = array->type > 0 ? H5Tget_size(array->type) : 0;
    if (array->rank < 0 || array->rank > HDF5_MAX_RANK || !array->item_bytes ||
        H5Tdetect_class(array->type, H5T_VLEN) != 0)
        return loom_fail(error, "its shape or type is not supported");
    array->shape[0] = array->rank ? array->shape[0] : 1;
    double bytes = (double)array->item_bytes;
    for (int axis = 1; axis < array->rank; axis++)
        bytes *= (double)array->shape[axis];
    if (bytes < 1 || bytes > MAX_ROW_BYTES || array->shape[0] > (hsize_t)1 << 48)
        return loom_fail(error, "it claims an impossible size");
    array->row_bytes = (size_t)bytes;
    return true;
}

static bool open_array(Hdf5Array *array, hid_t file, const char *path, LoomError *error)
{
    *array = (Hdf5Array){.dataset = H5Dopen2(file, path, H5P_DEFAULT)};
    if (array->dataset < 0)
        return hdf5_fail(error, "cannot open it");
    size_t band_bytes = 0;
    hid_t creation = H5Dget_create_plist(array->dataset);
    bool usable = describe(array, error) && check_storage(array, creation, &band_bytes, error);
    H5Pclose(creation);
    if (!usable || !band_bytes)
        return usable;
    /* With a smaller cache, each read of a part of a chunk would unpack all of it again. */
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 1021, array->compression ? band_bytes : 0, 1);
    H5Dclose(array->dataset);
    array->dataset = H5Dopen2(file, path, access);
    H5Pclose(access);
    return array->dataset >= 0 || hdf5_fail(error, "cannot open it");
}

bool hdf5_array_open(Hdf5Array *array, hid_t file, const char *path, LoomError *error)
{
    return open_array(array, file, path, error) || loom_fail_in(error, "%.200s", path);
}

bool hdf5_array_read(const Hdf5Array *array, int64_t first, size_t rows, void *into,
                     LoomError *error)
{
    hdf5_quieten();
    hsize_t start[HDF5_MAX_RANK] = {(hsize_t)first}, count[HDF5_MAX_RANK];
    memcpy(count, array->shape, sizeof count);
    count[0] = rows;
    hid_t stored = H5Dget_space(array->dataset),
          memory = H5Screate_simple(array->rank, count, NULL);
    bool read = ((!array->rank ||
                  H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, count, NULL) >= 0) &&
                 H5Dread(array->dataset, array->type, memory, stored, H5P_DEFAULT, into) >= 0) ||
                hdf5_fail(error, "cannot read an HDF5 dataset");
    H5Sclose(memory);
    H5Sclose(stored);
    return read;
}

void hdf5_array_close(Hdf5Array *array)
{
    if (array->type > 0)
        H5Tclose(array->type);
    if (array->dataset > 0)
        H5Dclose(array->dataset);
    *array = (Hdf5Array){0};
}

bool hdf5_number_type(hid_t type, NumberType *number)
{
    H5T_class_t kind = H5Tget_class(type);
    size_t bytes = H5Tget_size(type);
    bool real = kind == H5T_FLOAT;
    *number = (NumberType){real                             ? 'f'
                           : H5Tget_sign(type) == H5T_SGN_2 ? 'i'
                                                            : 'u',
                           (uint8_t)bytes, false};
    return (real || kind == H5T_INTEGER || kind == H5T_ENUM || kind == H5T_BITFIELD) &&
           (bytes == 4 || bytes == 8 || (!real && (bytes == 1 || bytes == 2)));
}

bool hdf5_read_integer(hid_t file, const char *path, int64_t *value, LoomError *error)
{
    if (!hdf5_has_array(file, path))
        return true;
    Hdf5Array array;
    bool read = hdf5_array_open(&array, file, path, error);
    if (read &&
        (array.shape[0] != 1 || array.row_bytes != array.item_bytes ||
         H5Dread(array.dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, value) < 0))
        read = loom_fail(error, "%.200s is not a single number", path);
    hdf5_array_close(&array);
    return read;
}
