/* Any bytes, as ONNX, are a refusal or a network. A small one is also run, at two sizes. */
#include "base/cores.h"
#include "formats/safetensors.h"
#include "fuzz_folder.h"
#include "model/build.h"
#include "model/cuts.h"
#include "model/pretrained.h"

enum {
    MOST_FLOATS = 1 << 18,
    MOST_WORK = 1 << 24,
};

typedef struct {
    Arena arena;
    Pretrained *file;
} Values;

static LoomParameter *declare(void *context, const LoomParameterSpec *spec, LoomError *error)
{
    Values *self = context;
    size_t count = shape_count(&spec->shape);
    float *read = pretrained_read(self->file, spec->name, &spec->shape, error);
    LoomParameter *parameter =
        read ? arena_alloc(&self->arena, sizeof *parameter + count * sizeof *read, error) : NULL;
    if (parameter)
        *parameter =
            (LoomParameter){count, memcpy(parameter + 1, read, count * sizeof *read), NULL};
    free(read);
    return parameter;
}

static void release(void *context, LoomParameter *parameter)
{
    (void)context;
    (void)parameter;
}

static bool is_small(const LoomNetwork *network)
{
    double work = 0;
    FOR_OPERATIONS (operation, network) {
        LoomWindow window = operation->type == OPERATION_POOL ? operation->pool.window
                            : operation->type == OPERATION_CONVOLUTION
                                ? operation->convolution.window
                                : loom_square(1, 1, 0);
        work += (double)tensor_values(operation->output) * window.x.size * window.y.size *
                loom_extent(operation->inputs[0]).channels;
    }
    return network->tensor_floats < MOST_FLOATS && work < MOST_WORK;
}

static void run(const Model *model, Extent size, LoomPrecision precision)
{
    LoomError error;
    Values values = {.file = pretrained_open(model, model->label, &error)};
    LoomNetwork network = {&cpu_backend, {declare, release, &values}, precision, .error = &error};
    int last = model_last(model);
    Building building = {model, 0, last, model_channels(model, last), .wider = 1};
    *built(&building, MODEL_INPUT) = network_input(&network, size);
    if (model_build(&building, &network) && is_small(&network) && network_compile(&network) &&
        network_prepare(&network, &error)) {
        NetworkPass pass = {
            MODE_INFER, 1,
            .inputs = {arena_alloc(&values.arena, extent_floats(size) * sizeof(float), &error)},
            .memory =
                arena_alloc(&values.arena, network_pass_bytes(&network, MODE_INFER, 1), &error)};
        if (!network_forward(&network, &pass, &error))
            abort();
    }
    network_free(&network);
    pretrained_close(values.file);
    arena_free(&values.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static Cores *cores;
    LoomError error;
    if (!cores)
        cores_take(cores = cores_new(1, &error));
    Path path = fill_file("net.onnx", data, bytes);
    Model model;
    if (model_read(&model, path.text, &error) && extent_floats(model.input) < MOST_FLOATS) {
        int cut;
        model_front_cut(&model, NULL, &cut, &error);
        run(&model, model.input, LOOM_FLOAT32);
        run(&model, (Extent){2 * model.input.width, model.input.height + 1, model.input.channels},
            LOOM_INT8);
    }
    model_free(&model);
    return 0;
}
