/* The gates of an LSTM. Each pixel has four blocks of channels: forget, admit, emit and fresh. */
#ifndef NN_KERNELS_LSTM_H
#define NN_KERNELS_LSTM_H

#include <stddef.h>

#include "base/isa.h"

/* With an output gradient a kernel adds to the two inputs' gradients; without, it sets `output`. */
typedef struct {
    size_t pixels;
    int channels;
    const float *gates, *cell;
    float *output;
    const float *output_gradient;
    float *gates_gradient, *cell_gradient;
} GateData;

typedef struct {
    /* sigmoid(forget) * cell + sigmoid(admit) * tanh(fresh) */
    void (*update_cell)(GateData data);
    /* sigmoid(emit) * tanh(cell) */
    void (*emit_hidden)(GateData data);
} LstmKernels;

DECLARE_KERNELS(LstmKernels, lstm);

#endif
