#include "formats/hdf5_strip.h"

#include <stdlib.h>

#include "base/cores.h"
#include "base/numbers.h"

enum {
    STRIP_ROWS = 32768,
    STRIP_BYTES = 2 << 20,
    MOST_CHUNKS = 8,
    /* Smaller chunks cost more in calls than the library's own reading does. */
    LEAST_CHUNK_BYTES = 4096,
    MOST_SHARED_BYTES = 4 << 20,
    LEAST_MAPPED_BYTES = 256 << 10,
    MOST_MAPPED_BYTES = 4 << 20,
    /* The library finds a chunk's address by passing all before it, each as dear as copying this.
     */
    PASSING_BYTES = 512,
};

/* Chunks of Blosc on their way into a strip. */
typedef struct {
    size_t count, bytes; /* of each when unpacked */
    size_t room;         /* for each when packed */
    uint8_t *packed, *rows;
    hsize_t packed_bytes[MOST_CHUNKS];
    bool unpacked[MOST_CHUNKS];
} Chunks;

static void unpack_chunk(void *context, size_t i)
{
    Chunks *chunks = context;
    chunks->unpacked[i] =
        hdf5_unpack_blosc(chunks->packed + i * chunks->room, chunks->packed_bytes[i],
                          chunks->rows + i * chunks->bytes, chunks->bytes);
}

/* Fails for a chunk that is absent, unfiltered or damaged, which is left to the library. */
static bool take_chunks(const Hdf5Array *array, int64_t first, Chunks *chunks)
{
    hdf5_quieten();
    for (size_t i = 0; i < chunks->count; i++) {
        hsize_t offset[HDF5_MAX_RANK] = {(hsize_t)first + i * array->chunk_rows};
        uint32_t skipped = 0;
        if (H5Dget_chunk_storage_size(array->dataset, offset, &chunks->packed_bytes[i]) < 0 ||
            !chunks->packed_bytes[i] || chunks->packed_bytes[i] > chunks->room ||
            H5Dread_chunk(array->dataset, H5P_DEFAULT, offset, &skipped,
                          chunks->packed + i * chunks->room) < 0 ||
            skipped)
            return false;
    }
    cores_split(chunks->count, unpack_chunk, chunks);
    return !memchr(chunks->unpacked, false, chunks->count);
}

/* Reading on, rather than seeking, it takes enough chunks for all the cores. */
static Chunks plan_chunks(const Hdf5Array *array, int64_t row, bool reading_on)
{
    Chunks chunks = {.bytes = array->chunk_rows * array->row_bytes};
    if (!array->only_blosc || chunks.bytes < LEAST_CHUNK_BYTES || chunks.bytes > MOST_SHARED_BYTES)
        return chunks;
    size_t left = DIVIDE_UP(array->shape[0], array->chunk_rows) - (size_t)row / array->chunk_rows;
    size_t most = reading_on && cores_available() > 1 ? MOST_CHUNKS : 1;
    chunks.count = MIN(MIN(most, left), MOST_SHARED_BYTES / chunks.bytes);
    chunks.room = chunks.bytes + LEAST_CHUNK_BYTES;
    return chunks;
}

/* Whole chunks, where they are small, so that the library unpacks them straight into place. */
static size_t usual_rows(const Hdf5Array *array)
{
    size_t chunk_rows = MAX(array->chunk_rows, 1);
    size_t rows = MAX(1, MIN(STRIP_ROWS, STRIP_BYTES / array->row_bytes));
    return chunk_rows < rows ? rows - rows % chunk_rows : rows;
}

/* Where a row is in the file, or HADDR_UNDEF if that is unknown or slow to find out. */
static haddr_t locate(const Hdf5Array *array, size_t row)
{
    hdf5_quieten();
    haddr_t start = HADDR_UNDEF;
    size_t within = array->chunk_rows ? row % array->chunk_rows : row;
    hsize_t offset[HDF5_MAX_RANK] = {row - within}, bytes = 0;
    if (!array->chunk_rows)
        start = H5Dget_offset(array->dataset);
    else if (row / array->chunk_rows * PASSING_BYTES < array->chunk_rows * array->row_bytes)
        H5Dget_chunk_info_by_coord(array->dataset, offset, &(unsigned){0}, &start, &bytes);
    return start == HADDR_UNDEF ? start : start + within * array->row_bytes;
}

static bool map_rows(Hdf5Strip *strip, const Hdf5Array *array, const Source *file, size_t row)
{
    size_t rows = MIN(array->shape[0] - row, MOST_MAPPED_BYTES / array->row_bytes);
    if (array->chunk_rows)
        rows = MIN(rows, array->chunk_rows - row % array->chunk_rows);
    size_t bytes = rows * array->row_bytes, size = (size_t)file->size;
    haddr_t address = bytes < LEAST_MAPPED_BYTES ? HADDR_UNDEF : locate(array, row);
    if (address > size || bytes > size - address)
        return false;
    strip->mapping = mapping_new(file->descriptor, (int64_t)address, bytes, &strip->at);
    strip->first = (int64_t)row;
    strip->end = (int64_t)(row + rows);
    return strip->mapping;
}

static void unmap(Hdf5Strip *strip)
{
    if (strip->mapping)
        mapping_free(strip->mapping);
    strip->mapping = NULL;
}

static bool read_rows(Hdf5Strip *strip, const Hdf5Array *array, int64_t row, bool reading_on,
                      LoomError *error)
{
    Chunks chunks = plan_chunks(array, row, reading_on);
    size_t step = chunks.count ? array->chunk_rows : usual_rows(array);
    size_t rows = step * MAX(chunks.count, 1);
    strip->first = strip->end = row - row % (int64_t)step;
    strip->at = chunks.rows = workspace_reserve(&strip->rows, rows * array->row_bytes, error);
    if (!chunks.rows || (chunks.count && !(chunks.packed = workspace_reserve(
                                               &strip->packed, chunks.count * chunks.room, error))))
        return false;
    rows = MIN(rows, array->shape[0] - (size_t)strip->first);
    if (!(chunks.count && take_chunks(array, strip->first, &chunks)) &&
        !hdf5_array_read(array, strip->first, rows, chunks.rows, error))
        return false;
    strip->end += (int64_t)rows;
    return true;
}

bool hdf5_strip_move(Hdf5Strip *strip, const Hdf5Array *array, const Source *file, int64_t row,
                     LoomError *error)
{
    if (strip->mapping && mapping_is_spoilt(strip->mapping))
        return loom_fail(error, "a part of it can no longer be read");
    if (row >= strip->first && row < strip->end)
        return true;
    unmap(strip);
    bool reading_on = row && row == strip->end;
    return (reading_on && file && array->plain && map_rows(strip, array, file, (size_t)row)) ||
           read_rows(strip, array, row, reading_on, error);
}

void hdf5_strip_free(Hdf5Strip *strip)
{
    unmap(strip);
    free(strip->rows.data);
    free(strip->packed.data);
}
