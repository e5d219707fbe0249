#include "model/pretrained.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/extension.h"
#include "base/numbers.h"
#include "formats/descriptor.h"
#include "formats/safetensors.h"
#include "formats/stored_number.h"
#include "nn/optimiser.h"

struct Pretrained {
    Arena arena;
    const char *path;
    const Model *model;
    bool trained_here;        /* the weights of a graph, whose names begin with a node's */
    Safetensors *safetensors; /* or else the rest, for Darknet and ONNX */
    int descriptor;
    LIST(StoredTensor) tensors;
    size_t bytes;               /* up to the end of the last of them */
    LIST(const float *) values; /* of each, in ONNX */
};

/* In Darknet's order. */
static const char *const norm_vectors[] = {"bias", "weight", "running_mean", "running_var"};

static bool list_tensor(Pretrained *self, const char *prefix, const char *name, LoomShape shape,
                        LoomError *error)
{
    StoredTensor tensor = {arena_printf(&self->arena, error, "%s.%s", prefix, name), .shape = shape,
                           .count = shape_count(&shape), .offset = self->bytes};
    self->bytes += tensor.count * sizeof(float);
    return tensor.name && LIST_ADD(&self->tensors, tensor, error);
}

static bool list_layer(Pretrained *self, const Model *model, const ModelLayer *layer,
                       LoomError *error)
{
    const LoomFilter *filter = &layer->filter;
    for (int i = 0; i < (*layer->norm ? 4 : 1); i++)
        if (!list_tensor(self, *layer->norm ? layer->norm : layer->name, norm_vectors[i],
                         (LoomShape){1, {filter->channels}}, error))
            return false;
    return list_tensor(self, layer->name, "weight", model_weight_shape(model, layer), error);
}

static bool open_onnx(Pretrained *self, const Model *model, LoomError *error)
{
    for (const ModelLayer *layer = model->layers.items;
         layer <= &model->layers.items[model_last(model)]; layer++)
        if (layer->type == MODEL_CONVOLUTION && !(list_layer(self, model, layer, error) &&
                                                  LIST_ADD(&self->values, layer->bias, error) &&
                                                  LIST_ADD(&self->values, layer->weight, error)))
            return false;
    return true;
}

static bool open_darknet(Pretrained *self, const Model *model, LoomError *error)
{
    uint8_t version[8] = {0};
    struct stat facts;
    self->descriptor = open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (self->descriptor < 0 || fstat(self->descriptor, &facts) != 0 ||
        pread(self->descriptor, version, sizeof version, 0) < 0)
        return fail_errno(error, "cannot read %s", self->path);
    /* The count of images seen, which ends the header, grew in version 0.2. */
    self->bytes = (uint64_t)get_u32(version) * 10 + get_u32(version + 4) >= 2 ? 20 : 16;
    for (int index = 0; index <= model_last(model); index++)
        if (model->layers.items[index].type == MODEL_CONVOLUTION &&
            !list_layer(self, model, &model->layers.items[index], error))
            return false;
    return (size_t)facts.st_size == self->bytes ||
           loom_fail(error, "%s does not fit %s: it has %lld bytes, and those layers need %zu",
                     self->path, model->label, (long long)facts.st_size, self->bytes);
}

Pretrained *pretrained_open(const Model *model, const char *path, LoomError *error)
{
    Pretrained *self = memory_new(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (Pretrained){.model = model, .descriptor = -1};
    self->path = arena_printf(&self->arena, error, "%s", path);
    bool darknet = has_extension(path, ".weights");
    bool own = model->onnx && strcmp(path, model->label) == 0;
    if (self->path && (own       ? open_onnx(self, model, error)
                       : darknet ? open_darknet(self, model, error)
                                 : (self->safetensors = safetensors_open(path, error)) != NULL)) {
        self->trained_here =
            self->safetensors && safetensors_metadata(self->safetensors, "evloom.format");
        return self;
    }
    pretrained_close(self);
    return NULL;
}

void pretrained_close(Pretrained *pretrained)
{
    if (!pretrained)
        return;
    safetensors_close(pretrained->safetensors);
    if (pretrained->descriptor >= 0)
        close(pretrained->descriptor);
    free(pretrained->tensors.items);
    free(pretrained->values.items);
    arena_free(&pretrained->arena);
    free(pretrained);
}

/* Without the node's name, if it has one. A checkpoint's KIND/ keeps its tensors apart. */
static const char *layer_name(const Pretrained *self, const StoredTensor *tensor)
{
    const char *end = tensor->name + strcspn(tensor->name, "./");
    return self->trained_here && *end == '.' ? end + 1 : tensor->name;
}

static const StoredTensor *find(const Pretrained *self, const char *name)
{
    for (size_t i = 0; i < self->tensors.count; i++)
        if (strcmp(self->tensors.items[i].name, name) == 0)
            return &self->tensors.items[i];
    if (!self->trained_here)
        return self->safetensors ? safetensors_find(self->safetensors, name) : NULL;
    size_t count;
    const StoredTensor *tensors = safetensors_list(self->safetensors, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(layer_name(self, &tensors[i]), name) == 0)
            return &tensors[i];
    return NULL;
}

const char *pretrained_classes(const Pretrained *pretrained, const char *tensor)
{
    const StoredTensor *stored = pretrained->trained_here ? find(pretrained, tensor) : NULL;
    if (!stored)
        return "";
    char key[MODEL_NAME_BYTES];
    snprintf(key, sizeof key, "%.*s.classes", (int)strcspn(stored->name, "."), stored->name);
    const char *names = safetensors_metadata(pretrained->safetensors, key);
    return names ? names : "";
}

const LoomShape *pretrained_shape(const Pretrained *pretrained, const char *name)
{
    const StoredTensor *tensor = find(pretrained, name);
    return tensor ? &tensor->shape : NULL;
}

static bool read_values(const Pretrained *self, const StoredTensor *tensor, float *values,
                        LoomError *error)
{
    if (self->safetensors)
        return safetensors_read_floats(self->safetensors, tensor, values, error);
    if (self->values.count)
        return memcpy(values, self->values.items[tensor - self->tensors.items],
                      tensor->count * sizeof(float));
    return descriptor_read(self->descriptor, (int64_t)tensor->offset, values,
                           tensor->count * sizeof(float), error) ||
           loom_fail_in(error, "%s: tensor %s", self->path, tensor->name);
}

/* FNV-1a, a value at a time. */
static uint64_t hash_values(const float *values, size_t count)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ get_u32((const uint8_t *)&values[i])) * UINT64_C(0x100000001B3);
    return hash;
}

bool pretrained_fingerprint(const Pretrained *pretrained, uint64_t *fingerprint, LoomError *error)
{
    size_t count = pretrained->tensors.count;
    const StoredTensor *tensors = pretrained->safetensors
                                      ? safetensors_list(pretrained->safetensors, &count)
                                      : pretrained->tensors.items;
    *fingerprint = 0;
    for (size_t i = 0; i < count; i++) {
        const StoredTensor *tensor = &tensors[i];
        if (!tensor->count || (tensor->dtype && !strchr(tensor->dtype, 'F')))
            continue;
        float *values = memory_new(tensor->count * sizeof(float), error);
        bool read = values && read_values(pretrained, tensor, values, error);
        *fingerprint += read ? hash_values(values, tensor->count) : 0;
        free(values);
        if (!read)
            return false;
    }
    return true;
}

static bool is_named(const char *tensor, const char *owner, const char *name)
{
    size_t length = strlen(owner);
    return length && strncmp(tensor, owner, length) == 0 && tensor[length] == '.' &&
           strcmp(tensor + length + 1, name) == 0;
}

static bool takes(const ModelLayer *layer, const char *tensor)
{
    bool taken = is_named(tensor, layer->name, "weight") || is_named(tensor, layer->name, "bias");
    for (size_t i = 0; i < COUNT_OF(norm_vectors); i++)
        taken |= is_named(tensor, layer->norm, norm_vectors[i]);
    return taken && layer->type == MODEL_CONVOLUTION;
}

const char *pretrained_unused(const Pretrained *pretrained, size_t *next)
{
    size_t count = 0;
    const StoredTensor *tensors =
        pretrained->safetensors ? safetensors_list(pretrained->safetensors, &count) : NULL;
    const Model *model = pretrained->model;
    while (*next < count) {
        const StoredTensor *tensor = &tensors[(*next)++];
        bool settled = !strchr(tensor->dtype, 'F');
        for (int index = 0; !settled && index <= model_last(model); index++)
            settled = takes(&model->layers.items[index], layer_name(pretrained, tensor));
        if (!settled)
            return tensor->name;
    }
    return NULL;
}

static float *read_stored(const Pretrained *pretrained, const char *name, const LoomShape *shape,
                          LoomError *error)
{
    const char *path = pretrained->path;
    const StoredTensor *tensor = find(pretrained, name);
    if (!stored_tensor_check(path, name, tensor, shape, error))
        return NULL;
    float *values = memory_new(tensor->count * sizeof(float), error);
    if (values && read_values(pretrained, tensor, values, error) &&
        (isfinite(squared_norm(values, tensor->count)) ||
         loom_fail(error, "%s: tensor %s has a value that is not finite", path, name)))
        return values;
    free(values);
    return NULL;
}

/* The stored bias that lies before this running mean and that its layer lacks, or NULL. */
static const StoredTensor *bias_before(const Pretrained *self, const char *mean)
{
    for (int index = 0; index <= model_last(self->model); index++) {
        const ModelLayer *layer = &self->model->layers.items[index];
        if (!is_named(mean, layer->norm, "running_mean") || layer->filter.bias ||
            strcmp(layer->name, layer->norm) == 0)
            continue;
        char name[MODEL_NAME_BYTES + sizeof ".bias"];
        snprintf(name, sizeof name, "%s.bias", layer->name);
        return find(self, name);
    }
    return NULL;
}

float *pretrained_read(const Pretrained *pretrained, const char *name, const LoomShape *shape,
                       LoomError *error)
{
    float *values = read_stored(pretrained, name, shape, error);
    const StoredTensor *stored = values ? bias_before(pretrained, name) : NULL;
    if (!stored)
        return values;
    float *bias = read_stored(pretrained, stored->name, shape, error);
    if (!bias) {
        free(values);
        return NULL;
    }
    for (size_t i = 0; i < stored->count; i++)
        values[i] -= bias[i];
    free(bias);
    return values;
}
