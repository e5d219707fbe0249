#include "base/cores.h"
#include "nn/cpu/executors.h"

enum {
    CHUNK_FLOATS = 1 << 15,
    SPLIT_FLOATS = 1 << 12, /* fewer are done before they could reach another core */
};

const Backend cpu_backend = {{
    [OPERATION_CONVOLUTION] = &cpu_convolution,
    [OPERATION_ELEMENTWISE] = &cpu_elementwise,
    [OPERATION_CONSTANT] = &cpu_constant,
    [OPERATION_GATHER] = &cpu_gather,
    [OPERATION_CONCATENATION] = &cpu_concatenation,
    [OPERATION_INTERPOLATION] = &cpu_interpolation,
    [OPERATION_POOL] = &cpu_pool,
    [OPERATION_SOFTMAX] = &cpu_softmax,
    [OPERATION_LAYER_NORM] = &cpu_layer_norm,
    [OPERATION_MATRIX_PRODUCT] = &cpu_matrix_product,
    [OPERATION_LSTM_CELL] = &cpu_lstm,
    [OPERATION_LSTM_HIDDEN] = &cpu_lstm,
    [OPERATION_SPIKING_BLOCK] = &cpu_spiking_block,
    [OPERATION_BRIDGE] = &cpu_bridge,
}};

typedef struct {
    Lines whole;
    size_t parts; /* of a sample */
    void (*work)(const Lines *lines);
} Job;

static void run_chunk(void *context, size_t chunk)
{
    const Job *job = context;
    Lines lines = job->whole;
    size_t part = chunk % job->parts;
    lines.sample = chunk / job->parts;
    lines.first = job->whole.count * part / job->parts;
    lines.count = job->whole.count * (part + 1) / job->parts - lines.first;
    job->work(&lines);
}

void split_lines(const Operation *operation, const OperationPass *pass, size_t lines, size_t floats,
                 void (*work)(const Lines *lines))
{
    size_t halves = ROUND_UP(DIVIDE_UP(lines * floats, CHUNK_FLOATS), 2);
    size_t parts = pass->output_gradient ? 1 : MIN(halves, lines);
    Job job = {{operation, pass, .count = lines}, parts, work};
    if (pass->samples * lines * floats > SPLIT_FLOATS)
        cores_split(pass->samples * parts, run_chunk, &job);
    else
        for (size_t chunk = 0; chunk < pass->samples * parts; chunk++)
            run_chunk(&job, chunk);
}
