/* Parameters with seeded values and room for gradients, for testing layers without a node. */
#ifndef TESTS_SEEDED_PARAMETERS_H
#define TESTS_SEEDED_PARAMETERS_H

#include "base/memory.h"
#include "nn/parameters.h"

/* Begin with it zeroed, and end with arena_free(). */
typedef struct {
    Arena arena;
    size_t count;
    LoomParameter list[64];
    char names[64][PARAMETER_NAME_BYTES];
} SeededParameters;

ParameterSource seeded_parameters(SeededParameters *parameters);

LoomParameter *seeded_parameter(SeededParameters *parameters, const char *name);

#endif
