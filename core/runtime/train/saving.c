#include "runtime/train/saving.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What one call of loom_save() left in the checkpoint. */
typedef struct SavedState {
    const StoredTensor *tensor;
    struct SavedState *next;
    _Alignas(MEMORY_ALIGNMENT) char data[];
} SavedState;

static bool send_tensor(const Parameters *parameters, const TensorLabel *label, const void *data,
                        size_t bytes, LoomError *error)
{
    char *packed = memory_new(sizeof *label + bytes, error);
    if (!packed)
        return false;
    memcpy(packed, label, sizeof *label);
    if (bytes)
        memcpy(packed + sizeof *label, data, bytes);
    bool sent = reporter_send(parameters->reporter, (Envelope){.type = WIRE_TENSOR}, packed,
                              sizeof *label + bytes, error);
    free(packed);
    return sent;
}

/* `values` may be NULL. Those that are not finite must never replace a good checkpoint. */
static bool send_floats(const Parameters *parameters, const char *prefix,
                        const Parameter *parameter, const float *values, LoomError *error)
{
    if (!values)
        return true;
    TensorLabel label = {.rank = parameter->shape.rank, .is_float = true, .is_weight = !*prefix};
    snprintf(label.name, sizeof label.name, "%s%s", prefix, parameter->name);
    memcpy(label.sizes, parameter->shape.sizes, sizeof label.sizes);
    if (!isfinite(squared_norm(values, parameter->shown.count)))
        return loom_fail(error, "tensor %s is no longer finite", label.name);
    return send_tensor(parameters, &label, values, parameter->shown.count * sizeof(float), error);
}

static void name_state(const Parameters *parameters, const char *name, char text[WIRE_NAME_BYTES])
{
    snprintf(text, WIRE_NAME_BYTES, STORED_STATE "%s.%s", parameters->owner->name, name);
}

bool saved_state_send(const Parameters *parameters, const char *name, const void *data,
                      size_t bytes, LoomError *error)
{
    TensorLabel label = {.rank = 1, .sizes = {(int64_t)bytes}};
    name_state(parameters, name, label.name);
    return send_tensor(parameters, &label, data, bytes, error);
}

const void *saved_state_find(const Parameters *parameters, const char *name, size_t *bytes)
{
    char full[WIRE_NAME_BYTES];
    name_state(parameters, name, full);
    for (const SavedState *saved = parameters->saved; saved; saved = saved->next) {
        if (strcmp(saved->tensor->name, full) == 0) {
            *bytes = saved->tensor->bytes;
            return saved->data;
        }
    }
    return NULL;
}

bool saved_state_read(Parameters *parameters, LoomError *error)
{
    const Safetensors *checkpoint = parameters->training->stored.checkpoint;
    size_t count = 0;
    const StoredTensor *tensors = checkpoint ? safetensors_list(checkpoint, &count) : NULL;
    char prefix[WIRE_NAME_BYTES];
    name_state(parameters, "", prefix);
    for (size_t i = 0; i < count; i++) {
        if (strncmp(tensors[i].name, prefix, strlen(prefix)) != 0)
            continue;
        SavedState *saved = arena_alloc(parameters->arena, sizeof *saved + tensors[i].bytes, error);
        if (!saved || !safetensors_read(checkpoint, &tensors[i], saved->data, error))
            return false;
        saved->tensor = &tensors[i];
        saved->next = parameters->saved;
        parameters->saved = saved;
    }
    return true;
}

bool parameters_send(const Parameters *parameters, LoomError *error)
{
    bool sent = true;
    for (const Parameter *each = parameters->first; sent && each; each = each->next)
        sent = send_floats(parameters, "", each, each->shown.values, error) &&
               send_floats(parameters, STORED_MEAN, each, each->mean, error) &&
               send_floats(parameters, STORED_SQUARE, each, each->square, error);
    return sent;
}
