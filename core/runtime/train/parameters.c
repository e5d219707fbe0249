#include "runtime/train/parameters.h"

#include <fnmatch.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "graph/patterns.h"

enum {
    SLICE_VALUES = 1 << 15
};

/* ---- Loading ---- */

static bool load(const Safetensors *file, const char *prefix, const Parameter *parameter,
                 float *values, LoomError *error)
{
    char name[WIRE_NAME_BYTES];
    snprintf(name, sizeof name, "%s%s", prefix, parameter->name);
    const char *path = safetensors_path(file);
    const StoredTensor *tensor = safetensors_find(file, name);
    return stored_tensor_check(path, name, tensor, &parameter->shape, error) &&
           safetensors_read_floats(file, tensor, values, error) &&
           (isfinite(squared_norm(values, tensor->count)) ||
            loom_fail(error, "%s: tensor %s has a value that is not finite", path, name));
}

/* Training may add a node to a trained model, or give it other classes. */
static bool begins_afresh(Parameters *parameters, const LoomParameterSpec *spec, bool learns,
                          const char *name)
{
    const Safetensors *weights = parameters->training->stored.weights;
    if (!weights || !learns)
        return !weights;
    const StoredTensor *tensor = safetensors_find(weights, name);
    if (tensor)
        return spec->per_class && !shapes_equal(&tensor->shape, &spec->shape);
    if (parameters_stored_shape(parameters, "?*", NULL))
        return false;
    if (!parameters->told_fresh)
        reporter_warn(parameters->reporter,
                      "%s has nothing for it, so it starts as without that file",
                      safetensors_path(weights));
    parameters->told_fresh = true;
    return true;
}

static bool fill_values(Parameters *parameters, const LoomParameterSpec *spec, bool learns,
                        Parameter *parameter, LoomError *error)
{
    const Stored *stored = &parameters->training->stored;
    float *values = parameter->shown.values;
    if (stored->checkpoint)
        return load(stored->checkpoint, "", parameter, values, error);
    if (!begins_afresh(parameters, spec, learns, parameter->name))
        return load(stored->weights, "", parameter, values, error);
    uint64_t key =
        key_from_name(node_seed(parameters->training->plan, parameters->owner), spec->name);
    for (size_t i = 0; i < parameter->shown.count; i++)
        values[i] = spec->start
                        ? spec->start[i]
                        : spec->centre + spec->spread * (float)(2 * loom_uniform(key, i) - 1);
    return true;
}

static float *new_moment(Parameters *parameters, const char *prefix, const Parameter *parameter,
                         LoomError *error)
{
    const Safetensors *checkpoint = parameters->training->stored.checkpoint;
    float *moment = arena_alloc(parameters->arena, parameter->shown.count * sizeof(float), error);
    return moment && checkpoint && !load(checkpoint, prefix, parameter, moment, error) ? NULL
                                                                                       : moment;
}

static bool make_trainable(Parameters *parameters, Parameter *parameter, LoomError *error)
{
    parameters->trained++;
    parameter->shown.gradient =
        arena_alloc(parameters->arena, parameter->shown.count * sizeof(float), error);
    if (!parameter->shown.gradient)
        return false;
    parameter->mean = new_moment(parameters, STORED_MEAN, parameter, error);
    if (!parameter->mean || parameters->training->settings.optimiser.method == OPTIMISER_SGD)
        return parameter->mean;
    parameter->square = new_moment(parameters, STORED_SQUARE, parameter, error);
    return parameter->square;
}

static const Parameter *find_parameter(const Parameters *parameters, const char *name)
{
    const Parameter *parameter = parameters->first;
    while (parameter && strcmp(parameter->name, name) != 0)
        parameter = parameter->next;
    return parameter;
}

LoomParameter *parameters_add(Parameters *parameters, const LoomParameterSpec *spec, bool learns,
                              LoomError *error)
{
    Parameter *parameter = arena_alloc(parameters->arena, sizeof *parameter, error);
    const char *name =
        arena_printf(parameters->arena, error, "%s.%s", parameters->owner->origin, spec->name);
    if (!parameter || !name)
        return NULL;
    if (find_parameter(parameters, name)) {
        loom_fail(error, "it declares the parameter %s twice", spec->name);
        return NULL;
    }
    *(parameters->last ? &parameters->last->next : &parameters->first) = parameter;
    parameters->last = parameter;
    parameters->count++;

    size_t count = shape_count(&spec->shape);
    *parameter = (Parameter){.shown.count = count, .name = name, .shape = spec->shape};
    parameter->shown.values = memory_new(count * sizeof(float), error);
    if (!parameter->shown.values)
        return NULL;
    memset(parameter->shown.values + count, 0, MEMORY_ALIGNMENT);
    bool ready = fill_values(parameters, spec, learns, parameter, error) &&
                 (spec->statistic || !learns || make_trainable(parameters, parameter, error));
    return ready ? &parameter->shown : NULL;
}

void parameters_release(Parameters *parameters, LoomParameter *parameter)
{
    if (parameters->training->settings.steps)
        return;
    free(parameter->values);
    parameter->values = NULL;
    parameters->released = true;
}

/* The tensor's name within this node, or NULL if it is another's. */
static const char *own_name(const PlanNode *node, const StoredTensor *tensor)
{
    size_t length = strlen(node->origin);
    bool own = strncmp(tensor->name, node->origin, length) == 0 && tensor->name[length] == '.';
    return own ? tensor->name + length + 1 : NULL;
}

static const StoredTensor *list_weights(const Parameters *parameters, size_t *count)
{
    *count = 0;
    return parameters->training->stored.weights
               ? safetensors_list(parameters->training->stored.weights, count)
               : NULL;
}

bool parameters_stored_shape(const Parameters *parameters, const char *pattern, LoomShape *shape)
{
    size_t count;
    const StoredTensor *tensors = list_weights(parameters, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name =
            *pattern == '*' ? tensors[i].name : own_name(parameters->owner, &tensors[i]);
        if (name && fnmatch(pattern, name, FNM_PATHNAME) == 0) {
            if (shape)
                *shape = tensors[i].shape;
            return true;
        }
    }
    return false;
}

bool parameters_stored_values(const Parameters *parameters, const char *name,
                              const LoomShape *shape, float *values, LoomError *error)
{
    char prefix[WIRE_NAME_BYTES];
    snprintf(prefix, sizeof prefix, "%s.", parameters->owner->origin);
    if (!parameters->training->stored.weights)
        return loom_fail(error, "there are no weights to take %s from", name);
    return load(parameters->training->stored.weights, prefix,
                &(Parameter){.name = name, .shape = *shape}, values, error);
}

bool tensor_check_unused(const Plan *plan, const char *path, const char *tensor, LoomError *error)
{
    return patterns_match(plan->unused, tensor) ||
           loom_fail(error,
                     "%.500s has the tensor %.150s, which nothing here uses, so it is for another "
                     "model or variant; to leave tensors out on purpose, give unused='%.*s*'",
                     path, tensor, (int)MIN(strcspn(tensor, ".") + 1, 150), tensor);
}

/* PyTorch's integer counters are no weights, nor is what a checkpoint keeps under KIND/. */
static bool is_weight(const StoredTensor *tensor)
{
    return strchr(tensor->dtype, 'F') && !strchr(tensor->name, '/');
}

static bool check_all_used(const Parameters *parameters, LoomError *error)
{
    size_t count;
    const StoredTensor *tensors = list_weights(parameters, &count);
    for (size_t i = 0; i < count; i++)
        if (own_name(parameters->owner, &tensors[i]) && is_weight(&tensors[i]) &&
            !find_parameter(parameters, tensors[i].name) &&
            !tensor_check_unused(parameters->training->plan,
                                 safetensors_path(parameters->training->stored.weights),
                                 tensors[i].name, error))
            return false;
    return true;
}

bool parameters_check_owners(const Plan *plan, const Safetensors *weights, LoomError *error)
{
    size_t count = 0;
    const StoredTensor *tensors = weights ? safetensors_list(weights, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        bool settled = !is_weight(&tensors[i]);
        for (int node = 0; !settled && node < plan->node_count; node++)
            settled = own_name(&plan->nodes[node], &tensors[i]);
        if (!settled &&
            !tensor_check_unused(plan, safetensors_path(weights), tensors[i].name, error))
            return false;
    }
    return true;
}

/* ---- Training ---- */

/* Fills `slices` unless it is NULL, and returns their number. */
static size_t cut_slices(const Parameters *parameters, Slice *slices)
{
    size_t count = 0;
    for (const Parameter *whole = parameters->first; whole; whole = whole->next) {
        const LoomParameter *shown = &whole->shown;
        for (size_t at = 0; shown->gradient && at < shown->count; at += SLICE_VALUES, count++) {
            Trainable part = {MIN(SLICE_VALUES, shown->count - at), shown->values + at,
                              shown->gradient + at, whole->mean + at,
                              whole->square ? whole->square + at : NULL};
            if (slices)
                slices[count] = (Slice){.whole = whole, .part = part};
        }
    }
    return count;
}

bool parameters_after_start(Parameters *parameters, LoomError *error)
{
    if (!check_all_used(parameters, error))
        return false;
    if (parameters->released)
        malloc_trim(0);
    parameters->slices =
        arena_alloc(parameters->arena, cut_slices(parameters, NULL) * sizeof(Slice), error);
    if (parameters->slices)
        parameters->slice_count = cut_slices(parameters, parameters->slices);
    return parameters->slices;
}

/* Waking another core costs more than a few small tensors do. */
static void for_each_slice(const Parameters *parameters, void (*work)(void *, size_t),
                           void *context)
{
    if (parameters->slice_count > (size_t)parameters->trained)
        cores_split(parameters->slice_count, work, context);
    else
        for (size_t i = 0; i < parameters->slice_count; i++)
            work(context, i);
}

static void measure_slice(void *slices, size_t index)
{
    Slice *slice = (Slice *)slices + index;
    slice->squared_norm = squared_norm(slice->part.gradient, slice->part.count);
}

bool parameters_squared_norm(Parameters *parameters, double *sum, LoomError *error)
{
    for_each_slice(parameters, measure_slice, parameters->slices);
    *sum = 0;
    for (size_t i = 0; i < parameters->slice_count; i++) {
        *sum += parameters->slices[i].squared_norm;
        if (!isfinite(*sum))
            return loom_fail(error, "the gradient of %s is not finite",
                             parameters->slices[i].whole->name);
    }
    return true;
}

typedef struct {
    const OptimiserSettings *settings;
    const Update *update;
    const Slice *slices;
} Updating;

static void update_slice(void *context, size_t index)
{
    const Updating *updating = context;
    optimiser_update(updating->settings, updating->update, &updating->slices[index].part);
}

void parameters_update(Parameters *parameters, const Update *update)
{
    Updating updating = {&parameters->training->settings.optimiser, update, parameters->slices};
    for_each_slice(parameters, update_slice, &updating);
    parameters->version++;
}

void parameters_free(Parameters *parameters)
{
    for (Parameter *parameter = parameters->first; parameter; parameter = parameter->next)
        free(parameter->shown.values);
}
