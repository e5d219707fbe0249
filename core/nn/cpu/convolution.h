/* What the CPU keeps for a convolution. */
#ifndef NN_CPU_CONVOLUTION_H
#define NN_CPU_CONVOLUTION_H

#include "nn/convolution.h"
#include "nn/cpu/general_convolution.h"
#include "nn/cpu/int8_convolution.h"

typedef enum {
    METHOD_DENSE,     /* a square filter without groups; see nn/convolution.h */
    METHOD_POINTWISE, /* these two are in nn/separable.h */
    METHOD_DEPTHWISE,
    METHOD_GENERAL,
    METHOD_INT8,
} Method;

typedef struct {
    Method method;
    Convolution convolution;
    GeneralConvolution general;
    Int8Convolution int8;
    float *stored_terms; /* the norm's, for inference */

    /* In training: */
    bool deferred;
    bool bfloat16_sums;  /* and their gradient */
    Operation *feeder;   /* the deferred convolution that it reads */
    size_t summed_parts; /* of the norm's sums of gradients */
} ConvolutionState;

#endif
