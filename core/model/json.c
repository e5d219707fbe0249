/* Networks described in JSON, and those of models/, which are built in. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/boxes.h"
#include "graph/nearest.h"
#include "graph/source.h"
#include "model/model.h"

enum {
    REQUIRED = -1,
    OWN_NAME_BYTES = 64, /* leaves room for what a stage appends */
    MOST_BLOCKS = 256,
    MOST_REACH = 9,
};

#define BUILT_IN(name)                                                                             \
    __asm__(".pushsection .rodata\n.hidden model_" #name "\n.globl model_" #name "\nmodel_" #name  \
            ": .incbin \"models/" #name ".json\"\n.byte 0\n.popsection");                          \
    extern const char model_##name[] __attribute__((visibility("hidden")))

BUILT_IN(lenet);
BUILT_IN(resnet18);
BUILT_IN(resnet34);
BUILT_IN(small);
BUILT_IN(yolo_fastest);

/* An object of the file. Once something is wrong, `failed` is set and the first cause stays. */
typedef struct {
    Model *model;
    Place place;
    bool failed;
    LoomError *error;
} Entry;

#define REFUSE(entry, place, ...)                                                                  \
    ((entry)->failed = (entry)->failed || !PLACE_FAIL(place, (entry)->error, __VA_ARGS__))

#define EXPECT_KEYS(entry, ...)                                                                    \
    ((entry)->failed =                                                                             \
         (entry)->failed ||                                                                        \
         !place_expect_keys((entry)->place, (const char *[]){__VA_ARGS__, NULL}, (entry)->error))

#define LAYER_KEYS "type", "name", "from"

/* NAN unless it is a number. */
static double number_at(Place place)
{
    bool plain = place.item && !cJSON_IsString(place.item);
    const char *text = plain ? place_text(place, &(LoomError){0}) : NULL;
    char *end = NULL;
    double number = text ? strtod(text, &end) : NAN;
    return end == text ? NAN : number;
}

static int integer_of(Entry *entry, const char *key, int fallback, int low, int high)
{
    Place member = place_member(entry->place, key);
    double number = member.item ? number_at(member) : fallback;
    if (number >= low && number <= high && number == floor(number))
        return (int)number;
    REFUSE(entry, member.item ? member : entry->place,
           "\"%s\" must be a whole number from %d to %d", key, low, high);
    return low;
}

static const char *text_of(Entry *entry, const char *key, const char *fallback)
{
    Place member = place_member(entry->place, key);
    const char *text = member.item ? cJSON_GetStringValue(member.item) : fallback;
    if (text && strlen(text) < OWN_NAME_BYTES && (*text || fallback))
        return text;
    REFUSE(entry, member.item ? member : entry->place, "\"%s\" must be a text of under %d bytes",
           key, OWN_NAME_BYTES);
    return "";
}

static LoomActivation activation_of(Entry *entry)
{
    LoomActivation activation = LOOM_IDENTITY;
    const char *name = text_of(entry, "activation", "linear");
    if (!entry->failed && !activation_from_name(name, &activation, entry->error))
        entry->failed = !place_blame(entry->place, entry->error);
    return activation;
}

static int layer_named(Entry *entry, Place place)
{
    const char *name = cJSON_IsString(place.item) ? place.item->valuestring : "";
    int layer = model_find(entry->model, name);
    if (layer == MODEL_INPUT && strcmp(name, "input") != 0)
        REFUSE(entry, place, "no earlier layer is named \"%s\"", name);
    return layer;
}

static ModelLayer begin_layer(Entry *entry, ModelLayerType type, int fewest, int most)
{
    ModelLayer layer = {type, .sources = {model_last(entry->model)}};
    const char *name = text_of(entry, "name", type == MODEL_CONVOLUTION ? NULL : "");
    snprintf(layer.name, sizeof layer.name, "%s", name);
    Place from = place_member(entry->place, "from");
    int count = 0;
    FOR_ONE_OR_MANY (source, from)
        if (count++ < most)
            layer.sources[count - 1] = layer_named(entry, source);
    layer.source_count = MAX(count, 1);
    if (layer.source_count < fewest || layer.source_count > most)
        REFUSE(entry, entry->place, "\"from\" must name %s%d layer%s",
               fewest < most ? "up to " : "", most, most > 1 ? "s" : "");
    return layer;
}

/* Returns its number. */
static int append(Entry *entry, ModelLayer layer)
{
    if (model_find(entry->model, layer.name) != MODEL_INPUT)
        REFUSE(entry, entry->place, "two layers are named \"%s\"", layer.name);
    if (!entry->failed && !model_add(entry->model, layer, entry->error))
        entry->failed = !place_blame(entry->place, entry->error);
    return model_last(entry->model);
}

static void read_convolution(Entry *entry)
{
    EXPECT_KEYS(entry, LAYER_KEYS, "channels", "size", "stride", "padding", "dilation", "groups",
                "norm", "activation");
    ModelLayer layer = begin_layer(entry, MODEL_CONVOLUTION, 1, 1);
    LoomFilter *filter = &layer.filter;
    snprintf(layer.norm, sizeof layer.norm, "%s", text_of(entry, "norm", ""));
    filter->channels = integer_of(entry, "channels", REQUIRED, 1, MODEL_MAX_CHANNELS);
    int size = integer_of(entry, "size", REQUIRED, 1, MODEL_MAX_FILTER);
    int stride = integer_of(entry, "stride", 1, 1, MODEL_MAX_FILTER);
    filter->window =
        loom_square(size, stride, integer_of(entry, "padding", 0, 0, MODEL_MAX_FILTER));
    filter->window.x.dilation = filter->window.y.dilation =
        integer_of(entry, "dilation", 1, 1, MODEL_MAX_FILTER);
    filter->groups = integer_of(entry, "groups", 1, 1, MODEL_MAX_CHANNELS);
    filter->bias = !*layer.norm;
    filter->activation = activation_of(entry);
    append(entry, layer);
}

static void read_linear(Entry *entry)
{
    EXPECT_KEYS(entry, LAYER_KEYS, "channels", "classes", "activation");
    ModelLayer layer = begin_layer(entry, MODEL_CONVOLUTION, 1, 1);
    bool per_class = place_member(entry->place, "classes").item;
    int channels =
        integer_of(entry, per_class ? "classes" : "channels", REQUIRED, 1, MODEL_MAX_CHANNELS);
    layer.filter = (LoomFilter){.channels = channels,
                                .window = loom_square(1, 1, 0),
                                .bias = true,
                                .activation = activation_of(entry),
                                .linear = true,
                                .per_class = per_class};
    if (per_class && entry->place.item->next)
        REFUSE(entry, entry->place, "only the last layer may have \"classes\"");
    append(entry, layer);
}

/* A convolution of a residual block, with a norm and no bias, under torchvision's names. */
static int append_normed(Entry *entry, const char *block, const char *const names[2], int source,
                         LoomFilter filter)
{
    ModelLayer layer = {MODEL_CONVOLUTION, .sources = {source}, 1, .filter = filter};
    snprintf(layer.name, sizeof layer.name, "%.80s.%s", block, names[0]);
    snprintf(layer.norm, sizeof layer.norm, "%.80s.%s", block, names[1]);
    return append(entry, layer);
}

static void read_residual(Entry *entry)
{
    EXPECT_KEYS(entry, "type", "name", "channels", "blocks", "stride");
    const char *name = text_of(entry, "name", NULL);
    int channels = integer_of(entry, "channels", REQUIRED, 1, MODEL_MAX_CHANNELS);
    int blocks = integer_of(entry, "blocks", 1, 1, MOST_BLOCKS);
    int stride = integer_of(entry, "stride", 1, 1, MODEL_MAX_FILTER);
    for (int block = 0; block < blocks && !entry->failed; block++, stride = 1) {
        ModelLayer sum = {MODEL_SUM, .source_count = 2, .activation = LOOM_RELU};
        snprintf(sum.name, sizeof sum.name, "%s.%d", name, block);
        int input = sum.sources[1] = model_last(entry->model);
        if (stride > 1 || channels != model_channels(entry->model, input))
            sum.sources[1] = append_normed(
                entry, sum.name, (const char *[]){"downsample.0", "downsample.1"}, input,
                (LoomFilter){.channels = channels, .window = loom_square(1, stride, 0)});
        int first = append_normed(entry, sum.name, (const char *[]){"conv1", "bn1"}, input,
                                  (LoomFilter){.channels = channels,
                                               .window = loom_square(3, stride, 1),
                                               .activation = LOOM_RELU});
        sum.sources[0] =
            append_normed(entry, sum.name, (const char *[]){"conv2", "bn2"}, first,
                          (LoomFilter){.channels = channels, .window = loom_square(3, 1, 1)});
        append(entry, sum);
    }
}

/* MobileNetV2's block. It adds its input back wherever the shapes allow. */
static void read_inverted_residual(Entry *entry)
{
    EXPECT_KEYS(entry, "type", "name", "inner", "channels", "blocks", "stride", "activation");
    const char *name = text_of(entry, "name", NULL);
    int inner = integer_of(entry, "inner", REQUIRED, 1, MODEL_MAX_CHANNELS);
    int channels = integer_of(entry, "channels", REQUIRED, 1, MODEL_MAX_CHANNELS);
    int blocks = integer_of(entry, "blocks", 1, 1, MOST_BLOCKS);
    int stride = integer_of(entry, "stride", 1, 1, MODEL_MAX_FILTER);
    LoomFilter expand = {
        .channels = inner, .window = loom_square(1, 1, 0), .activation = activation_of(entry)};
    for (int block = 0; block < blocks && !entry->failed; block++, stride = 1) {
        ModelLayer sum = {MODEL_SUM, .sources[1] = model_last(entry->model), .source_count = 2};
        snprintf(sum.name, sizeof sum.name, "%s.%d", name, block);
        LoomFilter depthwise = expand;
        depthwise.window = loom_square(3, stride, 1);
        depthwise.groups = inner;
        int last = append_normed(entry, sum.name, (const char *[]){"expand", "norm1"},
                                 sum.sources[1], expand);
        last =
            append_normed(entry, sum.name, (const char *[]){"depthwise", "norm2"}, last, depthwise);
        sum.sources[0] =
            append_normed(entry, sum.name, (const char *[]){"project", "norm3"}, last,
                          (LoomFilter){.channels = channels, .window = loom_square(1, 1, 0)});
        if (stride == 1 && channels == model_channels(entry->model, sum.sources[1]))
            append(entry, sum);
    }
}

static void read_upsample(Entry *entry)
{
    EXPECT_KEYS(entry, LAYER_KEYS, "factor");
    ModelLayer layer = begin_layer(entry, MODEL_UPSAMPLING, 1, 1);
    layer.factor = integer_of(entry, "factor", 2, 1, MODEL_MAX_FILTER);
    append(entry, layer);
}

/* A pointwise convolution, and the layer that says how its outputs are boxes. */
static void read_yolo(Entry *entry)
{
    EXPECT_KEYS(entry, LAYER_KEYS, "classes", "anchors", "reach");
    ModelLayer predictor = begin_layer(entry, MODEL_CONVOLUTION, 1, 1);
    ModelLayer layer = {MODEL_YOLO, .source_count = 1};
    Anchors *anchors = &layer.anchors;
    anchors->classes = integer_of(entry, "classes", REQUIRED, 1, MODEL_MAX_CLASSES);
    anchors->reach = (float)integer_of(entry, "reach", 1, 1, MOST_REACH);
    Place list = place_member(entry->place, "anchors");
    int numbers = 0;
    FOR_ONE_OR_MANY (member, list) {
        double size = number_at(member);
        if (!(size > 0 && size <= LOOM_MAX_SIDE))
            REFUSE(entry, member, "expected a number of pixels");
        else if (numbers++ < 2 * MODEL_MAX_ANCHORS)
            anchors->sizes[(numbers - 1) / 2][(numbers - 1) % 2] = (float)size;
    }
    if (!numbers || numbers % 2 || numbers > 2 * MODEL_MAX_ANCHORS)
        REFUSE(entry, entry->place, "\"anchors\" must have 1 to %d pairs of width and height",
               MODEL_MAX_ANCHORS);
    anchors->count = numbers / 2;
    predictor.filter =
        (LoomFilter){.channels = anchors->count * (ANCHOR_CLASSES + anchors->classes),
                     .window = loom_square(1, 1, 0),
                     .bias = true};
    layer.sources[0] = append(entry, predictor);
    append(entry, layer);
}

static void read_add(Entry *entry)
{
    EXPECT_KEYS(entry, LAYER_KEYS, "activation");
    ModelLayer layer = begin_layer(entry, MODEL_SUM, 2, 2);
    layer.activation = activation_of(entry);
    append(entry, layer);
}

static void read_join(Entry *entry)
{
    EXPECT_KEYS(entry, LAYER_KEYS);
    ModelLayer layer = begin_layer(entry, MODEL_JOIN, 1, MODEL_MAX_SOURCES);
    layer.parts = 1;
    append(entry, layer);
}

static void read_max_pool(Entry *entry)
{
    EXPECT_KEYS(entry, LAYER_KEYS, "size", "stride", "padding");
    ModelLayer layer = begin_layer(entry, MODEL_POOL, 1, 1);
    int size = integer_of(entry, "size", REQUIRED, 1, MODEL_MAX_FILTER);
    int stride = integer_of(entry, "stride", size, 1, MODEL_MAX_FILTER);
    layer.pool.window =
        loom_square(size, stride, integer_of(entry, "padding", 0, 0, MODEL_MAX_FILTER));
    append(entry, layer);
}

static void read_average(Entry *entry)
{
    EXPECT_KEYS(entry, LAYER_KEYS);
    append(entry, begin_layer(entry, MODEL_AVERAGE, 1, 1));
}

static void read_layer(Entry *entry)
{
    static const struct {
        const char *name;
        void (*read)(Entry *entry);
    } types[] = {
        {"convolution", read_convolution},
        {"linear", read_linear},
        {"residual", read_residual},
        {"inverted_residual", read_inverted_residual},
        {"add", read_add},
        {"join", read_join},
        {"max_pool", read_max_pool},
        {"average", read_average},
        {"upsample", read_upsample},
        {"yolo", read_yolo},
    };
    Nearest nearest = {.wanted = text_of(entry, "type", NULL)};
    for (size_t i = 0; i < COUNT_OF(types) && !entry->failed; i++) {
        nearest_offer(&nearest, types[i].name);
        if (strcmp(nearest.wanted, types[i].name) == 0) {
            types[i].read(entry);
            return;
        }
    }
    if (entry->failed)
        return;
    nearest_fail(&nearest, entry->error, "the type of layer \"%s\" is unknown", nearest.wanted);
    entry->failed = !place_blame(entry->place, entry->error);
}

/* A number for each of the three colours, or one for all. */
static void read_colours(Entry *entry, const char *key, double least, float colours[3])
{
    Place list = place_member(entry->place, key);
    int count = 0;
    FOR_ONE_OR_MANY (member, list) {
        double number = number_at(member);
        if (!(number >= least && number <= 255))
            REFUSE(entry, member, "expected a number from %g to 255", least);
        for (int colour = count++; colour < 3; colour++)
            colours[colour] = (float)number;
    }
    if (list.item && count != 1 && count != 3)
        REFUSE(entry, list, "expected one number or three");
}

static bool read_whole(Entry *entry)
{
    Model *model = entry->model;
    Place root = entry->place;
    EXPECT_KEYS(entry, "about", "width", "height", "channels", "mean", "deviation", "compressed",
                "front", "middle", "layers");
    model->input.width = integer_of(entry, "width", REQUIRED, 1, LOOM_MAX_SIDE);
    model->input.height = integer_of(entry, "height", REQUIRED, 1, LOOM_MAX_SIDE);
    model->input.channels = integer_of(entry, "channels", REQUIRED, 1, MODEL_MAX_CHANNELS);
    read_colours(entry, "mean", 0, model->mean);
    read_colours(entry, "deviation", 0.001, model->deviation);
    Place compressed = place_member(root, "compressed");
    model->compressed = cJSON_IsTrue(compressed.item);
    if (compressed.item && !cJSON_IsBool(compressed.item))
        REFUSE(entry, compressed, "expected true or false");
    Place layers = place_member(root, "layers");
    if (entry->failed || !place_expect(layers, cJSON_Array, "a list of layers", entry->error))
        return false;
    FOR_MEMBERS (layer, layers) {
        entry->place = layer;
        read_layer(entry);
    }
    for (int i = 0; i < 2; i++) {
        Place cut = place_member(root, i ? "middle" : "front");
        model->cuts[i] = cut.item ? layer_named(entry, cut) : 0;
    }
    return !entry->failed;
}

static cJSON *parse_built_in(const char *name, LoomError *error)
{
    const char *const models[][2] = {{"lenet", model_lenet},
                                     {"resnet18", model_resnet18},
                                     {"resnet34", model_resnet34},
                                     {"small", model_small},
                                     {"yolo_fastest", model_yolo_fastest}};
    Nearest nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        if (strcmp(name, models[i][0]) == 0)
            return source_parse(name, models[i][1], strlen(models[i][1]), error);
        nearest_offer(&nearest, models[i][0]);
    }
    nearest_fail(&nearest, error, "\"%s\" is no .cfg file, .json file or built-in model", name);
    return NULL;
}

bool model_read_json(Model *model, LoomError *error)
{
    cJSON *root = model->built_in ? parse_built_in(model->label, error)
                                  : source_read(model->label, &(size_t){MODEL_MAX_BYTES}, error);
    bool read = root && read_whole(&(Entry){model, {model->label, root, root}, .error = error});
    cJSON_Delete(root);
    return read;
}
