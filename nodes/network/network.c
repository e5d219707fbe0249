/* A range of a described network's layers. It begins where its input's stream stopped. */
#include <evloom/classes.h>

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../common/network_node.h"
#include "base/numbers.h"
#include "base/shipped.h"
#include "class_count.h"
#include "model/build.h"
#include "model/heads.h"
#include "model/names.h"
#include "model/ports.h"
#include "model_parameters.h"
#include "stored_length.h"

enum {
    UNTIL_END,
    UNTIL_FRONT,
    UNTIL_MIDDLE
};
enum {
    START_COPY,
    START_RANDOM
};

typedef struct {
    LoomNetworkNode base;
    const char *name, *result, *pretrained, *cut, *classes, *fingerprint;
    int role, until, start;
    int64_t wider;
    Model model;
    ModelParameters parameters;
    Building building;
} Described;

static const LoomOption options[] = {
    LOOM_INPUT(Described, name, "model", NULL,
               "an .onnx, a Darknet .cfg, a .json description, or lenet, resnet18, resnet34, small "
               "or yolo_fastest",
               .recorded = true),
    RESULT_OPTION(Described),
    LOOM_INPUT(Described, pretrained, "pretrained", "",
               "its .weights or .safetensors, which evloom may have trained; by default the .onnx "
               "itself, or the file of that name beside the model"),
    LOOM_CHOICE(Described, role, "role", "frozen",
                "a teacher that keeps its pretrained values, a network that the graph trains and "
                "stores, or such a one as a new front for another kind of input",
                .choices = "frozen|train|graft"),
    LOOM_CHOICE(Described, until, "until", "end", "the part after which it stops",
                .choices = "end|front|middle"),
    LOOM_TEXT(Described, cut, "cut", "",
              "the number or name of the front's or middle's last layer; by default a good one",
              .recorded = true),
    LOOM_CHOICE(Described, start, "start", "copy",
                "whether training begins from the pretrained values", .choices = "copy|random",
                .unbound = true),
    LOOM_INTEGER(Described, wider, "wider", "1",
                 "multiplies a graft's channels; it then starts at random", .min = 1, .max = 8,
                 .recorded = true),
    LOOM_TEXT(Described, classes, "classes", "",
              "the classes, between commas; training takes them from its data", .recorded = true),
    LOOM_TEXT(Described, fingerprint, "fingerprint", "",
              "the hash that a frozen network's values must have; training records it",
              .recorded = true),
    LOOM_PRECISION_OPTION(Described, base),
    {0},
};

static bool choose_range(Described *self, const LoomStream *input, LoomError *error)
{
    const Model *model = &self->model;
    Building *building = &self->building;
    *building = (Building){model, input->layers, model_last(model), .wider = (int)self->wider,
                           .unfolds = model->onnx && self->role == ROLE_GRAFT};
    const char *cut = self->cut && *self->cut ? self->cut : NULL;
    if (input->layers < 0 || input->layers > model_last(model))
        return loom_fail(error, "its input comes from another model than %s", model->label);
    if (input->layers && (self->until == UNTIL_FRONT || self->role == ROLE_GRAFT))
        return loom_fail(error, "a front cannot follow another part of a network");
    if (self->wider > 1 && self->role != ROLE_GRAFT)
        return loom_fail(error, "only a graft can be wider");
    if (self->until == UNTIL_END)
        return !cut || loom_fail(error, "a cut needs until=front or until=middle");
    if (self->until == UNTIL_FRONT
            ? !model_front_cut(model, cut, &building->last, error)
            : !model_middle_cut(model, building->first, cut, &building->last, error))
        return false;
    self->cut = arena_printf(&self->base.network->arena, error, "%d", building->last);
    return self->cut;
}

static bool open_pretrained(Described *self, LoomNode *node, LoomError *error)
{
    const Model *model = &self->model;
    bool frozen = self->role == ROLE_FROZEN;
    if (!frozen &&
        (self->start == START_RANDOM || self->wider > 1 || loom_stored_shape(node, "?*", NULL)))
        return true;
    char beside[PATH_MAX];
    const char *path = self->pretrained && *self->pretrained
                           ? shipped_weights(self->pretrained, &self->base.network->arena)
                           : NULL;
    bool needed = self->role != ROLE_TRAIN;
    if (!path && model->onnx)
        path = model->label;
    if (!path &&
        model_sibling(model, model->darknet ? ".weights" : ".safetensors", beside, sizeof beside) &&
        (needed || access(beside, F_OK) == 0))
        path = beside;
    if (!path && !needed && model->darknet)
        loom_warn(node, "%s has no .weights beside it, so it starts from random values",
                  model->label);
    if (!path)
        return !needed || loom_fail(error, "%s needs its trained values: give `pretrained`%s",
                                    model->label, frozen ? "" : ", or start=random");
    return model_parameters_open(&self->parameters, path, error);
}

/* What was trained beside a frozen network suits no other, even one of the same shape. */
static bool check_fingerprint(Described *self, LoomNode *node, LoomError *error)
{
    const char *expected = self->fingerprint ? self->fingerprint : "";
    if (self->role != ROLE_FROZEN || (!*expected && !loom_round(node).steps))
        return true;
    uint64_t hash = 0;
    if (!pretrained_fingerprint(self->parameters.file, &hash, error))
        return false;
    self->fingerprint = arena_printf(&self->base.network->arena, error, "%016" PRIx64, hash);
    return self->fingerprint &&
           (!*expected || strcmp(expected, self->fingerprint) == 0 ||
            loom_fail(error,
                      "the weights were trained with another teacher than this %s: its values "
                      "have the fingerprint %s, not %.40s",
                      self->model.label, self->fingerprint, expected));
}

/* The last layer of the range that has outputs for each class, or NULL. */
static const ModelLayer *find_predictor(const Described *self)
{
    for (int index = self->building.last; index >= self->building.first; index--) {
        const ModelLayer *layer = &self->model.layers.items[index];
        if (layer->type == MODEL_CONVOLUTION && layer->filter.per_class)
            return layer;
    }
    return NULL;
}

/* The names of the classes that a detector's values are for: the weights', else the file's. */
static bool find_known_classes(Described *self, const char *bias, int count, LoomError *error)
{
    char names[LOOM_CLASS_NAMES_BYTES] = "";
    const char *known =
        self->parameters.file ? pretrained_classes(self->parameters.file, bias) : self->classes;
    if (!*known && self->parameters.file && !names_find(&self->model, count, names, error))
        return false;
    self->parameters.known_classes =
        arena_printf(&self->base.network->arena, error, "%s", *known ? known : names);
    return self->parameters.known_classes;
}

/* The names come from the data in training, and their number from the stored tensor otherwise. */
static bool choose_classes(Described *self, LoomNode *node, const LoomStream *input,
                           LoomError *error)
{
    const ModelLayer *last = find_predictor(self);
    if (!last)
        return true;
    char bias[PARAMETER_NAME_BYTES];
    join_names(bias, last->name, "bias");
    bool trained = self->role != ROLE_FROZEN;
    int64_t stored = trained ? stored_length(node, bias, bias, bias) : 0;
    bool learns = trained && (loom_learns(node) || !stored);
    const LoomShape *shape =
        self->parameters.file ? pretrained_shape(self->parameters.file, bias) : NULL;
    if (shape && shape->rank == 1)
        stored = shape->sizes[0];
    stored = model_classes_of(last, stored);
    self->classes = self->classes ? self->classes : "";
    if (last->per_anchor && !find_known_classes(self, bias, (int)stored, error))
        return false;
    bool as_many = loom_class_count(input->classes) == stored;
    /* A detector knows its own classes, and so also names the numbered ones of its data. */
    if (last->per_anchor && (!learns || (as_many && !loom_classes_are_named(input->classes))))
        self->classes = *self->classes ? self->classes : self->parameters.known_classes;
    else if (*input->classes && (learns || (!loom_given(node, "classes") && as_many)) &&
             !(self->classes =
                   arena_printf(&self->base.network->arena, error, "%s", input->classes)))
        return false;
    self->parameters.classes = self->classes;
    KnownClasses known = {
        self->classes,
        bias,
        stored,
        .may_differ = learns,
        .fresh = model_classes_of(last, last->channels),
        .most = model_classes_of(last, MODEL_MAX_CHANNELS -
                                           MODEL_MAX_CHANNELS % MAX(last->per_anchor, 1))};
    self->building.classes = count_classes(known, error);
    return self->building.classes;
}

/* The first layer's own values have the last word, since they may have been trained on others. */
static bool check_channels(const Described *self, const LoomStream *input, LoomError *error)
{
    const Model *model = &self->model;
    if (input->layers || self->role != ROLE_FROZEN)
        return true;
    char weight[PARAMETER_NAME_BYTES];
    const ModelLayer *first = model->layers.items;
    const LoomShape *shape =
        pretrained_shape(self->parameters.file, join_names(weight, first->name, "weight"));
    bool told =
        shape && shape->rank == 4 && first->type == MODEL_CONVOLUTION && first->filter.groups <= 1;
    int channels = told ? (int)shape->sizes[1] : model->input.channels;
    return input->channels == channels ||
           loom_fail(error, "%s takes %d channels, and its input has %d", model->label, channels,
                     input->channels);
}

static bool take_inputs(Described *self, const LoomStream *inputs, LoomError *error)
{
    const Model *model = &self->model;
    int layers[MODEL_PORTS];
    int count = model_input_layers(model, self->building.first - 1, inputs, layers, error);
    for (int port = 0; port < count; port++) {
        const LoomStream *input = &inputs[port];
        Extent extent = {input->width, input->height, input->channels};
        if (!extent_floats(extent))
            return loom_fail(error, "input %s is empty", model_ports[port].name);
        if (!(*built(&self->building, layers[port]) = network_input(self->base.network, extent)))
            return false;
    }
    return count;
}

static bool give_outputs(Described *self, LoomNode *node, LoomStream *outputs, LoomError *error)
{
    const Model *model = &self->model;
    int last = self->building.last;
    int layers[MODEL_PORTS];
    int count = model_port_layers(model, last, layers, error);
    int ports = MODEL_PORTS;
    while (ports > 1 && !loom_wanted(node, ports - 1))
        ports--;
    self->base.runner->empty_ports = MAX(ports - count, 0);
    LoomTensor *tensors[MODEL_PORTS];
    for (int port = 0; port < count; port++)
        tensors[port] = *built(&self->building, layers[port]);
    if (!count || !loom_network_end(&self->base, tensors, MIN(ports, count), outputs))
        return false;
    for (int port = 0; port < ports; port++) {
        LoomStream *output = &outputs[port];
        output->layers = last < model_last(model) ? last + 1 : 0;
        if (port < count)
            output->stride = model_stride(model, layers[port]);
        else
            output->width = output->height = output->channels = 0;
    }
    return !self->building.classes || loom_classes_copy(outputs->classes, self->classes, error);
}

static bool build(Described *self, LoomNode *node, LoomError *error)
{
    if (model_build(&self->building, self->base.network))
        return true;
    if (self->role == ROLE_TRAIN && loom_learns(node))
        heads_check_trainable(&self->model, error); /* the likelier cause */
    return false;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    Described *self = state;
    LoomNetwork *network = loom_network_begin(&self->base, node, inputs, 0, NULL, error);
    if (!network)
        return false;
    self->parameters = (ModelParameters){node, &self->model, .role = (Role)self->role};
    network->parameters = model_parameters(&self->parameters);
    self->base.runner->frozen = self->role == ROLE_FROZEN;
    int64_t stride = inputs->layers ? inputs->stride : 1;
    LoomSensor size = {(int)MIN(inputs->width * stride, INT32_MAX),
                       (int)MIN(inputs->height * stride, INT32_MAX)};
    if (!model_read_for(&self->model, self->name, (ModelChoices){size, self->result}, error))
        return false;
    if (self->role == ROLE_TRAIN && loom_learns(node) &&
        self->model.layers.items[model_last(&self->model)].type == MODEL_SOFTMAX)
        loom_warn(node,
                  "%s ends in a softmax, but a classifier's loss takes logits; export it without",
                  self->model.label);
    return choose_range(self, inputs, error) && take_inputs(self, inputs, error) &&
           open_pretrained(self, node, error) && check_channels(self, inputs, error) &&
           check_fingerprint(self, node, error) && choose_classes(self, node, inputs, error) &&
           build(self, node, error) && give_outputs(self, node, outputs, error);
}

static void stop(void *state)
{
    Described *self = state;
    loom_network_stop(state);
    model_parameters_free(&self->parameters);
    model_free(&self->model);
}

LOOM_NODE(network, Described,
          .about = "Runs or trains a network from ONNX, a Darknet .cfg or JSON, or a part of one.",
          .inputs = model_ports, .outputs = model_ports, .options = options,
          .traits = LOOM_STATELESS, .start = start, .process = loom_network_process,
          .backward = loom_network_backward, .stop = stop);
