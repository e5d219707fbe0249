#include "runtime/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/stored.h"

bool records_set(Records *records, const char *key, const char *value, LoomError *error)
{
    Metadata item = {arena_printf(&records->arena, error, "%s", key),
                     arena_printf(&records->arena, error, "%s", value)};
    if (!item.key || !item.value)
        return false;
    size_t at = 0;
    while (at < records->count && strcmp(records->items[at].key, key) < 0)
        at++;
    if (at == records->count || strcmp(records->items[at].key, key) != 0) {
        Metadata *items = reallocarray(records->items, records->count + 1, sizeof *items);
        if (!items)
            return fail_errno(error, "cannot record %s", key);
        memmove(items + at + 1, items + at, (records->count++ - at) * sizeof *items);
        records->items = items;
    }
    records->items[at] = item;
    return true;
}

void records_free(Records *records)
{
    free(records->items);
    arena_free(&records->arena);
}

static bool unpack_tensor(const Parcel *parcel, NamedTensor *tensor, LoomError *error)
{
    const TensorLabel *label = parcel->data;
    if (parcel->bytes < sizeof *label || label->rank < 0 || label->rank > LOOM_MAX_RANK ||
        label->name[sizeof label->name - 1])
        return loom_fail(error, "a tensor came without a proper label");
    *tensor = (NamedTensor){.name = label->name,
                            .dtype = label->is_float ? "F32" : "U8",
                            .shape.rank = (int)label->rank,
                            .data = label + 1};
    memcpy(tensor->shape.sizes, label->sizes, sizeof label->sizes);
    size_t bytes = shape_count(&tensor->shape) * (label->is_float ? sizeof(float) : 1);
    return parcel->bytes - sizeof *label == bytes ||
           loom_fail(error, "tensor %s does not fit its shape", label->name);
}

/* With `history` it writes every tensor, and without it the weights alone. */
static bool write_file(const char *path, const Page *page, const Records *records,
                       const NamedTensor *history, LoomError *error)
{
    size_t room = 1;
    for (int node = 0; node < page->reported; node++)
        for (const Parcel *parcel = page->entries[node].tensors; parcel; parcel = parcel->next)
            room++;
    NamedTensor *tensors = memory_new(room * sizeof *tensors, error);
    bool done = tensors;
    size_t count = 0;
    for (int node = 0; node < page->reported; node++) {
        for (const Parcel *each = page->entries[node].tensors; done && each; each = each->next) {
            done = unpack_tensor(each, &tensors[count], error);
            count += done && (history || ((const TensorLabel *)each->data)->is_weight);
        }
    }
    if (done && history)
        tensors[count++] = *history;
    done = done && safetensors_write(path, tensors, count, records->items, records->count, error);
    free(tensors);
    return done;
}

bool checkpoint_write(const char *path, const Page *page, const Records *records,
                      const History *history, LoomError *error)
{
    size_t bytes = 0;
    void *packed = history_pack(history, &bytes, error);
    NamedTensor tensor = {STORED_HISTORY, "U8", {1, {(int64_t)bytes}}, packed};
    bool written = packed && write_file(path, page, records, &tensor, error);
    free(packed);
    return written;
}

bool weights_write(const char *path, const Page *page, const Records *records, LoomError *error)
{
    return write_file(path, page, records, NULL, error);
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
