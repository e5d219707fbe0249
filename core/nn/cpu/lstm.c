/* The two steps that follow the convolution of an LSTM's gates. */
#include "nn/kernels/lstm.h"

#include "nn/cpu/executors.h"

static bool run(Operation *operation, const OperationPass *pass, LoomError *error)
{
    (void)error;
    const LstmKernels *kernels = PICK_KERNELS(lstm);
    Extent extent = operation->output->extent;
    GateData data = {.pixels = pass->samples * extent_pixels(extent),
                     .channels = extent.channels,
                     .gates = pass->inputs[0],
                     .cell = pass->inputs[1],
                     .output = pass->output,
                     .output_gradient = pass->output_gradient,
                     .gates_gradient = pass->input_gradients[0],
                     .cell_gradient = pass->input_gradients[1]};
    (operation->type == OPERATION_LSTM_CELL ? kernels->update_cell : kernels->emit_hidden)(data);
    return true;
}

const Executor cpu_lstm = {.forward = run, .backward = run};
