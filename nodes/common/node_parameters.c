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

Mode node_mode(const LoomNode *node, const LoomHeader *header)
{
    if (!(header->flags & LOOM_TRAINING) || !loom_gets_gradients(node))
        return MODE_INFER;
    return loom_learns(node) ? MODE_LEARN : MODE_FROZEN;
}

bool node_parameters_changed(const LoomNode *node, int64_t *seen)
{
    int64_t before = *seen;
    *seen = loom_parameters_version(node) + 1;
    return *seen != before;
}

static int64_t length_of(const LoomNode *node, const char *name)
{
    LoomShape shape;
    return loom_stored_shape(node, name, &shape) && shape.rank > 0 ? shape.sizes[0] : 0;
}

int64_t node_stored_length(const LoomNode *node, const char *first, const char *second,
                           const char *third)
{
    int64_t length = length_of(node, second);
    return length == length_of(node, third) ? length : length_of(node, first);
}
