/*
 * An ONNX file says neither what its output means nor how frames should be scaled. The usual
 * detectors are told apart by the shape of their output.
 */
#include <stdlib.h>
#include <string.h>

#include "data/boxes.h"
#include "model/cuts.h"
#include "model/onnx/import.h"

enum {
    FINEST_STRIDE = 8,
    IMAGENET_CLASSES = 1000,
    YOLOV5_ANCHORS = 3,
    YOLOX_REACH = 3, /* a label may take the cells within 1.5 of its centre */
    YOLO_GREY = 114,
    DETECTOR_SIDE = 640,
    OTHER_SIDE = 224,
};

static const char *metadata(const Onnx__Model *file, const char *key)
{
    for (size_t i = 0; i < file->n_metadata; i++)
        if (strcmp(file->metadata[i]->key, key) == 0)
            return file->metadata[i]->value;
    return "";
}

/* Ultralytics writes them as in Python: {0: 'person', 1: "children's bike"}. */
static const char *class_names(Import *import, const char *text)
{
    char *names = allocate(import, strlen(text) + 1, 1), *to = names;
    for (const char *end; (text = strpbrk(text, "'\"")) && (end = strchr(text + 1, *text));) {
        if (to > names)
            *to++ = ',';
        for (text++; text < end; text++)
            *to++ = *text == ',' ? ';' : *text;
        text++;
    }
    return to - names < LOOM_CLASS_NAMES_BYTES ? names : "";
}

/* The stride of the coarsest of three or four grids that have so many cells together, or 0. */
static int coarsest_stride(Extent input, int64_t cells)
{
    for (int stride = FINEST_STRIDE; stride <= 8 * FINEST_STRIDE; stride *= 2) {
        cells -= (int64_t)DIVIDE_UP(input.width, stride) * DIVIDE_UP(input.height, stride);
        if (!cells && stride >= 4 * FINEST_STRIDE)
            return stride;
    }
    return 0;
}

static void add_head(Import *import, int source, Anchors anchors)
{
    Extent extent = layer_extent(import, source);
    emit(import,
         (ModelLayer){MODEL_YOLO, .sources = {source}, .source_count = 1, .anchors = anchors},
         (Shape){4, {1, extent.channels, extent.height, extent.width}}, image_layout(4));
}

/* The convolution that gives only a grid's classes, as the last of what the grid joins; or NULL. */
static ModelLayer *class_predictor(const Model *model, int grid, int classes)
{
    const ModelLayer *join = &model->layers.items[grid];
    int last = join->type == MODEL_JOIN ? join->sources[join->source_count - 1] : MODEL_INPUT;
    ModelLayer *layer = last == MODEL_INPUT ? NULL : &model->layers.items[last];
    return layer && layer->type == MODEL_CONVOLUTION && layer->channels == classes &&
                   join->parts == 1 && layer->filter.groups <= 1
               ? layer
               : NULL;
}

/* Lets the heads, and their stack behind them, have the classes that a training gives them. */
static void free_classes(Model *model, int heads, int classes)
{
    ModelLayer *stack = &model->layers.items[model_last(model)];
    for (const ModelLayer *head = stack - heads; head < stack; head++)
        if (!class_predictor(model, head->sources[0], classes))
            return;
    for (ModelLayer *head = stack - heads; head < stack; head++) {
        ModelLayer *predictor = class_predictor(model, head->sources[0], classes);
        predictor->filter.per_class = predictor->only_classes = true;
        predictor->per_anchor = head->per_anchor = stack->per_anchor = 1;
    }
}

/* As YOLOX exports by default, the output only stacks its grids, which become the heads. */
static bool add_grid_heads(Import *import, int classes)
{
    Model *model = import->model;
    ModelLayer stack = model->layers.items[model_last(model)];
    if (!model_layer_stacks(model, &stack) || stack.source_count > MODEL_MAX_KEPT)
        return false;
    for (int i = 0; i < stack.source_count; i++)
        if (model_stride(model, stack.sources[i]) != FINEST_STRIDE << i)
            return false;
    model->layers.count--;
    for (int i = 0; i < stack.source_count; i++) {
        add_head(import, stack.sources[i],
                 (Anchors){1, classes, .reach = YOLOX_REACH, .coding = CODING_YOLOX});
        stack.sources[i] = model_last(model);
    }
    emit(import, stack, (Shape){2, {stack.extent.width, stack.channels}}, plain_layout(2));
    free_classes(model, stack.source_count, classes);
    return true;
}

static void recognise_detector(Import *import, int64_t rows, int64_t columns)
{
    Model *model = import->model;
    int yolox = coarsest_stride(model->input, rows);
    int yolov5 = rows % YOLOV5_ANCHORS ? 0 : coarsest_stride(model->input, rows / YOLOV5_ANCHORS);
    int yolov8 = coarsest_stride(model->input, columns);
    int64_t classes = yolox || yolov5 ? columns - ANCHOR_CLASSES : rows - ANCHOR_OBJECTNESS;
    if (!(yolox || yolov5 || yolov8) || classes < 1 || classes > MODEL_MAX_CHANNELS)
        return;
    int unit = yolox ? yolox : yolov5 ? yolov5 : yolov8;
    model->unit = model->input.width % unit || model->input.height % unit ? 1 : unit;
    model->letter_box = true;
    model->border = YOLO_GREY;
    model->top_left = model->blue_first = yolox;
    for (int colour = 0; yolox && colour < 3; colour++)
        model->deviation[colour] = 1.0F / 255;
    if (!yolox || !add_grid_heads(import, (int)classes))
        add_head(
            import, model_last(model),
            (Anchors){1, (int)classes, .coding = yolox || yolov5 ? CODING_ROWS : CODING_COLUMNS});
}

/* With anything between them. Returns how many there are, of which it stores at most `room`. */
static int read_numbers(const char *text, int room, float *values)
{
    int count = 0;
    for (char *end;; text = end, count++) {
        float value = strtof(text += strcspn(text, "-.0123456789"), &end);
        if (end == text)
            return count;
        if (count < room)
            values[count] = value;
    }
}

static void read_colours(Import *import, const Onnx__Model *file, const char *key, float *values)
{
    if (*metadata(file, key) && read_numbers(metadata(file, key), 3, values) < 3)
        refuse(import, "its metadata \"%s\" must have three numbers", key);
}

LoomSensor usual_size(Import *import, const Onnx__Model *file)
{
    const Onnx__Shape *output = port_shape(*file->graph->outputs);
    float sides[2] = {output && output->n_dimensions == 3 ? DETECTOR_SIDE : OTHER_SIDE};
    int count = read_numbers(metadata(file, "imgsz"), 2, sides);
    float height = sides[0], width = sides[count == 2];
    if (count > 2 || !(MIN(height, width) >= 1 && MAX(height, width) <= LOOM_MAX_SIDE))
        refuse(import, "its metadata \"imgsz\" must be a side, or a height and a width, of 1 to %d",
               LOOM_MAX_SIDE);
    return (LoomSensor){(int)width, (int)height};
}

static void recognise_classifier(Model *model)
{
    ModelLayer *last = &model->layers.items[model_last(model)];
    if (last->type == MODEL_CONVOLUTION && last->channels <= MODEL_MAX_CHANNELS)
        last->filter.per_class = true;
    if (last->channels == IMAGENET_CLASSES && model->input.channels == 3 && !*model->classes &&
        model->layers.items->type == MODEL_CONVOLUTION) {
        memcpy(model->mean, (float[]){0.485F, 0.456F, 0.406F}, sizeof model->mean);
        memcpy(model->deviation, (float[]){0.229F, 0.224F, 0.225F}, sizeof model->deviation);
    }
}

void follow_conventions(Import *import, const Onnx__Model *file)
{
    Model *model = import->model;
    const char *task = metadata(file, "task");
    model->classes = class_names(import, metadata(file, "names"));
    bool masks = false; /* a segmenter's extra channels would pass for classes */
    for (size_t i = 1; i < file->graph->n_outputs; i++) {
        const Onnx__Shape *shape = port_shape(file->graph->outputs[i]);
        masks |= shape && shape->n_dimensions == 4;
    }
    if (model->output.rank == 3 && model->output.sizes[0] == 1 && !masks &&
        (!*task || strcmp(task, "detect") == 0))
        recognise_detector(import, model->output.sizes[1], model->output.sizes[2]);
    if (model->output.rank == 2 && model->output.sizes[0] == 1)
        recognise_classifier(model);
    read_colours(import, file, "mean", model->mean);
    read_colours(import, file, "deviation", model->deviation);
}
