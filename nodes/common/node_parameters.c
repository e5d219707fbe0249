#include "node_parameters.h"

static LoomParameter *declare(void *node, const LoomParameterSpec *spec, LoomError *error)
{
    return loom_parameter(node, spec, error);
}

static void release(void *node, LoomParameter *parameter)
{
    loom_parameter_release(node, parameter);
}

ParameterSource node_parameters(LoomNode *node)
{
    return (ParameterSource){declare, release, node};
}

bool node_parameters_changed(const LoomNode *node, int64_t *seen)
{
    int64_t before = *seen;
    *seen = loom_parameters_version(node) + 1;
    return *seen != before;
}
