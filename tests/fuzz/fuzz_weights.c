/* Any bytes are a refusal, or tensors that lie inside the file and can be found and read. */
#include "formats/safetensors.h"
#include "fuzz_input.h"

static void check(const Safetensors *file, const StoredTensor *tensor, size_t file_bytes)
{
    if (tensor->bytes > file_bytes || tensor->count > file_bytes ||
        safetensors_find(file, tensor->name) != tensor)
        abort();
    LoomError error;
    void *bytes = malloc(tensor->bytes + 1);
    float *values = malloc(tensor->count * sizeof *values + 1);
    if (!bytes || !values || !safetensors_read(file, tensor, bytes, &error))
        abort();
    safetensors_read_floats(file, tensor, values, &error);
    free(values);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    InputFile input = input_file(data, bytes);
    LoomError error;
    Safetensors *file = safetensors_open(input.path, &error);
    if (file) {
        size_t count = 0;
        const StoredTensor *tensors = safetensors_list(file, &count);
        for (size_t i = 0; i < count; i++)
            check(file, &tensors[i], bytes);
        safetensors_metadata(file, "voxels.window");
    }
    safetensors_close(file);
    close(input.descriptor);
    return 0;
}
