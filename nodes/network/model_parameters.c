#include "model_parameters.h"

#include <stdlib.h>
#include <string.h>

#include "formats/safetensors.h"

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

static bool begins_afresh(const ModelParameters *self, const LoomParameterSpec *spec)
{
    if (!self->file)
        return true;
    const LoomShape *stored = pretrained_shape(self->file, spec->name);
    bool differs = stored && !shapes_equal(stored, &spec->shape);
    const ModelLayer *layer = self->model->layers.items;
    for (int index = 0; index <= model_last(self->model); index++, layer++)
        if (layer->sources[0] == MODEL_INPUT &&
            (belongs_to(spec->name, layer->name) || belongs_to(spec->name, layer->norm)))
            return differs || self->role == ROLE_GRAFT;
    return differs && spec->per_class;
}

static LoomParameter *declare_trained(void *context, const LoomParameterSpec *spec,
                                      LoomError *error)
{
    ModelParameters *self = context;
    LoomParameterSpec started = *spec;
    float *values = NULL;
    if (!begins_afresh(self, spec) &&
        !(values = pretrained_read(self->file, spec->name, &spec->shape, error)))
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
