#include "predictor.h"

#include <stdlib.h>
#include <string.h>

#include "class_count.h"
#include "data/boxes.h"
#include "formats/safetensors.h"

typedef struct {
    float *values; /* NULL if there is nothing to start from */
    int classes;
} Known;

static bool read_known(const ModelParameters *self, const ModelLayer *layer,
                       const LoomParameterSpec *spec, Known *known, LoomError *error)
{
    LoomShape stored = {0}, shape = spec->shape;
    const LoomShape *pretrained = self->file ? pretrained_shape(self->file, spec->name) : NULL;
    if (!self->file && !loom_stored_shape(self->node, spec->name, &stored))
        return true;
    stored = pretrained ? *pretrained : stored;
    known->classes = stored.rank ? model_classes_of(layer, stored.sizes[0]) : 0;
    if (known->classes) /* otherwise reading says what is wrong */
        shape.sizes[0] = stored.sizes[0];
    known->values = self->file ? pretrained_read(self->file, spec->name, &shape, error)
                               : memory_new(shape_count(&shape) * sizeof(float), error);
    return known->values &&
           (self->file || loom_stored_values(self->node, spec->name, &shape, known->values, error));
}

/* A new class starts from zeros, which leave its score to the objectness. */
static bool take_rows(const ModelParameters *self, const ModelLayer *layer, Known known,
                      const LoomShape *shape, float *values, LoomError *error)
{
    int classes = model_classes_of(layer, shape->sizes[0]);
    int *rows = loom_alloc(self->node, (size_t)classes * sizeof *rows, error);
    if (!rows)
        return false;
    match_classes(self->known_classes, known.classes, self->classes, classes, rows);
    size_t length = shape_count(shape) / (size_t)shape->sizes[0], bytes = length * sizeof(float);
    size_t terms = (size_t)model_box_terms(layer);
    for (int anchor = 0; anchor < layer->per_anchor; anchor++) {
        const float *from = known.values + (size_t)anchor * (terms + known.classes) * length;
        values = mempcpy(values, from, terms * bytes);
        for (int id = 0; id < classes; id++, values += length)
            if (rows[id] < 0)
                memset(values, 0, bytes);
            else
                memcpy(values, from + (terms + (size_t)rows[id]) * length, bytes);
    }
    return true;
}

LoomParameter *declare_predictor(const ModelParameters *parameters, const ModelLayer *layer,
                                 const LoomParameterSpec *spec, LoomError *error)
{
    Known known = {0};
    LoomParameter *parameter = read_known(parameters, layer, spec, &known, error)
                                   ? loom_parameter(parameters->node, spec, error)
                                   : NULL;
    if (parameter && known.values &&
        !take_rows(parameters, layer, known, &spec->shape, parameter->values, error))
        parameter = NULL;
    if (parameter && !known.values && spec->shape.rank == 1 && !layer->only_classes)
        for (size_t at = ANCHOR_OBJECTNESS; at < parameter->count;
             at += parameter->count / layer->per_anchor)
            parameter->values[at] = LOOM_UNLIKELY_LOGIT;
    free(known.values);
    return parameter;
}
