/* Arithmetic on two arrays, value by value, and across the values of a row. */
#ifndef NN_KERNELS_ELEMENTWISE_H
#define NN_KERNELS_ELEMENTWISE_H

#include "nn/kernels/channelwise.h"

/* Of a and b. */
typedef enum {
    FUNCTION_ADD,
    FUNCTION_SUBTRACT,
    FUNCTION_MULTIPLY,
    FUNCTION_DIVIDE,
    FUNCTION_LARGER,
    FUNCTION_SMALLER,
    FUNCTION_GATE, /* a where b is positive, else 0 */
    FUNCTION_POWER,
    FUNCTION_PRELU, /* a, or below zero b * a */
    FUNCTION_ELU,   /* a, or below zero b * (e^a - 1) */
    /* The rest are of a alone. */
    FUNCTION_SAME,
    FUNCTION_EXP,
    FUNCTION_LOG,
    FUNCTION_ROOT,
    FUNCTION_ERF,
    FUNCTION_ABS,
    FUNCTION_SOFTPLUS,
} Function;

typedef struct {
    const float *values;
    size_t pitch; /* from row to row; 0 repeats one */
    bool scalar;  /* a row is one value, repeated */
    float *gradient;
} Term;

/* The result is `rows` rows of `count`, without gaps. */
typedef struct {
    Function function;
    LoomActivation activation;
    size_t rows, count;
    Term a, b;
} Elementwise;

typedef struct {
    void (*forward)(const Elementwise *work, float *result);
    /* Adds to the terms' gradients. */
    void (*backward)(const Elementwise *work, const float *gradient);

    /* to += factor * from */
    void (*add_scaled)(size_t count, float factor, const float *from, float *to);
    /* to += first * second */
    void (*add_products)(size_t count, const float *first, const float *second, float *to);
    float (*dot)(size_t count, const float *first, const float *second);

    void (*softmax)(size_t count, const float *x, float *y);
    /* To a mean of 0 and a variance of 1. Returns the factor. */
    float (*standardise)(size_t count, float epsilon, const float *x, float *y);
} ElementwiseKernels;

DECLARE_KERNELS(ElementwiseKernels, elementwise);

#endif
