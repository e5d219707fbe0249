/* Any text, as a .cfg or as JSON, is a refusal or layers that are within the limits and can be cut.
 */
#include "fuzz_folder.h"
#include "model/cuts.h"

static void check(const Model *model)
{
    for (int i = 0; i <= model_last(model); i++) {
        const ModelLayer *layer = &model->layers.items[i];
        if (layer->channels < 1 || layer->channels > MODEL_MAX_CHANNELS || layer->stride < 1 ||
            layer->stride > MODEL_MAX_STRIDE || layer->source_count < 1)
            abort();
        for (int source = 0; source < layer->source_count; source++)
            if (layer->sources[source] < MODEL_INPUT || layer->sources[source] >= i)
                abort();
    }
    LoomError error;
    int front = 0, middle = 0;
    if (model_front_cut(model, NULL, &front, &error) &&
        model_middle_cut(model, front + 1, NULL, &middle, &error) &&
        (front < 0 || middle <= front || middle > model_last(model)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    Path path = fill_file(bytes && data[0] == '{' ? "net.json" : "net.cfg", data, bytes);
    LoomError error;
    Model model;
    if (model_read(&model, path.text, &error))
        check(&model);
    model_free(&model);
    return 0;
}
