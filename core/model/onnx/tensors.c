/* A tensor that the file stores, or that lies in a file beside it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/descriptor.h"
#include "formats/stored_number.h"
#include "model/onnx/import.h"

enum {
    FLOAT32 = 1,
    FLOAT16 = 10,
    BFLOAT16 = 16,
};

static NumberType number_type(Import *import, int type)
{
    static const NumberType types[] = {
        [FLOAT32] = {'f', 4, false}, [2] = {'u', 1, false},        [3] = {'i', 1, false},
        [4] = {'u', 2, false},       [5] = {'i', 2, false},        [6] = {'i', 4, false},
        [7] = {'i', 8, false},       [9] = {'u', 1, false},        [FLOAT16] = {'f', 2, false},
        [11] = {'f', 8, false},      [BFLOAT16] = {'f', 2, false},
    };
    if (type < 0 || type >= (int)COUNT_OF(types) || !types[type].bytes)
        refuse(import, "evloom does not read ONNX's element type %d", type);
    return types[type];
}

bool is_whole_type(Import *import, int type)
{
    return number_type(import, type).kind != 'f';
}

static const char *entry_of(const Onnx__Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external; i++)
        if (strcmp(tensor->external[i]->key, key) == 0)
            return tensor->external[i]->value;
    return "";
}

/* A model may read only from its own folder. */
static const uint8_t *read_external(Import *import, const Onnx__Tensor *tensor, size_t bytes)
{
    const char *name = entry_of(tensor, "location"), *label = import->model->label;
    if (*name == '/' || strstr(name, "../"))
        refuse(import, "tensor \"%.100s\" lies outside the model's folder", tensor->name);
    size_t folder = strrchr(label, '/') ? (size_t)(strrchr(label, '/') + 1 - label) : 0;
    char *path = allocate(import, folder + strlen(name) + 1, 1);
    memcpy(mempcpy(path, label, folder), name, strlen(name));
    struct stat facts;
    int64_t offset = strtoll(entry_of(tensor, "offset"), NULL, 10);
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        refuse(import, "its weights are in %.300s, which is missing", path);
    if (offset < 0 || offset > facts.st_size - (int64_t)bytes)
        refuse(import, "%.300s ends before tensor \"%.100s\" does", path, tensor->name);
    if (!named(import, path)->needed)
        import->bytes_left += BYTES_PER_STORED_BYTE * (size_t)facts.st_size;
    named(import, path)->needed = true;
    uint8_t *data = allocate(import, bytes, 1);
    LoomError error = {"it cannot be opened"};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool read = descriptor >= 0 && descriptor_read(descriptor, offset, data, bytes, &error);
    if (descriptor >= 0)
        close(descriptor);
    if (!read)
        refuse(import, "%.300s: %.300s", path, error.text);
    return data;
}

Value read_tensor(Import *import, const Onnx__Tensor *tensor)
{
    if (tensor->n_sizes > ONNX_RANK)
        refuse(import, "a tensor may have at most %d axes", ONNX_RANK);
    Shape shape = {.rank = (int)tensor->n_sizes};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = (int)MIN(MAX(tensor->sizes[axis], -1), INT32_MAX);
    size_t count = count_of(import, shape);
    NumberType type = number_type(import, tensor->type);

    /* Without raw data, the elements are in the list of their own width, or else in int32s. */
    size_t pitch = type.bytes, bytes = tensor->raw.len;
    const uint8_t *data = tensor->raw.data;
    if (tensor->n_external) {
        data = read_external(import, tensor, bytes = count * pitch);
    } else if (!tensor->has_raw && type.bytes == sizeof(double)) {
        data = type.kind == 'f' ? (void *)tensor->doubles : (void *)tensor->int64s;
        bytes = (type.kind == 'f' ? tensor->n_doubles : tensor->n_int64s) * pitch;
    } else if (!tensor->has_raw) {
        pitch = sizeof(float);
        data = tensor->type == FLOAT32 ? (void *)tensor->floats : (void *)tensor->int32s;
        bytes = (tensor->type == FLOAT32 ? tensor->n_floats : tensor->n_int32s) * pitch;
    }
    if (bytes != count * pitch)
        refuse(import, "the data of tensor \"%.100s\" does not fit its shape", tensor->name);

    Value value = dense_value(import, shape);
    value.whole = type.kind != 'f';
    if (tensor->type == FLOAT32 && count) {
        value.floats = (const float *)data;
        return value;
    }
    double *doubles = allocate(import, count, sizeof *doubles);
    for (size_t i = 0; i < count; i++, data += pitch)
        doubles[i] = tensor->type == FLOAT16    ? get_float16(data)
                     : tensor->type == BFLOAT16 ? get_bfloat16(data)
                                                : stored_number(data, type);
    value.doubles = doubles;
    return value;
}
