/* Fetches rows of an HDF5 array. Chunks are unpacked outside the library's lock, on idle cores. */
#include "formats/hdf5_rows.h"

#include <stdlib.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "formats/hdf5_library.h"
#include "formats/region.h"

enum {
    STRIP_ROWS = 32768,
    STRIP_BYTES = 2 << 20,
    MOST_CHUNKS = 8,
    MOST_SHARED_BYTES = 4 << 20,
    /* Smaller chunks are unpacked before another thread has woken. */
    LEAST_SHARED_BYTES = 16 << 10,
};

typedef struct {
    Region region;
    Bytes packed;
    uint32_t skipped;
    bool unpacked;
    Workspace stored, plain, spare;
} Chunk;

struct Hdf5Strip {
    Hdf5Rows held;
    Workspace rows;
    Chunk chunks[MOST_CHUNKS];
};

typedef struct {
    const Hdf5Array *array;
    Region region;
    uint8_t *into;
    size_t chunk_bytes;
} Fetch;

Hdf5Strip *hdf5_strip_new(LoomError *error)
{
    Hdf5Strip *strip = memory_new(sizeof *strip, error);
    if (strip)
        *strip = (Hdf5Strip){0};
    return strip;
}

void hdf5_strip_free(Hdf5Strip *strip)
{
    if (!strip)
        return;
    for (Chunk *chunk = strip->chunks; chunk < strip->chunks + MOST_CHUNKS; chunk++) {
        free(chunk->stored.data);
        free(chunk->plain.data);
        free(chunk->spare.data);
    }
    free(strip->rows.data);
    free(strip);
}

static void to_hdf5(const size_t *sizes, hsize_t *into)
{
    for (int axis = 0; axis < HDF5_MAX_RANK; axis++)
        into[axis] = sizes[axis];
}

static bool read_by_library(const Hdf5Array *array, const Region *region, void *into,
                            LoomError *error)
{
    hsize_t start[HDF5_MAX_RANK], count[HDF5_MAX_RANK];
    to_hdf5(region->start, start);
    to_hdf5(region->count, count);
    hdf5_enter();
    hid_t stored = h5.H5Dget_space(array->dataset),
          memory = h5.H5Screate_simple(array->rank, count, NULL);
    bool read = ((!array->rank ||
                  h5.H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, count, NULL) >= 0) &&
                 h5.H5Dread(array->dataset, array->type, memory, stored, H5P_DEFAULT, into) >= 0) ||
                hdf5_fail(error, "cannot read an HDF5 dataset");
    h5.H5Sclose(memory);
    h5.H5Sclose(stored);
    hdf5_leave();
    return read;
}

static bool read_stored(const Hdf5Array *array, const hsize_t *offset, Workspace *room,
                        Bytes *chunk, uint32_t *skipped, LoomError *error)
{
    hsize_t stored = 0;
    if (h5.H5Dget_chunk_storage_size(array->dataset, offset, &stored) < 0 || !stored ||
        stored > (hsize_t)2 * HDF5_MAX_CHUNK_BYTES)
        return hdf5_fail(error, "cannot find a chunk");
    *chunk = (Bytes){workspace_reserve(room, stored, error), stored};
    if (!chunk->at)
        return false;
#if H5_VERSION_GE(2, 0, 0)
    herr_t status =
        h5.H5Dread_chunk(array->dataset, H5P_DEFAULT, offset, skipped, room->data, &chunk->count);
#else
    herr_t status = h5.H5Dread_chunk(array->dataset, H5P_DEFAULT, offset, skipped, room->data);
#endif
    return status >= 0 || hdf5_fail(error, "cannot read a chunk");
}

bool hdf5_read_chunk(const Hdf5Array *array, const hsize_t *offset, Workspace *room, Bytes *chunk,
                     uint32_t *skipped, LoomError *error)
{
    hdf5_enter();
    bool read = read_stored(array, offset, room, chunk, skipped, error);
    hdf5_leave();
    return read;
}

static void unpack_chunk(void *context, size_t index)
{
    const Fetch *fetch = context;
    const Hdf5Array *array = fetch->array;
    Chunk *chunk = &array->strip->chunks[index];
    size_t place = 0;
    bool in_place = region_lies_whole_in(&chunk->region, &fetch->region, &place);
    uint8_t *plain = in_place
                         ? fetch->into + place * array->item_bytes
                         : workspace_reserve(&chunk->plain, fetch->chunk_bytes, &(LoomError){0});
    chunk->unpacked = plain && chunk->packed.at &&
                      hdf5_unfilter(&array->filters, chunk->skipped, chunk->packed, plain,
                                    fetch->chunk_bytes, &chunk->spare);
    if (chunk->unpacked && !in_place)
        region_copy(&chunk->region, plain, &fetch->region, fetch->into, array->item_bytes);
}

/* The library fills in a chunk that was never written, and may know more of gzip's. */
static bool leave_to_library(const Fetch *fetch, Chunk *chunk, LoomError *error)
{
    const Hdf5Array *array = fetch->array;
    if (chunk->packed.at && array->filters.needs_plugin)
        return loom_fail(error, "a chunk's %s data is damaged", array->filters.name);
    Region part = region_overlap(&chunk->region, &fetch->region);
    uint8_t *plain = workspace_reserve(&chunk->plain, fetch->chunk_bytes, error);
    if (!plain || !read_by_library(array, &part, plain, error))
        return false;
    region_copy(&part, plain, &fetch->region, fetch->into, array->item_bytes);
    return true;
}

static bool unpack_chunks(Fetch *fetch, size_t count, LoomError *error)
{
    if (fetch->chunk_bytes >= LEAST_SHARED_BYTES)
        cores_split(count, unpack_chunk, fetch);
    for (size_t i = 0; i < count; i++) {
        Chunk *chunk = &fetch->array->strip->chunks[i];
        if (fetch->chunk_bytes < LEAST_SHARED_BYTES)
            unpack_chunk(fetch, i);
        if (!chunk->unpacked && !leave_to_library(fetch, chunk, error))
            return false;
    }
    return true;
}

/* The region begins where a chunk does. */
static bool read_by_chunks(Fetch *fetch, LoomError *error)
{
    const Hdf5Array *array = fetch->array;
    Region tile = fetch->region;
    for (int axis = 0; axis < array->rank; axis++)
        tile.count[axis] = array->chunk[axis];
    fetch->chunk_bytes = region_items(&tile) * array->item_bytes;
    size_t most = MAX(1, MIN(MOST_CHUNKS, MOST_SHARED_BYTES / fetch->chunk_bytes));
    for (bool more = true; more;) {
        size_t count = 0;
        for (; more && count < most; count++, more = region_next_tile(&tile, &fetch->region)) {
            Chunk *chunk = &array->strip->chunks[count];
            hsize_t offset[HDF5_MAX_RANK];
            to_hdf5(tile.start, offset);
            chunk->region = tile;
            if (!hdf5_read_chunk(array, offset, &chunk->stored, &chunk->packed, &chunk->skipped,
                                 error))
                chunk->packed.at = NULL;
        }
        if (!unpack_chunks(fetch, count, error))
            return false;
    }
    return true;
}

static bool fetch_rows(const Hdf5Array *array, int64_t first, size_t rows, void *into,
                       LoomError *error)
{
    Fetch fetch = {.array = array, .region.rank = array->rank, .into = into};
    for (int axis = 0; axis < array->rank; axis++)
        fetch.region.count[axis] = axis == array->along ? rows : array->shape[axis];
    fetch.region.start[array->along] = (size_t)first;
    return array->filters.built_in ? read_by_chunks(&fetch, error)
                                   : read_by_library(array, &fetch.region, into, error);
}

/* Rows are fetched in multiples of this, so that no chunk is unpacked twice. */
static size_t step_rows(const Hdf5Array *array)
{
    return array->filters.count ? MAX(array->chunk[array->along], 1) : 1;
}

bool hdf5_array_view(const Hdf5Array *array, int64_t row, Hdf5Rows *rows, LoomError *error)
{
    Hdf5Strip *strip = array->strip;
    if (row < strip->held.first || row >= strip->held.end) {
        size_t step = step_rows(array), count = MIN(STRIP_ROWS, STRIP_BYTES / array->row_bytes);
        /* Reading on, rather than seeking, it takes enough chunks for all the cores. */
        if (array->filters.built_in && row && row == strip->held.end && cores_available() > 1)
            count = MAX(count, MIN(MOST_CHUNKS * step, MOST_SHARED_BYTES / array->row_bytes));
        int64_t first = row - row % (int64_t)step;
        count = MIN(MAX(count - count % step, step), array->shape[array->along] - (size_t)first);
        strip->held = (Hdf5Rows){0};
        uint8_t *into = workspace_reserve(&strip->rows, count * array->row_bytes, error);
        if (!into || !fetch_rows(array, first, count, into, error))
            return false;
        strip->held = (Hdf5Rows){first, first + (int64_t)count, into};
    }
    *rows = strip->held;
    return true;
}

bool hdf5_array_read(const Hdf5Array *array, int64_t first, size_t rows, void *into,
                     LoomError *error)
{
    if (rows && step_rows(array) == 1)
        return fetch_rows(array, first, rows, into, error);
    for (size_t done = 0; done < rows;) {
        Hdf5Rows held;
        int64_t row = first + (int64_t)done;
        if (!hdf5_array_view(array, row, &held, error))
            return false;
        size_t count = MIN(rows - done, (size_t)(held.end - row));
        memcpy((uint8_t *)into + done * array->row_bytes,
               held.at + (size_t)(row - held.first) * array->row_bytes, count * array->row_bytes);
        done += count;
    }
    return true;
}
