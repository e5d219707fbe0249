#include <stdio.h>

#include "command.h"
#include "model/cuts.h"

static void print_layers(const Model *model)
{
    static const char *const types[] = {
        [MODEL_CONVOLUTION] = "convolution",
        [MODEL_SUM] = "add",
        [MODEL_JOIN] = "join",
        [MODEL_POOL] = "max_pool",
        [MODEL_AVERAGE] = "average",
        [MODEL_UPSAMPLING] = "upsampling",
        [MODEL_SCALING] = "scaling",
        [MODEL_DROPOUT] = "dropout",
        [MODEL_YOLO] = "yolo",
        [MODEL_ELEMENTWISE] = "elementwise",
        [MODEL_CONSTANT] = "constant",
        [MODEL_STATE] = "state",
        [MODEL_BLOCKS] = "blocks",
        [MODEL_GATHER] = "gather",
        [MODEL_INTERLEAVING] = "join",
        [MODEL_INTERPOLATION] = "resize",
        [MODEL_SOFTMAX] = "softmax",
        [MODEL_LAYER_NORM] = "layer_norm",
        [MODEL_MATRIX_PRODUCT] = "product",
    };
    LoomError none;
    int front = MODEL_INPUT;
    int middle = MODEL_INPUT;
    if (model_front_cut(model, NULL, &front, &none))
        model_middle_cut(model, front + 1, NULL, &middle, &none);
    printf("layer  type         channels  stride  cut     name\n");
    for (int index = 0; index <= model_last(model); index++) {
        const ModelLayer *layer = &model->layers.items[index];
        bool linear = layer->type == MODEL_CONVOLUTION && layer->filter.linear;
        bool mean = layer->type == MODEL_POOL && layer->pool.average;
        const char *cut = index == front                      ? "front"
                          : index == middle                   ? "middle"
                          : model_front_can_end(model, index) ? "valid"
                                                              : "-";
        printf("%5d  %-11s  %8d  %6d  %-6s  %s\n", index,
               linear ? "linear"
               : mean ? "mean_pool"
                      : types[layer->type],
               layer->channels, layer->stride, cut, *layer->name ? layer->name : "-");
    }
}

static Exit layers(const Call *call)
{
    LoomError error;
    Model model;
    bool read = model_read(&model, call->arguments.items[0], &error);
    if (read)
        print_layers(&model);
    model_free(&model);
    return read ? EXIT_DONE : fail_with(EXIT_FAILED, &error);
}

const Command command_layers = {
    .name = "layers",
    .usage = "MODEL",
    .about = "list a network's layers and where it can be cut",
    .help = "MODEL is an .onnx, .cfg or .json file, or lenet, resnet18, resnet34 or small.\n"
            "A grafted front may end at each layer marked `valid`. Unless told otherwise, it ends\n"
            "at `front`, and the middle part at `middle`.\n\n"
            "  evloom layers resnet18\n",
    .required = 1,
    .run = layers,
};
