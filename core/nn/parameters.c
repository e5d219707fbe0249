#include "nn/parameters.h"

#include <math.h>
#include <stdio.h>

const char *join_names(char joined[PARAMETER_NAME_BYTES], const char *prefix, const char *name)
{
    snprintf(joined, PARAMETER_NAME_BYTES, "%s%s%s", prefix, *prefix ? "." : "", name);
    return joined;
}

LoomParameter *parameter_declare(const ParameterSource *source, const char *prefix,
                                 LoomParameterSpec spec, LoomError *error)
{
    char name[PARAMETER_NAME_BYTES];
    spec.name = join_names(name, prefix, spec.name);
    return source->declare(source->context, &spec, error);
}

void parameter_release(const ParameterSource *source, LoomParameter *parameter)
{
    if (parameter)
        source->release(source->context, parameter);
}

LoomParameterSpec weight_spec(int outputs, int inputs, int size)
{
    return (LoomParameterSpec){.name = "weight",
                               .shape = {4, {outputs, inputs, size, size}},
                               .spread = 1 / sqrtf((float)(inputs * size * size))};
}

LoomParameterSpec bias_spec(LoomParameterSpec weight)
{
    weight.name = "bias";
    weight.shape = (LoomShape){1, {weight.shape.sizes[0]}};
    return weight;
}
