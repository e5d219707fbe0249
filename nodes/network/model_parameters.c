#include "model_parameters.h"

#include <stdlib.h>
#include <string.h>

#include "formats/safetensors.h"
#include "predictor.h"

static LoomParameter *declare_own(void *context, const LoomParameterSpec *spec, LoomError *error)
{
    ModelParameters *self = context;
    LoomParameter *parameter = loom_alloc(self->node, sizeof *parameter, error);
    if (!parameter || !LIST_ADD(&self->own, parameter, error))
        return NULL;
    parameter->count = shape_count(&spec->shape);
    parameter->values = pretrained_read(self->file, spec->name, &spec->shape, error);
    return parameter->values ? parameter : NULL;
}

static void release_own(void *context, LoomParameter *parameter)
{
    (void)context;
    free(parameter->values);
    parameter->values = NULL;
}

static bool belongs_to(const char *tensor, const char *owner)
{
    size_t length = strlen(owner);
    return strncmp(tensor, owner, length) == 0 && strrchr(tensor, '.') == tensor + length;
}

static const ModelLayer *owner_of(const Model *model, const char *tensor)
{
    const ModelLayer *layer = model->layers.items;
    for (int index = 0; index <= model_last(model); index++, layer++)
        if (belongs_to(tensor, layer->name) || belongs_to(tensor, layer->norm))
            return layer;
    return NULL;
}

static bool meets_input(const Model *model, const ModelLayer *layer)
{
    for (int source; (source = layer->sources[0]) != MODEL_INPUT;) {
        layer = &model->layers.items[source];
        if (layer->type != MODEL_BLOCKS && layer->type != MODEL_ELEMENTWISE)
            return false;
    }
    return true;
}

static bool begins_afresh(const ModelParameters *self, const ModelLayer *layer,
                          const LoomParameterSpec *spec)
{
    if (!self->file || !layer)
        return true;
    const LoomShape *stored = pretrained_shape(self->file, spec->name);
    bool differs = stored && !shapes_equal(stored, &spec->shape);
    if (meets_input(self->model, layer))
        return differs || self->role == ROLE_GRAFT;
    return differs && spec->per_class;
}

/*
 * A grey input gets what the same grey in every colour would have given. YOLOX's first layer reads
 * several pixels as channels, and expects levels up to 255 where other models expect 1.
 */
static float *merge_colours(const ModelParameters *self, const LoomParameterSpec *spec,
                            const LoomShape *stored, LoomError *error)
{
    float *values = pretrained_read(self->file, spec->name, stored, error);
    size_t colours = (size_t)(stored->sizes[1] / spec->shape.sizes[1]);
    size_t taps = (size_t)(stored->sizes[2] * stored->sizes[3]);
    float gain = self->model->top_left ? 1 / self->model->deviation[0] : 1;
    for (size_t i = 0; values && i < shape_count(&spec->shape); i++) {
        float sum = 0;
        for (size_t colour = 0; colour < colours; colour++)
            sum += values[(i / taps * colours + colour) * taps + i % taps];
        values[i] = gain * sum;
    }
    return values;
}

static bool takes_grey(const ModelParameters *self, const LoomParameterSpec *spec,
                       const LoomShape *stored)
{
    const ModelLayer *layer = owner_of(self->model, spec->name);
    if (!stored || self->role != ROLE_TRAIN || stored->rank != 4 || !layer ||
        !meets_input(self->model, layer))
        return false;
    LoomShape grey = *stored;
    grey.sizes[1] = model_channels(self->model, layer->sources[0]) / self->model->input.channels;
    return grey.sizes[1] && stored->sizes[1] > grey.sizes[1] &&
           stored->sizes[1] % grey.sizes[1] == 0 && shapes_equal(&grey, &spec->shape);
}

static LoomParameter *declare_trained(void *context, const LoomParameterSpec *spec,
                                      LoomError *error)
{
    ModelParameters *self = context;
    const ModelLayer *layer = owner_of(self->model, spec->name);
    if (layer && layer->per_anchor && loom_learns(self->node) && !loom_round(self->node).step)
        return declare_predictor(self, layer, spec, error);
    const LoomShape *stored = self->file ? pretrained_shape(self->file, spec->name) : NULL;
    LoomParameterSpec started = *spec;
    float *values = NULL;
    bool grey = takes_grey(self, spec, stored);
    if ((grey || !begins_afresh(self, layer, spec)) &&
        !(values = grey ? merge_colours(self, spec, stored, error)
                        : pretrained_read(self->file, spec->name, &spec->shape, error)))
        return NULL;
    started.start = values;
    LoomParameter *parameter = loom_parameter(self->node, &started, error);
    free(values);
    return parameter;
}

static void release_trained(void *context, LoomParameter *parameter)
{
    loom_parameter_release(((ModelParameters *)context)->node, parameter);
}

bool model_parameters_open(ModelParameters *parameters, const char *path, LoomError *error)
{
    parameters->file = pretrained_open(parameters->model, path, error);
    size_t next = 0;
    for (const char *name; parameters->file && (name = pretrained_unused(parameters->file, &next));)
        if (!loom_pass_over(parameters->node, path, name, error))
            return false;
    return parameters->file;
}

ParameterSource model_parameters(ModelParameters *parameters)
{
    if (parameters->role == ROLE_FROZEN)
        return (ParameterSource){declare_own, release_own, parameters};
    return (ParameterSource){declare_trained, release_trained, parameters};
}

void model_parameters_free(ModelParameters *parameters)
{
    for (size_t i = 0; i < parameters->own.count; i++)
        free(parameters->own.items[i]->values);
    free(parameters->own.items);
    pretrained_close(parameters->file);
}
