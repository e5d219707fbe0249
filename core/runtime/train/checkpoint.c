#include "runtime/train/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/train/stored.h"

bool records_set(Records *records, const char *key, const char *value, LoomError *error)
{
    Metadata item = {arena_printf(&records->arena, error, "%s", key),
                     arena_printf(&records->arena, error, "%s", value)};
    if (!item.key || !item.value || !LIST_RESERVE(&records->list, 1, error))
        return false;
    Metadata *items = records->list.items;
    size_t at = 0;
    while (at < records->list.count && strcmp(items[at].key, key) < 0)
        at++;
    if (at == records->list.count || strcmp(items[at].key, key) != 0)
        memmove(items + at + 1, items + at, (records->list.count++ - at) * sizeof *items);
    items[at] = item;
    return true;
}

void records_free(Records *records)
{
    free(records->list.items);
    arena_free(&records->arena);
}

static bool unpack_tensor(const Attachment *attachment, NamedTensor *tensor, LoomError *error)
{
    const TensorLabel *label = attachment->data;
    if (attachment->bytes < sizeof *label || label->rank < 0 || label->rank > LOOM_MAX_RANK ||
        label->name[sizeof label->name - 1])
        return loom_fail(error, "a tensor came without a proper label");
    *tensor = (NamedTensor){.name = label->name,
                            .dtype = label->is_float ? "F32" : "U8",
                            .shape.rank = (int)label->rank,
                            .data = label + 1};
    memcpy(tensor->shape.sizes, label->sizes, sizeof label->sizes);
    size_t bytes = shape_count(&tensor->shape) * (label->is_float ? sizeof(float) : 1);
    return attachment->bytes - sizeof *label == bytes ||
           loom_fail(error, "tensor %s does not fit its shape", label->name);
}

/* With `history` it writes every tensor, and without it the weights alone. */
static bool write_file(const char *path, const RoundReports *reports, const Records *records,
                       const NamedTensor *history, LoomError *error)
{
    LIST(NamedTensor) tensors = {0};
    bool done = true;
    for (int node = 0; node < reports->reported; node++) {
        for (size_t i = 0; done && i < reports->nodes[node].tensors.count; i++) {
            const Attachment *each = &reports->nodes[node].tensors.items[i];
            const TensorLabel *label = each->data;
            NamedTensor tensor;
            done = unpack_tensor(each, &tensor, error) &&
                   (!(history || label->is_weight) || LIST_ADD(&tensors, tensor, error));
        }
    }
    done = done && (!history || LIST_ADD(&tensors, *history, error)) &&
           safetensors_write(path, tensors.items, tensors.count, records->list.items,
                             records->list.count, error);
    free(tensors.items);
    return done;
}

bool checkpoint_write(const char *path, const RoundReports *reports, const Records *records,
                      const History *history, LoomError *error)
{
    size_t bytes = 0;
    void *packed = history_pack(history, &bytes, error);
    NamedTensor tensor = {STORED_HISTORY, "U8", {1, {(int64_t)bytes}}, packed};
    bool written = packed && write_file(path, reports, records, &tensor, error);
    free(packed);
    return written;
}

bool weights_write(const char *path, const RoundReports *reports, const Records *records,
                   LoomError *error)
{
    return write_file(path, reports, records, NULL, error);
}

bool checkpoint_read_history(const Safetensors *checkpoint, History *history, LoomError *error)
{
    const StoredTensor *tensor = safetensors_find(checkpoint, STORED_HISTORY);
    void *packed = memory_new(tensor->bytes, error);
    bool read = packed && safetensors_read(checkpoint, tensor, packed, error) &&
                (history_unpack(history, packed, tensor->bytes, error) ||
                 loom_fail_in(error, "%s", safetensors_path(checkpoint)));
    free(packed);
    return read;
}
