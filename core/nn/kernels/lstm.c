#include "nn/kernels/lstm.h"

#include "base/vector.h"

enum {
    FORGET,
    ADMIT,
    EMIT,
    FRESH,
    GATES
};

INLINE Floats hyperbolic_tangent(Floats x)
{
    return 2 * sigmoid(2 * x) - 1;
}

INLINE size_t gate_at(const GateData *data, size_t pixel, int gate, int channel)
{
    return (pixel * GATES + gate) * data->channels + channel;
}

static void update_cell(GateData data)
{
    for (size_t pixel = 0; pixel < data.pixels; pixel++)
        for (int channel = 0, left = data.channels; left > 0; channel += LANES, left -= LANES) {
            size_t at = pixel * data.channels + channel;
            size_t forget_at = gate_at(&data, pixel, FORGET, channel);
            size_t admit_at = gate_at(&data, pixel, ADMIT, channel);
            size_t fresh_at = gate_at(&data, pixel, FRESH, channel);
            Floats forget = sigmoid(load_some(data.gates + forget_at, left));
            Floats admit = sigmoid(load_some(data.gates + admit_at, left));
            Floats fresh = hyperbolic_tangent(load_some(data.gates + fresh_at, left));
            Floats cell = load_some(data.cell + at, left);
            if (!data.output_gradient) {
                store_some(data.output + at, forget * cell + admit * fresh, left);
                continue;
            }
            Floats back = load_some(data.output_gradient + at, left);
            add_to(data.cell_gradient + at, back * forget, left);
            add_to(data.gates_gradient + forget_at, back * cell * forget * (1 - forget), left);
            add_to(data.gates_gradient + admit_at, back * fresh * admit * (1 - admit), left);
            add_to(data.gates_gradient + fresh_at, back * admit * (1 - fresh * fresh), left);
        }
}

static void emit_hidden(GateData data)
{
    for (size_t pixel = 0; pixel < data.pixels; pixel++)
        for (int channel = 0, left = data.channels; left > 0; channel += LANES, left -= LANES) {
            size_t at = pixel * data.channels + channel;
            size_t emit_at = gate_at(&data, pixel, EMIT, channel);
            Floats emit = sigmoid(load_some(data.gates + emit_at, left));
            Floats content = hyperbolic_tangent(load_some(data.cell + at, left));
            if (!data.output_gradient) {
                store_some(data.output + at, emit * content, left);
                continue;
            }
            Floats back = load_some(data.output_gradient + at, left);
            add_to(data.cell_gradient + at, back * emit * (1 - content * content), left);
            add_to(data.gates_gradient + emit_at, back * content * emit * (1 - emit), left);
        }
}

const LstmKernels KERNELS(lstm) = {update_cell, emit_hidden};
