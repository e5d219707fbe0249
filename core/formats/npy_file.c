#include "formats/npy_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unzip.h>

#include "base/extension.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/npy.h"
#include "formats/source.h"

static bool unpack_current(unzFile archive, const char *member, void *data, size_t bytes,
                           LoomError *error)
{
    return (unzOpenCurrentFile(archive) == UNZ_OK &&
            unzReadCurrentFile(archive, data, (unsigned)bytes) == (int)bytes &&
            unzCloseCurrentFile(archive) == UNZ_OK) ||
           loom_fail(error, "%s is damaged", member);
}

static void *read_member(unzFile archive, const char *member, size_t *bytes, LoomError *error)
{
    unz_file_info64 about;
    if (!archive || unzLocateFile(archive, member, true) != UNZ_OK ||
        unzGetCurrentFileInfo64(archive, &about, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK) {
        loom_fail(error, "it is missing, or is not a .npz that holds %s", member);
        return NULL;
    }
    if (about.uncompressed_size > NPY_FILE_MAX_BYTES) {
        loom_fail(error, "%s is past the limit of %d MiB", member, NPY_FILE_MAX_BYTES >> 20);
        return NULL;
    }
    *bytes = about.uncompressed_size;
    void *data = memory_new(*bytes, error);
    if (!data || unpack_current(archive, member, data, *bytes, error))
        return data;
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

static bool visit_current(unzFile archive, NpzVisitor *visit, void *context, LoomError *error)
{
    unz_file_info64 about;
    char name[256] = "";
    uint8_t npy[NPZ_SMALL_BYTES];
    if (unzGetCurrentFileInfo64(archive, &about, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK)
        return loom_fail(error, "its list of arrays is damaged");
    if (about.uncompressed_size > sizeof npy || !has_extension(name, ".npy"))
        return true;
    if (!unpack_current(archive, name, npy, about.uncompressed_size, error))
        return false;
    *strrchr(name, '.') = '\0';
    visit(context, name, (Bytes){npy, about.uncompressed_size});
    return true;
}

bool npz_visit_small(const char *path, NpzVisitor *visit, void *context, LoomError *error)
{
    unzFile archive = unzOpen64(path);
    bool good = archive || loom_fail(error, "it is missing, or is not a .npz");
    for (int count = 0; good && (count ? unzGoToNextFile : unzGoToFirstFile)(archive) == UNZ_OK;
         count++)
        good = count < NPZ_MOST_VISITED
                   ? visit_current(archive, visit, context, error)
                   : loom_fail(error, "it has more arrays than the limit of %d", NPZ_MOST_VISITED);
    unzClose(archive);
    return good || loom_fail_in(error, "%.600s", path);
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
