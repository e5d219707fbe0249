#include "formats/npy_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unzip.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "formats/npy.h"
#include "formats/source.h"

static void *read_member(unzFile archive, const char *member, size_t *bytes, LoomError *error)
{
    unz_file_info64 about;
    if (!archive || unzLocateFile(archive, member, true) != UNZ_OK ||
        unzGetCurrentFileInfo64(archive, &about, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK ||
        unzOpenCurrentFile(archive) != UNZ_OK) {
        loom_fail(error, "it is missing, or is not a .npz that holds %s", member);
        return NULL;
    }
    if (about.uncompressed_size > NPY_FILE_MAX_BYTES) {
        loom_fail(error, "%s is past the limit of %d MiB", member, NPY_FILE_MAX_BYTES >> 20);
        return NULL;
    }
    *bytes = about.uncompressed_size;
    void *data = memory_new(*bytes, error);
    if (!data || (unzReadCurrentFile(archive, data, (unsigned)*bytes) == (int)*bytes &&
                  unzCloseCurrentFile(archive) == UNZ_OK))
        return data;
    loom_fail(error, "%s is damaged", member);
    free(data);
    return NULL;
}

void *npz_read(const char *path, const char *name, size_t *bytes, LoomError *error)
{
    char member[256];
    snprintf(member, sizeof member, "%s.npy", name);
    unzFile archive = unzOpen64(path);
    void *data = read_member(archive, member, bytes, error);
    unzClose(archive);
    if (!data)
        loom_fail_in(error, "%.600s", path);
    return data;
}

static int64_t *read_integers(Source *source, size_t *count, LoomError *error)
{
    NpyHeader header;
    if (!source_fill(source, (size_t)MIN(source->size, NPY_FILE_MAX_BYTES), error) ||
        !npy_parse_header(source->next, source_left(source), &header, error))
        return NULL;
    *count = (size_t)header.items;
    NumberType type = header.fields[0].type;
    if (header.structured || type.kind == 'f' ||
        header.header_bytes + *count * type.bytes > source_left(source)) {
        loom_fail(error, "it is not a whole array of integers within %d MiB",
                  NPY_FILE_MAX_BYTES >> 20);
        return NULL;
    }
    int64_t *values = memory_new(*count * sizeof *values, error);
    for (size_t i = 0; values && i < *count; i++)
        values[i] = stored_integer(source->next + header.header_bytes + i * type.bytes, type);
    return values;
}

int64_t *npy_read_integers(const char *path, size_t *count, LoomError *error)
{
    Source source;
    int64_t *values =
        source_open(&source, path, error) ? read_integers(&source, count, error) : NULL;
    source_close(&source);
    if (!values)
        loom_fail_in(error, "%.600s", path);
    return values;
}
