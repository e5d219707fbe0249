#include "model/cuts.h"

#include <stdlib.h>

#include "base/numbers.h"

/* The paper's best cuts end the stages at these strides. */
enum {
    FRONT_STRIDE = 8,
    MIDDLE_STRIDE = 16
};

int model_kept(const Model *model, int cut, int kept[MODEL_MAX_KEPT])
{
    bool room[MODEL_MAX_LAYERS + 1] = {0};
    bool *needed = room - MODEL_INPUT;
    for (int index = 0; index <= model_last(model); index++) {
        const ModelLayer *layer = &model->layers.items[index];
        needed[index] = layer->type == MODEL_YOLO;
        if (layer->type == MODEL_STATE && (index <= cut) != (layer->carried <= cut)) {
            kept[0] = MIN(index, layer->carried);
            return MODEL_MAX_KEPT + 1;
        }
        for (int i = 0; index > cut && i < layer->source_count; i++)
            needed[layer->sources[i]] = true;
    }
    int count = 0;
    for (int index = MODEL_INPUT; index < cut; index++)
        if (needed[index] && count++ < MODEL_MAX_KEPT)
            kept[count - 1] = index;
    return count;
}

bool model_front_can_end(const Model *model, int cut)
{
    int kept[MODEL_MAX_KEPT];
    int first = 0;
    while (model->layers.items[first].type != MODEL_CONVOLUTION)
        first++;
    return cut >= first && cut < model_last(model) && model_kept(model, cut, kept) == 0;
}

static bool middle_can_end(const Model *model, int cut)
{
    int kept[MODEL_MAX_KEPT];
    return model_kept(model, cut, kept) <= MODEL_MAX_KEPT;
}

/* The layers among which one end is looked for. */
typedef struct {
    const Model *model;
    const char *part;
    int first, stride, advised;
    bool (*can_end)(const Model *model, int cut);
} Search;

/* The end of the last stage within the stride: its last sum, or else its last layer. In ONNX, a
 * join after that sum shows that the stage goes on. */
static int pick(const Search *search)
{
    const ModelLayer *layers = search->model->layers.items;
    int best = MODEL_INPUT;
    for (int cut = search->first; cut < model_last(search->model); cut++) {
        const ModelLayer *layer = &layers[cut];
        /* An average on a side branch is squeeze and excitation, and not the network's end. */
        bool past = layer->stride > search->stride ||
                    (layer->type == MODEL_AVERAGE && model_front_can_end(search->model, cut)) ||
                    layer->type == MODEL_UPSAMPLING || layer->type == MODEL_YOLO;
        if (past && best >= 0)
            break;
        if (search->can_end(search->model, cut) &&
            (best < 0 || layer->stride > layers[best].stride || layer->type == MODEL_SUM ||
             layers[best].type != MODEL_SUM || (search->model->onnx && layer->type == MODEL_JOIN)))
            best = cut;
    }
    return best;
}

/* MODEL_INPUT if there is none. */
static int nearest_valid(const Search *search, long wanted)
{
    int nearest = MODEL_INPUT;
    for (int cut = search->first; cut <= model_last(search->model); cut++)
        if (search->can_end(search->model, cut) &&
            (nearest < 0 || labs(cut - wanted) < labs(nearest - wanted)))
            nearest = cut;
    return nearest;
}

static bool refuse(const Search *search, long wanted, int nearest, LoomError *error)
{
    const Model *model = search->model;
    int kept[MODEL_MAX_KEPT];
    if (wanted < search->first || wanted >= model_last(model) ||
        !model_kept(model, (int)wanted, kept))
        loom_fail(error, "it lies outside the layers that the %s can span", search->part);
    else
        loom_fail(error, "later layers read layer %d", kept[0]);
    LoomError cause = *error;
    return loom_fail(error,
                     "the %s of %s cannot end at layer %ld: %s; the nearest valid cut is %d "
                     "(`evloom layers` lists them)",
                     search->part, model->label, wanted, cause.text, nearest);
}

static bool settle(const Search *search, const char *wanted, int *cut, LoomError *error)
{
    const Model *model = search->model;
    long number = search->advised >= MAX(search->first, 1) ? search->advised : pick(search);
    if (wanted) {
        char *end;
        number = strtol(wanted, &end, 10);
        number = MIN(MAX(number, -INT32_MAX), INT32_MAX);
        if (*end && (number = model_find(model, wanted)) == MODEL_INPUT)
            return loom_fail(error, "%s has no layer \"%s\"", model->label, wanted);
    }
    *cut = nearest_valid(search, number);
    if (*cut < 0)
        return loom_fail(error, "%s has no layer at which the %s can end", model->label,
                         search->part);
    return *cut == number || !wanted || refuse(search, number, *cut, error);
}

bool model_front_cut(const Model *model, const char *wanted, int *cut, LoomError *error)
{
    Search search = {model, "front", 0, FRONT_STRIDE, model->cuts[0], model_front_can_end};
    return settle(&search, wanted, cut, error);
}

/*
 * The layer at which a neck, having come back up to this stride, turns down again; or 0. The finest
 * head reads it, so a middle that ends there weighs a graft's errors as the boxes will.
 */
static int neck_turn(const Model *model, int stride)
{
    bool came_back = false;
    for (int index = 0; index <= model_last(model); index++) {
        const ModelLayer *layer = &model->layers.items[index];
        came_back |= layer->type == MODEL_UPSAMPLING && layer->stride == stride;
        if (came_back && layer->type == MODEL_CONVOLUTION && layer->stride > stride &&
            model_stride(model, layer->sources[0]) == stride)
            return layer->sources[0];
    }
    return 0;
}

bool model_middle_cut(const Model *model, int first, const char *wanted, int *cut, LoomError *error)
{
    int stride = first > 0 ? model->layers.items[first - 1].stride : 1;
    int advised = model->onnx ? neck_turn(model, stride) : model->cuts[1];
    Search search = {model,   "middle",      first, MAX(MIDDLE_STRIDE, 2 * stride),
                     advised, middle_can_end};
    return settle(&search, wanted, cut, error);
}
