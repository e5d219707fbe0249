/* Tensors as one NumPy array, in PyTorch's axis order. */
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "model/model.h"

#define DESCR "'<f4'"

typedef struct {
    const char *path, *model, *result;
    OutputFile *file;
    Extent extent;
    LoomShape shape; /* its first size is that of one sample */
    bool planar;     /* channels come before pixels */
    int64_t samples;
    float *planes;
} TensorWriter;

static const LoomOption options[] = {
    LOOM_OUTPUT(TensorWriter, path, "path", NULL, "an array of float32, by default [N, C, H, W]",
                .extensions = ".npy"),
    LOOM_INPUT(TensorWriter, model, "model", "",
               "the network whose output this is, which gives the axes"),
    RESULT_OPTION(TensorWriter),
    {0},
};

static bool take_axes(TensorWriter *self, const Model *model, LoomError *error)
{
    const ModelLayer *last = &model->layers.items[model_last(model)];
    LoomShape shape = model->output;
    if (!model->onnx && last->type == MODEL_CONVOLUTION && last->filter.linear)
        shape = (LoomShape){2, {1, 0}};
    else if (!model->onnx || (shape.rank == 4 && shape.sizes[0] == 1))
        return true;
    if (!shape.rank)
        shape = (LoomShape){1, {1}};
    shape.sizes[shape.rank - 1] = self->extent.channels;
    if (shape.rank == 3 && shape.sizes[0] == 1)
        shape.sizes[1] = (int64_t)extent_pixels(self->extent);
    self->shape = shape;
    self->planar = false;
    return shape_count(&shape) == extent_floats(self->extent) ||
           loom_fail(error, "its input does not have the shape of the output of %s", model->label);
}

static bool write_header(TensorWriter *self, bool again, LoomError *error)
{
    LoomShape shape = self->shape;
    shape.sizes[0] *= self->samples;
    return (again ? npy_patch_header : npy_write_header)(self->file, DESCR, shape.rank, shape.sizes,
                                                         error);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    (void)outputs;
    TensorWriter *self = state;
    self->extent = (Extent){input->width, input->height, input->channels};
    self->shape = (LoomShape){4, {1, input->channels, input->height, input->width}};
    self->planar = true;
    Model model = {0};
    bool known =
        !self->model || !*self->model ||
        (model_read_for(&model, self->model, (ModelChoices){input->sensor, self->result}, error) &&
         take_axes(self, &model, error));
    model_free(&model);
    return known &&
           (self->planes = loom_alloc(node, extent_floats(self->extent) * sizeof(float), error)) &&
           (self->file = output_file_open(self->path, error)) && write_header(self, false, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)node;
    TensorWriter *self = state;
    size_t pixels = extent_pixels(self->extent), floats = extent_floats(self->extent);
    for (int64_t sample = 0; sample < input->header.count; sample++, self->samples++) {
        const float *values = (const float *)input->data + sample * floats, *from = values;
        for (size_t pixel = 0; self->planar && pixel < pixels; pixel++)
            for (size_t at = pixel; at < floats; at += pixels)
                self->planes[at] = *from++;
        if (!output_file_write(self->file, self->planar ? self->planes : values,
                               floats * sizeof(float), error))
            return false;
    }
    return true;
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    TensorWriter *self = state;
    return write_header(self, true, error) && output_file_commit(self->file, error);
}

static void stop(void *state)
{
    output_file_close(((TensorWriter *)state)->file);
}

static const LoomPort inputs[] = {{"tensor", LOOM_TENSOR, .about = "empty windows are left out"},
                                  {0}};

LOOM_NODE(tensor_writer, TensorWriter, .about = "Writes tensors to a .npy file.", .inputs = inputs,
          .options = options, .start = start, .process = process, .finish = finish, .stop = stop);
