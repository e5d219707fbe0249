#include "support/seeded_parameters.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "support/floats.h"
#include "support/suite.h"

static LoomParameter *declare(void *context, const LoomParameterSpec *spec, LoomError *error)
{
    SeededParameters *all = context;
    REQUIRE(all->count < COUNT_OF(all->list));
    snprintf(all->names[all->count], sizeof *all->names, "%s", spec->name);
    LoomParameter *parameter = &all->list[all->count++];
    parameter->count = 1;
    for (int axis = 0; axis < spec->shape.rank; axis++)
        parameter->count *= (size_t)spec->shape.sizes[axis];
    parameter->values = random_floats(&all->arena, parameter->count, 1000 + all->count);
    /* Those that start as constants vary too, so that a mix-up of channels shows. */
    float spread = spec->spread > 0 ? spec->spread : 0.3F;
    for (size_t i = 0; i < parameter->count; i++)
        parameter->values[i] = spec->centre + spread * parameter->values[i];
    if (!spec->statistic)
        parameter->gradient = arena_alloc(&all->arena, parameter->count * sizeof(float), error);
    return parameter;
}

static void release(void *context, LoomParameter *parameter)
{
    (void)context;
    (void)parameter;
}

ParameterSource seeded_parameters(SeededParameters *parameters)
{
    return (ParameterSource){declare, release, parameters};
}

LoomParameter *seeded_parameter(SeededParameters *parameters, const char *name)
{
    size_t at = 0;
    while (at < parameters->count && strcmp(parameters->names[at], name) != 0)
        at++;
    REQUIRE(at < parameters->count);
    return &parameters->list[at];
}
