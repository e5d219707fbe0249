#include "runtime/saving.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/actor.h"

static bool send_tensor(LoomNode *node, const TensorLabel *label, const void *data, size_t bytes,
                        LoomError *error)
{
    char *packed = memory_new(sizeof *label + bytes, error);
    if (!packed)
        return false;
    memcpy(packed, label, sizeof *label);
    if (bytes)
        memcpy(packed + sizeof *label, data, bytes);
    bool sent = wire_send(&node->reporter.wire, (Envelope){.type = WIRE_TENSOR}, packed,
                          sizeof *label + bytes, error);
    free(packed);
    return sent;
}

/* `values` may be NULL. Those that are not finite must never replace a good checkpoint. */
static bool send_floats(LoomNode *node, const char *prefix, const Parameter *parameter,
                        const float *values, LoomError *error)
{
    if (!values)
        return true;
    TensorLabel label = {.rank = parameter->shape.rank, .is_float = true, .is_weight = !*prefix};
    snprintf(label.name, sizeof label.name, "%s%s", prefix, parameter->name);
    memcpy(label.sizes, parameter->shape.sizes, sizeof label.sizes);
    if (!isfinite(squared_norm(values, parameter->shown.count)))
        return loom_fail(error, "tensor %s is no longer finite", label.name);
    return send_tensor(node, &label, values, parameter->shown.count * sizeof(float), error);
}

static void name_state(const LoomNode *node, const char *name, char text[WIRE_NAME_BYTES])
{
    snprintf(text, WIRE_NAME_BYTES, STORED_STATE "%s.%s", node->plan->name, name);
}

bool loom_save(LoomNode *node, const char *name, const void *data, size_t bytes, LoomError *error)
{
    TensorLabel label = {.rank = 1, .sizes = {(int64_t)bytes}};
    name_state(node, name, label.name);
    return send_tensor(node, &label, data, bytes, error);
}

const void *loom_saved(const LoomNode *node, const char *name, size_t *bytes)
{
    char full[WIRE_NAME_BYTES];
    name_state(node, name, full);
    for (const Restored *restored = node->restored; restored; restored = restored->next) {
        if (strcmp(restored->tensor->name, full) == 0) {
            *bytes = restored->tensor->bytes;
            return restored->data;
        }
    }
    return NULL;
}

bool actor_restore(LoomNode *node, LoomError *error)
{
    const Safetensors *checkpoint = node->host->stored.checkpoint;
    size_t count = 0;
    const StoredTensor *tensors = checkpoint ? safetensors_list(checkpoint, &count) : NULL;
    char prefix[WIRE_NAME_BYTES];
    name_state(node, "", prefix);
    for (size_t i = 0; i < count; i++) {
        if (strncmp(tensors[i].name, prefix, strlen(prefix)) != 0)
            continue;
        Restored *restored = loom_alloc(node, sizeof *restored + tensors[i].bytes, error);
        if (!restored || !safetensors_read(checkpoint, &tensors[i], restored->data, error))
            return false;
        restored->tensor = &tensors[i];
        restored->next = node->restored;
        node->restored = restored;
    }
    return true;
}

bool actor_save(LoomNode *node, LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    Span span = reporter_begin(SPAN_SAVE, 0);
    bool saved = !type->save || type->save(node->state, node, error);
    for (const Parameter *each = node->parameters.first; saved && each; each = each->next)
        saved = send_floats(node, "", each, each->shown.values, error) &&
                send_floats(node, STORED_MEAN, each, each->mean, error) &&
                send_floats(node, STORED_SQUARE, each, each->square, error);
    reporter_end(&node->reporter, span);
    return saved;
}
