/* Where layers get their parameters, so that they need not know of nodes or files. */
#ifndef NN_PARAMETERS_H
#define NN_PARAMETERS_H

#include <evloom/node.h>

/* The first two act as loom_parameter() and loom_parameter_release() do. */
typedef struct {
    LoomParameter *(*declare)(void *context, const LoomParameterSpec *spec, LoomError *error);
    void (*release)(void *context, LoomParameter *parameter);
    void *context;
} ParameterSource;

enum {
    PARAMETER_NAME_BYTES = 128
};

/* Writes "prefix.name", or the name alone after an empty prefix, and returns `joined`. */
const char *join_names(char joined[PARAMETER_NAME_BYTES], const char *prefix, const char *name);

/* Declares the parameter under the prefix. */
LoomParameter *parameter_declare(const ParameterSource *source, const char *prefix,
                                 LoomParameterSpec spec, LoomError *error);

/* The layer has copied what it needs from these values. NULL is harmless. */
void parameter_release(const ParameterSource *source, LoomParameter *parameter);

/* A convolution's "weight", [outputs, inputs, size, size], starting as in PyTorch. */
LoomParameterSpec weight_spec(int outputs, int inputs, int size);

/* The "bias" that goes with such a weight. */
LoomParameterSpec bias_spec(LoomParameterSpec weight);

#endif
