/* Each level's raw predictions: four box terms, objectness, and a logit for each class. */
#include "base/numbers.h"
#include "data/class_names.h"
#include "node_parameters.h"
#include "yolox_block.h"

/* The logit of 0.01, so that training does not begin by unlearning a box in every cell. */
#define UNLIKELY (-4.59511985F)

enum {
    FRESH_CLASSES = 2,
    MOST_CLASSES = 1000
};

typedef struct {
    NetworkNode base;
    const char *classes;
} Head;

static const LoomOption options[] = {
    LOOM_TEXT(Head, classes, "classes", "",
              "the classes' names, between commas; training takes them from its data",
              .recorded = true),
    {0},
};

static Value *add_tower(Network *network, const char *level, const char *name, Value *stem)
{
    char tower[PARAMETER_NAME_BYTES];
    join_names(tower, level, name);
    Filter filter = yolox_filter(stem->extent.channels, 3, 1);
    Value *first = add_yolox_block(network, tower, "0", stem, filter);
    return add_yolox_block(network, tower, "1", first, filter);
}

static Value *add_level(Network *network, const char *level, Value *features, int classes)
{
    Value *stem = add_yolox_block(network, level, "stem", features,
                                  yolox_filter(MAX(features->extent.channels / 4, 1), 1, 1));
    Value *for_classes = stem ? add_tower(network, level, "class_tower", stem) : NULL;
    Value *for_boxes = for_classes ? add_tower(network, level, "box_tower", stem) : NULL;
    const struct {
        const char *name;
        Value *tower;
        Filter filter;
    } predictors[] = {
        {"box", for_boxes, {4, 1, 1, .bias = true}},
        {"objectness", for_boxes, {1, 1, 1, .bias = true, .bias_start = UNLIKELY}},
        {"classes", for_classes, {classes, 1, 1, true, .bias_start = UNLIKELY, .per_class = true}},
    };
    Value *parts[COUNT_OF(predictors)];
    for (size_t i = 0; i < COUNT_OF(predictors); i++) {
        char name[PARAMETER_NAME_BYTES];
        parts[i] = add_convolution(network, join_names(name, level, predictors[i].name),
                                   predictors[i].tower, predictors[i].filter);
        if (!parts[i])
            return NULL;
    }
    return add_concatenation(network, parts, COUNT_OF(parts));
}

/* Settles the names, and returns the number of classes, or 0 with an error. */
static int choose_classes(Head *self, LoomNode *node, const LoomStream *input, LoomError *error)
{
    int64_t stored = node_stored_length(node, "0.classes.bias", "1.classes.bias", "2.classes.bias");
    bool from_data = *input->classes && (loom_learns(node) || !loom_has_weights(node));
    if (from_data || (!loom_given(node, "classes") && class_names_count(input->classes) == stored))
        self->classes = arena_printf(&self->base.network.arena, error, "%s", input->classes);
    else if (!self->classes)
        self->classes = "";
    if (!self->classes)
        return 0;
    int named = class_names_count(self->classes);
    if (named && stored && named != stored && !loom_learns(node))
        return loom_fail(error, "classes has %d names, but the tensor 0.classes.bias has %lld",
                         named, (long long)stored);
    int64_t count = named ? named : stored ? stored : FRESH_CLASSES;
    return count <= MOST_CLASSES ? (int)count
                                 : loom_fail(error, "it takes at most %d classes", MOST_CLASSES);
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    Head *self = state;
    Value *levels[YOLOX_LEVELS];
    Network *network = network_node_begin(&self->base, node, inputs, YOLOX_LEVELS, levels, error);
    int classes = choose_classes(self, node, &inputs[0], error);
    for (int i = 0; classes && i < YOLOX_LEVELS; i++) {
        const char name[] = {(char)('0' + i), '\0'};
        if (!levels[i] || !network_node_output(
                              &self->base, add_level(network, name, levels[i], classes), outputs))
            return false;
        if (!class_names_copy(outputs[i].classes, self->classes, error))
            return false;
    }
    return classes > 0;
}

static const LoomPort outputs[] = {
    {"s8", LOOM_TENSOR, .about = "predictions at stride 8: box, objectness, classes"},
    {"s16", LOOM_TENSOR, .about = "predictions at stride 16"},
    {"s32", LOOM_TENSOR, .about = "predictions at stride 32"},
    {0},
};

LOOM_NODE(yolox_head, Head, .about = "YOLOX's heads, which predict a box in each cell of a level.",
          .inputs = yolox_features, .outputs = outputs, .options = options, .start = start,
          NETWORK_NODE_CALLBACKS);
