/* The safetensors format: a JSON header that names tensors, then their bytes. */
#ifndef FORMATS_SAFETENSORS_H
#define FORMATS_SAFETENSORS_H

#include <evloom/node.h>

typedef struct {
    const char *name;
    const char *dtype; /* as the file has it: "F32", "U8" and so on */
    LoomShape shape;
    size_t count, bytes;
    size_t offset; /* in the file */
} StoredTensor;

/* An open file. Only its header is in memory, and any thread may read from it. */
typedef struct Safetensors Safetensors;

/* Checks that every tensor fits its shape and lies within the file. */
Safetensors *safetensors_open(const char *path, LoomError *error);

/* Likewise, from a copy of the descriptor. The path is only for messages. */
Safetensors *safetensors_adopt(int descriptor, const char *path, LoomError *error);

int safetensors_descriptor(const Safetensors *file);

/* NULL is harmless. */
void safetensors_close(Safetensors *file);

const char *safetensors_path(const Safetensors *file);

/* All the tensors, in order of name. */
const StoredTensor *safetensors_list(const Safetensors *file, size_t *count);

/* These two give NULL if there is none. */
const StoredTensor *safetensors_find(const Safetensors *file, const char *name);
const char *safetensors_metadata(const Safetensors *file, const char *key);

/* Reads tensor->bytes as they are stored. */
bool safetensors_read(const Safetensors *file, const StoredTensor *tensor, void *bytes,
                      LoomError *error);

/* Reads tensor->count numbers of any floating type as floats. */
bool safetensors_read_floats(const Safetensors *file, const StoredTensor *tensor, float *values,
                             LoomError *error);

typedef struct {
    const char *name;
    const char *dtype;
    LoomShape shape;
    const void *data;
} NamedTensor;

typedef struct {
    const char *key, *value;
} Metadata;

/* The file is whole and on the disk when this returns, or else the path is as it was. */
bool safetensors_write(const char *path, const NamedTensor *tensors, size_t tensor_count,
                       const Metadata *metadata, size_t metadata_count, LoomError *error);

size_t shape_count(const LoomShape *shape);

bool shapes_equal(const LoomShape *a, const LoomShape *b);

/* Fails if the file's tensor of this name is NULL, or has another shape. */
bool stored_tensor_check(const char *path, const char *name, const StoredTensor *tensor,
                         const LoomShape *shape, LoomError *error);

#endif
