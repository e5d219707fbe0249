#include "nn/counting.h"

#include "base/numbers.h"
#include "nn/kernels/tally.h"

enum {
    READOUT_SIZE = 3,
    DEFORM_TAPS = 25,
    OFFSETS = 2 * DEFORM_TAPS,
};

/* Of one window. A convolution of spikes has `spared` multiply-adds, and makes additions instead.
 */
typedef struct {
    double parameters, multiply_adds, spared;
} Work;

static Work convolution_work(const Operation *operation)
{
    const Norm *norm = &operation->convolution.norm;
    double fan_in = (double)convolution_fan_in(operation);
    int others = (norm->offset ? 1 : 0) + (norm->weight ? 2 : 0);
    return (Work){.parameters = (fan_in + others) * norm->channels,
                  .multiply_adds = fan_in * (double)tensor_values(operation->output)};
}

static Work block_work(const Operation *operation)
{
    LoomSpikingBlock block = operation->spiking.block;
    double fan_in = (double)block.size * block.size * operation->inputs[0]->extent.channels;
    int others = (block.stride == 1) + 2;
    return (Work){.parameters =
                      (fan_in + others) * block.channels + (block.neuron.model == LOOM_PLIF),
                  .spared = fan_in * (double)tensor_values(operation->output)};
}

/* But for `mix`, its layers take each channel's bins as their channels. */
static Work bridge_work(const Operation *operation)
{
    LoomBridgeVariant variant = operation->bridge.variant;
    if (variant == LOOM_BRIDGE_NONE)
        return (Work){0};
    double bins = operation->inputs[0]->bins, channels = operation->output->extent.channels;
    double offsets = variant == LOOM_BRIDGE_PLAIN_CONVOLUTION ? 0 : OFFSETS;
    double attended = variant == LOOM_BRIDGE_NO_ATTENTION ? 0 : bins;
    double readout = READOUT_SIZE * READOUT_SIZE * bins * bins;
    double weights = (offsets + bins) * DEFORM_TAPS + 3 * attended * bins + bins;
    double biases = bins + offsets + bins + 3 * attended + 1;
    double values = (double)tensor_values(operation->output);
    return (Work){.parameters = readout + weights + biases + (channels + 1) * channels,
                  .multiply_adds = (weights + 2 * attended * bins + channels) * values,
                  .spared = readout * values};
}

static Work work_of(const Operation *operation)
{
    switch (operation->type) {
    case OPERATION_CONVOLUTION:
        return convolution_work(operation);
    case OPERATION_SPIKING_BLOCK:
        return block_work(operation);
    case OPERATION_BRIDGE:
        return bridge_work(operation);
    case OPERATION_MATRIX_PRODUCT:
        return (Work){.multiply_adds = (double)tensor_values(operation->output) *
                                       operation->inputs[0]->extent.channels};
    default:
        return (Work){0};
    }
}

void count_windows(Counter *counter, const LoomNetwork *network, size_t windows)
{
    double *counts = counter->cost.counts;
    counts[COST_WINDOWS] += (double)windows;
    counts[COST_PARAMETERS] = 0;
    FOR_OPERATIONS (operation, network) {
        Work work = work_of(operation);
        counts[COST_PARAMETERS] += work.parameters;
        counts[COST_MULTIPLY_ADDS] += work.multiply_adds * (double)windows;
        counts[COST_DENSE_MULTIPLY_ADDS] += (work.multiply_adds + work.spared) * (double)windows;
        if (operation->output->element == ELEMENT_SPIKE)
            counts[COST_NEURON_STEPS] += (double)(tensor_values(operation->output) * windows);
    }
}

/* How many of a filter's places along an axis cover this input. */
static int reach_of(LoomAxis axis, int length, int input)
{
    int first = DIVIDE_UP(MAX(input + axis.before - axis.size + 1, 0), axis.stride);
    int last = MIN((input + axis.before) / axis.stride, axis_outputs(axis, length, false) - 1);
    return last - first + 1;
}

/* A square filter, padded by half its size, that passes over events or spikes. */
typedef struct {
    const LoomTensor *tensor;
    const void *data;
    size_t samples;
    int size, stride;
    int outputs; /* at each of its places */
} Fan;

/* Adds, for each event or spike, the outputs that it reaches. */
static bool count_fan(Counter *counter, CostCount count, Fan fan, LoomError *error)
{
    const TallyKernels *kernels = PICK_KERNELS(tally);
    Extent extent = fan.tensor->extent;
    LoomAxis axis = loom_square(fan.size, fan.stride, fan.size / 2).x;
    bool packed = fan.tensor->element == ELEMENT_SPIKE;
    size_t pixel = tensor_bytes(fan.tensor) / extent_pixels(extent) / (packed ? 2 : 1);
    size_t length = pixel * extent.width;
    uint8_t *reach = workspace_reserve(&counter->reach, length, error);
    if (!reach)
        return false;
    for (int x = 0; x < extent.width; x++)
        memset(reach + x * pixel, reach_of(axis, extent.width, x), pixel);
    for (size_t row = 0; row < fan.samples * extent.height; row++)
        for (size_t x = 0; x < length; x += TALLY_RUN) {
            size_t at = row * length + x, run = MIN(length - x, TALLY_RUN);
            double sum = packed ? kernels->spikes(run, reach + x, (const uint16_t *)fan.data + at)
                                : kernels->events(run, reach + x, (const uint8_t *)fan.data + at);
            counter->cost.counts[count] +=
                sum * reach_of(axis, extent.height, (int)(row % extent.height)) * fan.outputs;
        }
    return true;
}

bool count_spikes(Counter *counter, const Operation *operation, const OperationPass *pass,
                  LoomError *error)
{
    Fan in = {operation->inputs[0], pass->inputs[0], pass->samples, 1, 1, .outputs = 1};
    if (operation->type == OPERATION_SPIKING_BLOCK) {
        Fan out = {operation->output, pass->output, pass->samples, 1, 1, .outputs = 1};
        in.size = operation->spiking.block.size;
        in.stride = operation->spiking.block.stride;
        in.outputs = operation->spiking.block.channels;
        return count_fan(counter, COST_ADDITIONS, in, error) &&
               count_fan(counter, COST_SPIKES, out, error);
    }
    if (operation->type != OPERATION_BRIDGE)
        return true;
    if (operation->bridge.variant != LOOM_BRIDGE_NONE) {
        in.size = READOUT_SIZE;
        in.outputs = in.tensor->bins;
    }
    return count_fan(counter, COST_ADDITIONS, in, error);
}
