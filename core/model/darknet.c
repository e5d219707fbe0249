/* Darknet's .cfg files. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text_file.h"
#include "graph/nearest.h"
#include "model/model.h"

enum {
    MOST_KEYS = 256,
    MOST_NUMBERS = 128
};

/* Once something is wrong with it, `failed` is set and the first cause stays. */
typedef struct {
    const char *name;
    int line, index;
    struct {
        const char *key, *value;
    } entries[MOST_KEYS];
    int count;
    bool failed;
    LoomError *error;
} Section;

#define REFUSE(section, ...)                                                                       \
    ((section)->failed = (section)->failed || !loom_fail((section)->error, __VA_ARGS__))

/* The first of a repeated key wins. */
static const char *find_key(const Section *section, const char *key)
{
    for (int i = 0; i < section->count; i++)
        if (strcmp(section->entries[i].key, key) == 0)
            return section->entries[i].value;
    return NULL;
}

/* Unknown keys are mostly for training, but not one that is a slip away from an absent one. */
static const char *text_of(Section *section, const char *key, const char *fallback)
{
    const char *text = find_key(section, key);
    for (int i = 0; !text && i < section->count; i++)
        if (edit_distance(section->entries[i].key, key) == 1)
            REFUSE(section, "the key %s is unknown; did you mean %s?", section->entries[i].key,
                   key);
    return text ? text : fallback;
}

/* A list with commas. A comment may follow it, since Darknet stops at what is no number. */
static int numbers_of(Section *section, const char *key, double *numbers, int room)
{
    const char *whole = text_of(section, key, NULL);
    int count = 0;
    for (const char *text = whole; text && (!count || !strchr("#;", *text)); count++) {
        char *end;
        double number = strtod(text, &end);
        if (end == text || !strchr(",#;", *end) || !isfinite(number))
            REFUSE(section, "%s=%.60s is not made of numbers", key, whole);
        else if (count == room)
            REFUSE(section, "%s may have at most %d values", key, room);
        if (section->failed)
            return 0;
        numbers[count] = number;
        text = end + (*end == ',');
    }
    return count;
}

static int whole_within(Section *section, const char *key, double number, int low, int high)
{
    if (number >= low && number <= high && number == floor(number))
        return (int)number;
    REFUSE(section, "%s must be a whole number from %d to %d, not %g", key, low, high, number);
    return low;
}

static int integer_of(Section *section, const char *key, int fallback, int low, int high)
{
    double number = fallback;
    numbers_of(section, key, &number, 1);
    return whole_within(section, key, number, low, high);
}

static LoomActivation activation_of(Section *section, const char *fallback)
{
    LoomActivation activation = LOOM_IDENTITY;
    char name[32];
    const char *text = text_of(section, "activation", fallback);
    snprintf(name, sizeof name, "%.*s", (int)strcspn(text, "#;"), text);
    section->failed = section->failed || !activation_from_name(name, &activation, section->error);
    return activation;
}

static void add_sources(Section *section, const char *key, int room, ModelLayer *layer)
{
    double numbers[MODEL_MAX_SOURCES];
    int count = numbers_of(section, key, numbers, room);
    if (!count)
        REFUSE(section, "it needs the key %s", key);
    for (int i = 0; i < count; i++) {
        int source = whole_within(section, key, numbers[i], -section->index, section->index - 1);
        layer->sources[layer->source_count++] = source < 0 ? section->index + source : source;
    }
}

static void read_convolutional(Section *section, ModelLayer *layer)
{
    LoomFilter *filter = &layer->filter;
    filter->channels = integer_of(section, "filters", 1, 1, MODEL_MAX_CHANNELS);
    int size = integer_of(section, "size", 1, 1, MODEL_MAX_FILTER);
    int stride = integer_of(section, "stride", 1, 1, MODEL_MAX_FILTER);
    filter->groups = integer_of(section, "groups", 1, 1, MODEL_MAX_CHANNELS);
    filter->bias = !integer_of(section, "batch_normalize", 0, 0, 1);
    filter->activation = activation_of(section, "logistic");
    int padding = integer_of(section, "pad", 0, 0, MODEL_MAX_FILTER)
                      ? size / 2
                      : integer_of(section, "padding", 0, 0, MODEL_MAX_FILTER);
    filter->window = loom_square(size, stride, padding);
    snprintf(layer->name, sizeof layer->name, "layers.%d.conv", section->index);
    if (!filter->bias)
        snprintf(layer->norm, sizeof layer->norm, "layers.%d.norm", section->index);
}

static void read_shortcut(Section *section, ModelLayer *layer)
{
    add_sources(section, "from", 1, layer);
    layer->activation = activation_of(section, "linear");
}

static void read_route(Section *section, ModelLayer *layer)
{
    layer->source_count = 0;
    add_sources(section, "layers", MODEL_MAX_SOURCES, layer);
    layer->parts = integer_of(section, "groups", 1, 1, MODEL_MAX_CHANNELS);
    layer->part = integer_of(section, "group_id", 0, 0, MODEL_MAX_CHANNELS);
}

static void read_scale_channels(Section *section, ModelLayer *layer)
{
    layer->source_count = 0;
    add_sources(section, "from", 1, layer);
    layer->sources[layer->source_count++] = section->index - 1;
    if (activation_of(section, "linear") != LOOM_IDENTITY)
        REFUSE(section, "its activation must be linear");
}

static void read_maxpool(Section *section, ModelLayer *layer)
{
    int stride = integer_of(section, "stride", 1, 1, MODEL_MAX_FILTER);
    int size = integer_of(section, "size", stride, 1, MODEL_MAX_FILTER);
    int padding = integer_of(section, "padding", size - 1, 0, 2 * MODEL_MAX_FILTER);
    layer->pool.window = loom_square(size, stride, padding / 2);
    layer->pool.window.x.after = layer->pool.window.y.after = padding - padding / 2;
}

static void read_upsample(Section *section, ModelLayer *layer)
{
    layer->factor = integer_of(section, "stride", 2, 1, MODEL_MAX_FILTER);
}

static void read_yolo(Section *section, ModelLayer *layer)
{
    Anchors *anchors = &layer->anchors;
    double sizes[MOST_NUMBERS];
    double mask[MODEL_MAX_ANCHORS];
    double reach = 1;
    int numbers = numbers_of(section, "anchors", sizes, MOST_NUMBERS);
    int masked = numbers_of(section, "mask", mask, MODEL_MAX_ANCHORS);
    numbers_of(section, "scale_x_y", &reach, 1);
    anchors->reach = (float)reach;
    anchors->coding =
        integer_of(section, "new_coords", 0, 0, 1) ? CODING_SQUARE : CODING_EXPONENTIAL;
    anchors->classes = integer_of(section, "classes", 20, 1, MODEL_MAX_CHANNELS);
    anchors->count = masked ? masked : MIN(numbers / 2, MODEL_MAX_ANCHORS);
    if (!numbers || numbers % 2)
        REFUSE(section, "it needs anchors: pairs of width and height");
    for (int i = 0; i < anchors->count && !section->failed; i++) {
        int pair = masked ? whole_within(section, "mask", mask[i], 0, numbers / 2 - 1) : i;
        for (int side = 0; side < 2; side++)
            anchors->sizes[i][side] = (float)sizes[2 * pair + side];
    }
}

/* The last head decides. As in OpenCV, greedynms is by plain IoU. */
static void read_suppression(Section *section, Model *model)
{
    const char *text = text_of(section, "nms_kind", "default");
    char kind[16];
    snprintf(kind, sizeof kind, "%.*s", (int)strcspn(text, "#;"), text);
    double power = 0;
    if (strcmp(kind, "diounms") == 0) {
        power = 0.6;
        numbers_of(section, "beta_nms", &power, 1);
        if (power <= 0)
            REFUSE(section, "beta_nms must be over 0");
    } else if (strcmp(kind, "default") != 0 && strcmp(kind, "greedynms") != 0) {
        REFUSE(section, "nms_kind must be default, greedynms or diounms");
    }
    model->distance_power = (float)power;
}

/* Keys of Darknet's forks that would change a result, with the value at which they do not. */
static void refuse_extensions(Section *section)
{
    static const struct {
        const char *key, *harmless;
    } extensions[] = {
        {"dilation", "1"},      {"stride_x", ""},    {"stride_y", ""},
        {"antialiasing", "0"},  {"share_index", ""}, {"weights_type", "none"},
        {"maxpool_depth", "0"}, {"scale", "1"},      {"binary", "0"},
        {"xnor", "0"},          {"flipped", "0"},    {"scale_wh", "0"},
    };
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        const char *value = find_key(section, extensions[i].key);
        if (value && strcmp(value, extensions[i].harmless) != 0)
            REFUSE(section, "%s=%.60s is not supported", extensions[i].key, value);
    }
}

static bool take_layer(Model *model, Section *section)
{
    static const struct {
        const char *name;
        ModelLayerType type;
        void (*read)(Section *section, ModelLayer *layer);
    } types[] = {
        {"convolutional", MODEL_CONVOLUTION, read_convolutional},
        {"shortcut", MODEL_SUM, read_shortcut},
        {"route", MODEL_JOIN, read_route},
        {"maxpool", MODEL_POOL, read_maxpool},
        {"avgpool", MODEL_AVERAGE, NULL},
        {"scale_channels", MODEL_SCALING, read_scale_channels},
        {"upsample", MODEL_UPSAMPLING, read_upsample},
        {"dropout", MODEL_DROPOUT, NULL},
        {"yolo", MODEL_YOLO, read_yolo},
    };
    Nearest nearest = {.wanted = section->name};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        nearest_offer(&nearest, types[i].name);
        if (strcmp(section->name, types[i].name) != 0)
            continue;
        ModelLayer layer = {types[i].type, .sources = {section->index - 1}, .source_count = 1};
        refuse_extensions(section);
        if (types[i].read)
            types[i].read(section, &layer);
        if (layer.type == MODEL_YOLO)
            read_suppression(section, model);
        return !section->failed && model_add(model, layer, section->error);
    }
    return nearest_fail(&nearest, section->error, "this type of layer is unknown");
}

static bool take_section(Model *model, Section *section)
{
    LoomError *error = section->error;
    if (section->index >= 0)
        return take_layer(model, section) ||
               loom_fail_in(error, "%s:%d: layer %d, [%.60s]", model->label, section->line,
                            section->index, section->name);
    if (strcmp(section->name, "net") != 0 && strcmp(section->name, "network") != 0)
        REFUSE(section, "the first section must be [net]");
    model->input.width = integer_of(section, "width", 0, 1, LOOM_MAX_SIDE);
    model->input.height = integer_of(section, "height", 0, 1, LOOM_MAX_SIDE);
    model->input.channels = integer_of(section, "channels", 0, 1, MODEL_MAX_CHANNELS);
    model->letter_box = integer_of(section, "letter_box", 0, 0, 1);
    return !section->failed || loom_fail_in(error, "%s:%d", model->label, section->line);
}

/* As in Darknet, no white space counts. Letter case does not either. */
static void tidy(char *line)
{
    char *to = line;
    for (const char *from = line; *from; from++)
        if (!isspace((unsigned char)*from))
            *to++ = (char)tolower((unsigned char)*from);
    *to = '\0';
}

static bool take_line(Model *model, Section *section, char *line, int number)
{
    LoomError *error = section->error;
    if (*line == '[') {
        if (section->name && !take_section(model, section))
            return false;
        line[strcspn(line, "]")] = '\0';
        *section = (Section){line + 1, number, section->index + 1, .error = error};
        return true;
    }
    char *equals = strchr(line, '=');
    if (!equals || !section->name)
        return loom_fail(error, "%s:%d: expected %s", model->label, number,
                         section->name ? "KEY=VALUE or [SECTION]" : "[net]");
    if (section->count == MOST_KEYS)
        return loom_fail(error, "%s:%d: a section may have at most %d keys", model->label, number,
                         MOST_KEYS);
    *equals = '\0';
    section->entries[section->count].key = line;
    section->entries[section->count++].value = equals + 1;
    return true;
}

bool model_read_darknet(Model *model, LoomError *error)
{
    char *text = text_file_read(model->label, MODEL_MAX_BYTES, error);
    Section section = {.index = MODEL_INPUT - 1, .error = error};
    bool going = text;
    char *rest = text;
    for (int number = 1; going && rest; number++) {
        char *line = strsep(&rest, "\n");
        tidy(line);
        going = strchr("#;", *line) || take_line(model, &section, line, number);
    }
    going = going && (!section.name || take_section(model, &section));
    free(text);
    return going;
}
