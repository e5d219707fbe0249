#include "formats/safetensors.h"

#include <cjson/cJSON.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/output_file.h"
#include "formats/descriptor.h"
#include "formats/stored_number.h"

enum {
    MAX_HEADER_BYTES = 16 << 20,
    LENGTH_BYTES = sizeof(uint64_t),
};

static const char metadata_key[] = "__metadata__";

struct Safetensors {
    int descriptor;
    const char *path;
    size_t data_start, size;
    cJSON *header;
    const cJSON *metadata;
    StoredTensor *tensors;
    size_t count;
    Arena arena;
};

/* 0 for a type that the format does not have. */
static size_t dtype_bytes(const char *dtype)
{
    static const struct {
        const char *name;
        size_t bytes;
    } types[] = {{"F32", 4}, {"F16", 2}, {"BF16", 2},    {"F64", 8},     {"U8", 1},
                 {"I8", 1},  {"U16", 2}, {"I16", 2},     {"U32", 4},     {"I32", 4},
                 {"U64", 8}, {"I64", 8}, {"F8_E4M3", 1}, {"F8_E5M2", 1}, {"BOOL", 1}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, dtype) == 0)
            return types[i].bytes;
    return 0;
}

size_t shape_count(const LoomShape *shape)
{
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= (size_t)shape->sizes[axis];
    return count;
}

/* ---- Reading ---- */

/* An array of at most `room` whole numbers. Returns its length, or -1. */
static int parse_sizes(const cJSON *array, int64_t *sizes, int room)
{
    if (!cJSON_IsArray(array))
        return -1;
    int count = 0;
    for (const cJSON *item = array->child; item; item = item->next) {
        double value = cJSON_GetNumberValue(item);
        if (count == room || !(value >= 0 && value <= 0x1p53) || value != floor(value))
            return -1;
        sizes[count++] = (int64_t)value;
    }
    return count;
}

static bool parse_tensor(const Safetensors *file, const cJSON *entry, StoredTensor *tensor,
                         LoomError *error)
{
    tensor->name = entry->string;
    tensor->dtype = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    size_t item_bytes = tensor->dtype ? dtype_bytes(tensor->dtype) : 0;
    if (!item_bytes)
        return loom_fail(error, "its dtype is unknown");
    LoomShape *shape = &tensor->shape;
    shape->rank =
        parse_sizes(cJSON_GetObjectItemCaseSensitive(entry, "shape"), shape->sizes, LOOM_MAX_RANK);
    if (shape->rank < 0)
        return loom_fail(error, "its shape must be at most %d whole numbers", LOOM_MAX_RANK);
    int64_t span[2];
    if (parse_sizes(cJSON_GetObjectItemCaseSensitive(entry, "data_offsets"), span, 2) != 2 ||
        span[1] < span[0])
        return loom_fail(error, "its data_offsets must be a start and an end");

    double bytes = (double)item_bytes;
    for (int axis = 0; axis < shape->rank; axis++)
        bytes *= (double)shape->sizes[axis];
    if (bytes != (double)(span[1] - span[0]))
        return loom_fail(error, "its shape does not fit its data_offsets");
    if ((size_t)span[1] > file->size - file->data_start)
        return loom_fail(error, "the file is cut short");
    tensor->count = shape_count(shape);
    tensor->bytes = tensor->count * item_bytes;
    tensor->offset = file->data_start + (size_t)span[0];
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const StoredTensor *)a)->name, ((const StoredTensor *)b)->name);
}

static bool list_tensors(Safetensors *file, LoomError *error)
{
    size_t entries = (size_t)cJSON_GetArraySize(file->header);
    file->tensors = arena_alloc(&file->arena, entries * sizeof *file->tensors, error);
    if (!file->tensors)
        return false;
    for (const cJSON *entry = file->header->child; entry; entry = entry->next) {
        if (strcmp(entry->string, metadata_key) == 0)
            file->metadata = entry;
        else if (!parse_tensor(file, entry, &file->tensors[file->count++], error))
            return loom_fail_in(error, "tensor %.200s", entry->string);
    }
    qsort(file->tensors, file->count, sizeof *file->tensors, compare_names);
    for (size_t i = 1; i < file->count; i++)
        if (compare_names(&file->tensors[i - 1], &file->tensors[i]) == 0)
            return loom_fail(error, "tensor %.200s is there twice", file->tensors[i].name);
    return true;
}

static bool read_header(Safetensors *file, LoomError *error)
{
    struct {
        uint64_t length;
        char brace;
    } start = {0};
    if (file->size <= LENGTH_BYTES)
        return loom_fail(error, "not a safetensors file: it has %zu bytes", file->size);
    if (!descriptor_read(file->descriptor, 0, &start, LENGTH_BYTES + 1, error))
        return false;
    if (start.brace != '{' || start.length >> 32)
        return loom_fail(error, "not a safetensors file");
    if (start.length > MAX_HEADER_BYTES)
        return loom_fail(error, "its header is over the limit of %d bytes", MAX_HEADER_BYTES);
    if (start.length > file->size - LENGTH_BYTES)
        return loom_fail(error, "the file is cut short within its header");
    char *text = calloc(1, start.length + 1);
    if (!text)
        return fail_errno(error, "cannot read");
    bool read = descriptor_read(file->descriptor, LENGTH_BYTES, text, start.length, error);
    file->header = read ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
    file->data_start = LENGTH_BYTES + start.length;
    free(text);
    return read && (cJSON_IsObject(file->header) || loom_fail(error, "its header is not JSON"));
}

static bool open_file(Safetensors *file, int given, const char *path, LoomError *error)
{
    struct stat status;
    file->descriptor = given >= 0 ? fcntl(given, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return fail_errno(error, "cannot read");
    if (!S_ISREG(status.st_mode))
        return loom_fail(error, "not a regular file");
    file->size = (size_t)status.st_size;
    file->path = arena_printf(&file->arena, error, "%s", path);
    return file->path;
}

Safetensors *safetensors_adopt(int descriptor, const char *path, LoomError *error)
{
    Safetensors *file = calloc(1, sizeof *file);
    if (!file)
        fail_errno(error, "cannot read");
    else if (open_file(file, descriptor, path, error) && read_header(file, error) &&
             list_tensors(file, error))
        return file;
    loom_fail_in(error, "%s", path);
    safetensors_close(file);
    return NULL;
}

Safetensors *safetensors_open(const char *path, LoomError *error)
{
    return safetensors_adopt(-1, path, error);
}

int safetensors_descriptor(const Safetensors *file)
{
    return file->descriptor;
}

void safetensors_close(Safetensors *file)
{
    if (!file)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    cJSON_Delete(file->header);
    arena_free(&file->arena);
    free(file);
}

const char *safetensors_path(const Safetensors *file)
{
    return file->path;
}

const StoredTensor *safetensors_list(const Safetensors *file, size_t *count)
{
    *count = file->count;
    return file->tensors;
}

const StoredTensor *safetensors_find(const Safetensors *file, const char *name)
{
    StoredTensor wanted = {.name = name};
    return bsearch(&wanted, file->tensors, file->count, sizeof wanted, compare_names);
}

const char *safetensors_metadata(const Safetensors *file, const char *key)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(file->metadata, key));
}

bool safetensors_read(const Safetensors *file, const StoredTensor *tensor, void *bytes,
                      LoomError *error)
{
    return descriptor_read(file->descriptor, (int64_t)tensor->offset, bytes, tensor->bytes,
                           error) ||
           loom_fail_in(error, "%s: tensor %s", file->path, tensor->name);
}

static float from_half(const void *stored, size_t index)
{
    return get_float16((const uint16_t *)stored + index);
}

static float from_bfloat(const void *stored, size_t index)
{
    return get_bfloat16((const uint16_t *)stored + index);
}

static float from_double(const void *stored, size_t index)
{
    return (float)((const double *)stored)[index];
}

bool safetensors_read_floats(const Safetensors *file, const StoredTensor *tensor, float *values,
                             LoomError *error)
{
    if (strcmp(tensor->dtype, "F32") == 0)
        return safetensors_read(file, tensor, values, error);
    float (*convert)(const void *, size_t) = strcmp(tensor->dtype, "F16") == 0    ? from_half
                                             : strcmp(tensor->dtype, "BF16") == 0 ? from_bfloat
                                             : strcmp(tensor->dtype, "F64") == 0  ? from_double
                                                                                  : NULL;
    if (!convert)
        return loom_fail(error, "%s: tensor %s is %s, and must be F32, F16, BF16 or F64",
                         file->path, tensor->name, tensor->dtype);
    void *stored = memory_new(tensor->bytes, error);
    bool read = stored && safetensors_read(file, tensor, stored, error);
    for (size_t i = 0; read && i < tensor->count; i++)
        values[i] = convert(stored, i);
    free(stored);
    return read;
}

/* ---- Writing ---- */

static size_t tensor_bytes(const NamedTensor *tensor)
{
    return shape_count(&tensor->shape) * dtype_bytes(tensor->dtype);
}

static bool add_sizes(cJSON *entry, const char *key, const int64_t *sizes, int count)
{
    cJSON *array = cJSON_AddArrayToObject(entry, key);
    for (int i = 0; i < count; i++)
        if (!cJSON_AddItemToArray(array, cJSON_CreateNumber((double)sizes[i])))
            return false;
    return array;
}

/* To be given to free(); NULL without memory. */
static char *print_header(const NamedTensor *tensors, size_t tensor_count, const Metadata *metadata,
                          size_t metadata_count)
{
    cJSON *header = cJSON_CreateObject();
    cJSON *texts = cJSON_AddObjectToObject(header, metadata_key);
    bool whole = texts;
    for (size_t i = 0; whole && i < metadata_count; i++)
        whole = cJSON_AddStringToObject(texts, metadata[i].key, metadata[i].value);
    int64_t end = 0;
    for (const NamedTensor *tensor = tensors; whole && tensor < tensors + tensor_count; tensor++) {
        int64_t span[2] = {end, end + (int64_t)tensor_bytes(tensor)};
        end = span[1];
        cJSON *entry = cJSON_AddObjectToObject(header, tensor->name);
        whole = cJSON_AddStringToObject(entry, "dtype", tensor->dtype) &&
                add_sizes(entry, "shape", tensor->shape.sizes, tensor->shape.rank) &&
                add_sizes(entry, "data_offsets", span, 2);
    }
    char *text = whole ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    return text;
}

bool safetensors_write(const char *path, const NamedTensor *tensors, size_t tensor_count,
                       const Metadata *metadata, size_t metadata_count, LoomError *error)
{
    char *header = print_header(tensors, tensor_count, metadata, metadata_count);
    if (!header)
        return loom_fail(error, "cannot write %s: out of memory", path);
    uint64_t length = ROUND_UP(strlen(header), LENGTH_BYTES);
    OutputFile *file = output_file_open(path, error);
    bool written = file && output_file_write(file, &length, sizeof length, error) &&
                   output_file_printf(file, error, "%-*s", (int)length, header);
    for (size_t i = 0; written && i < tensor_count; i++)
        written = output_file_write(file, tensors[i].data, tensor_bytes(&tensors[i]), error);
    written = written && output_file_sync(file, error) && output_file_commit(file, error);
    output_file_close(file);
    free(header);
    return written;
}

typedef struct {
    char text[160];
} ShapeText;

bool shapes_equal(const LoomShape *a, const LoomShape *b)
{
    return a->rank == b->rank && !memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes);
}

static ShapeText shape_text(const LoomShape *shape)
{
    ShapeText shown = {""};
    for (int axis = 0; axis < shape->rank; axis++) {
        size_t used = strlen(shown.text);
        snprintf(shown.text + used, sizeof shown.text - used, "%s%" PRId64, axis ? ", " : "",
                 shape->sizes[axis]);
    }
    return shown;
}

bool stored_tensor_check(const char *path, const char *name, const StoredTensor *tensor,
                         const LoomShape *shape, LoomError *error)
{
    if (!tensor)
        return loom_fail(error, "%s has no tensor %s", path, name);
    return shapes_equal(&tensor->shape, shape) ||
           loom_fail(error, "%s: tensor %s has shape [%s], and [%s] is needed", path, name,
                     shape_text(&tensor->shape).text, shape_text(shape).text);
}
