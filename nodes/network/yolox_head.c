/* Each level's raw predictions: four box terms, objectness, and a logit for each class. */
#include <evloom/classes.h>
#include <evloom/numbers.h>

#include "class_count.h"
#include "stored_length.h"
#include "yolox_block.h"

enum {
    FRESH_CLASSES = 2,
    MOST_CLASSES = 1000,
    NAME_BYTES = 32,
};

typedef struct {
    LoomNetworkNode base;
    const char *classes;
    char wanted[LOOM_CLASS_NAMES_BYTES]; /* by the data */
    int *rows; /* unless NULL, the stored predictor that each class takes */
} Head;

static const LoomOption options[] = {
    LOOM_TEXT(Head, classes, "classes", "",
              "the classes' names, between commas; training takes them from its data",
              .recorded = true),
    LOOM_PRECISION_OPTION(Head, base),
    {0},
};

static const char *named(char name[NAME_BYTES], int level, const char *part, const char *block)
{
    snprintf(name, NAME_BYTES, "%d.%s%s", level, part, block);
    return name;
}

static LoomTensor *add_tower(LoomNetwork *network, int level, const char *tower, LoomTensor *stem)
{
    char name[NAME_BYTES];
    LoomFilter filter = yolox_filter(loom_extent(stem).channels, 3, 1);
    LoomTensor *first = add_yolox_block(network, named(name, level, tower, ".0"), stem, filter);
    return add_yolox_block(network, named(name, level, tower, ".1"), first, filter);
}

static LoomTensor *add_level(const Head *self, int level, LoomTensor *features, int classes)
{
    LoomNetwork *network = self->base.network;
    char name[NAME_BYTES];
    LoomTensor *stem =
        add_yolox_block(network, named(name, level, "stem", ""), features,
                        yolox_filter(MAX(loom_extent(features).channels / 4, 1), 1, 1));
    LoomTensor *for_classes = stem ? add_tower(network, level, "class_tower", stem) : NULL;
    LoomTensor *for_boxes = for_classes ? add_tower(network, level, "box_tower", stem) : NULL;
    const struct {
        const char *name;
        LoomTensor *tower;
        LoomFilter filter;
    } predictors[] = {
        {"box", for_boxes, {.channels = 4, .bias = true}},
        {"objectness", for_boxes, {.channels = 1, .bias = true, .bias_start = LOOM_UNLIKELY_LOGIT}},
        {"classes",
         for_classes,
         {.channels = classes,
          .bias = true,
          .bias_start = LOOM_UNLIKELY_LOGIT,
          .per_class = true,
          .order = self->rows}},
    };
    LoomTensor *parts[COUNT_OF(predictors)];
    for (size_t i = 0; i < COUNT_OF(predictors); i++) {
        LoomFilter filter = predictors[i].filter;
        filter.window = loom_square(1, 1, 0);
        parts[i] = loom_convolution(network, named(name, level, predictors[i].name, ""),
                                    predictors[i].tower, filter);
        if (!parts[i])
            return NULL;
    }
    return loom_concatenation(network, parts, COUNT_OF(parts));
}

/* Takes the data's names where it should, given as many classes as the weights have. */
static bool adopt_classes(Head *self, LoomNode *node, LoomError *error)
{
    const char *known = self->classes, *wanted = self->wanted;
    LoomRound round = loom_round(node);
    bool trains = round.steps > 0, resumes = round.step > 0;
    if (!loom_classes_are_named(known)) {
        if (!trains && loom_classes_are_named(wanted) && loom_class_count(wanted) > 1)
            loom_warn(node, "the weights name no classes, so from 0 they are taken as %.500s",
                      wanted);
        self->classes = wanted;
        return true;
    }
    if (!trains || !loom_classes_are_named(wanted))
        return true;
    self->classes = wanted;
    /* A checkpoint has them in the data's order already. */
    int count = loom_class_count(wanted);
    if (resumes || loom_class_count(known) != count)
        return true;
    if ((self->rows = loom_alloc(node, (size_t)count * sizeof(int), error)))
        match_classes(known, count, wanted, count, self->rows);
    return self->rows;
}

/* Settles the names, and returns the number of classes, or 0 with an error. */
static int choose_classes(Head *self, LoomNode *node, const LoomStream *input, LoomError *error)
{
    int64_t stored = stored_length(node, "0.classes.bias", "1.classes.bias", "2.classes.bias");
    const char *wanted = memcpy(self->wanted, input->classes, sizeof self->wanted);
    self->classes = self->classes ? self->classes : "";
    if (*wanted && loom_class_count(wanted) == stored) {
        if (!adopt_classes(self, node, error))
            return 0;
    } else if (*wanted && (loom_learns(node) || !loom_has_weights(node))) {
        self->classes = wanted;
    } else if (*wanted && loom_round(node).steps) {
        return loom_fail(error, "it is frozen with %lld classes, and the data has %d: %.500s",
                         (long long)stored, loom_class_count(wanted), wanted);
    }
    KnownClasses known = {
        self->classes,          "0.classes.bias",    stored, .may_differ = loom_learns(node),
        .fresh = FRESH_CLASSES, .most = MOST_CLASSES};
    return count_classes(known, error);
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    Head *self = state;
    LoomTensor *levels[FEATURE_LEVELS];
    if (!loom_network_begin(&self->base, node, inputs, FEATURE_LEVELS, levels, error))
        return false;
    int classes = choose_classes(self, node, &inputs[0], error);
    for (int i = 0; classes && i < FEATURE_LEVELS; i++) {
        if (!levels[i] || !(levels[i] = add_level(self, i, levels[i], classes)))
            return false;
        if (!loom_classes_copy(outputs[i].classes, self->classes, error))
            return false;
    }
    return classes > 0 && loom_network_end(&self->base, levels, FEATURE_LEVELS, outputs);
}

static const LoomPort outputs[] = {
    {"s8", LOOM_TENSOR, .about = "predictions at stride 8: box, objectness, classes"},
    {"s16", LOOM_TENSOR, .about = "predictions at stride 16"},
    {"s32", LOOM_TENSOR, .about = "predictions at stride 32"},
    {0},
};

LOOM_NODE(yolox_head, Head, .about = "YOLOX's heads, which predict a box in each cell of a level.",
          .inputs = yolox_features, .outputs = outputs, .options = options,
          .traits = LOOM_STATELESS, .start = start, LOOM_NETWORK_CALLBACKS);
