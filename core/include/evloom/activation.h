/* The activations that a layer can end with. */
#ifndef EVLOOM_ACTIVATION_H
#define EVLOOM_ACTIVATION_H

typedef enum {
    LOOM_IDENTITY,
    LOOM_RELU,
    LOOM_SILU,
    LOOM_LEAKY, /* a tenth of what is below zero */
    LOOM_MISH,
    LOOM_LOGISTIC,
    LOOM_RELU6,
    LOOM_HARD_SWISH,
    LOOM_HARD_SIGMOID, /* PyTorch's, with the slope 1/6 */
    LOOM_TANH,
    LOOM_GELU, /* the exact one, by erf */
} LoomActivation;

#endif
