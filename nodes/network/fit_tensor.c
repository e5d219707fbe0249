/* A representation as a classifier expects it. */
#include <evloom/model.h>
#include <evloom/numbers.h>

#include <string.h>

#include "kernels/fitting.h"

typedef struct {
    const char *model;
    const FittingKernels *kernels;
    LoomExtent from, to;
    bool resizes, compresses;
    RowPlan row;
    uint32_t *rows; /* where each one's source begins in a sample, in floats */
} Fit;

/* A batch, forward or backward. */
typedef struct {
    const Fit *self;
    const float *input, *given;
    float *result;
} Job;

static const LoomOption options[] = {
    LOOM_INPUT(Fit, model, "model", NULL,
               "the classifier, which gives the size and says whether values are compressed",
               .recorded = true),
    {0},
};

/* The middle `kept` of an axis of `from`, stretched to `to`. */
static uint32_t *plan_axis(LoomNode *node, int from, int kept, int to, int pitch, LoomError *error)
{
    uint32_t *sources = loom_alloc(node, (size_t)to * sizeof *sources, error);
    for (int i = 0; sources && i < to; i++)
        sources[i] = (uint32_t)(from / 2 - kept / 2 + i * kept / to) * (uint32_t)pitch;
    return sources;
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    Fit *self = state;
    LoomModelInput model;
    if (!loom_model_input(self->model, &model, error))
        return false;
    LoomExtent from = self->from = (LoomExtent){input->width, input->height, input->channels};
    LoomExtent to = self->to = (LoomExtent){model.extent.width, model.extent.height, from.channels};
    self->compresses = model.compressed;
    if (!loom_extent_size(from) || loom_extent_size(from) > INT32_MAX)
        return loom_fail(error, "it cannot take a tensor of %dx%dx%d", from.width, from.height,
                         from.channels);
    self->kernels = PICK_KERNELS(fitting);
    self->resizes = from.width != to.width || from.height != to.height;
    int side = MAX(MIN(from.width, from.height) / 2 * 2, 1);
    bool tall = from.height > from.width;
    self->row = (RowPlan){
        to.width, to.channels,
        plan_axis(node, from.width, tall ? from.width : side, to.width, from.channels, error)};
    self->rows = plan_axis(node, from.height, tall ? side : from.height, to.height,
                           from.width * from.channels, error);
    output->width = to.width;
    output->height = to.height;
    return self->row.sources && self->rows;
}

static void forward_sample(void *context, size_t sample)
{
    const Job *job = context;
    const Fit *self = job->self;
    size_t floats = loom_extent_size(self->to), row_floats = floats / (size_t)self->to.height;
    const float *input = job->input + sample * loom_extent_size(self->from);
    float *output = job->result + sample * floats;
    for (size_t y = 0; self->resizes && y < (size_t)self->to.height; y++)
        self->kernels->gather(self->row, input + self->rows[y], output + y * row_floats);
    if (self->compresses)
        self->kernels->compress(self->resizes ? output : input, output, floats);
}

static void backward_sample(void *context, size_t sample)
{
    const Job *job = context;
    const Fit *self = job->self;
    size_t floats = loom_extent_size(self->from),
           row_floats = (size_t)self->to.width * self->to.channels;
    const float *given = job->given + sample * loom_extent_size(self->to);
    float *gradient = job->result + sample * floats;
    if (self->resizes) {
        memset(gradient, 0, floats * sizeof(float));
        for (size_t y = 0; y < (size_t)self->to.height; y++)
            self->kernels->scatter(self->row, given + y * row_floats, gradient + self->rows[y]);
        given = gradient;
    }
    if (self->compresses)
        self->kernels->compress_backward(job->input + sample * floats, given, gradient, floats);
    else if (given != gradient)
        memcpy(gradient, given, floats * sizeof(float));
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    const Fit *self = state;
    LoomMessage output;
    if (!self->resizes && !self->compresses) {
        output = loom_message_keep(input);
    } else {
        if (!loom_message_new(node, 0, &input->header, input->header.count, &output, error))
            return false;
        loom_parallel(node, (size_t)input->header.count, forward_sample,
                      &(Job){self, input->data, .result = output.data});
    }
    return loom_send(node, 0, &output, error);
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)error;
    const Fit *self = state;
    size_t samples = (size_t)pass->inputs->header.count;
    Job job = {self, pass->inputs->data, pass->output_gradients[0], pass->input_gradients[0]};
    if (job.given)
        loom_parallel(node, samples, backward_sample, &job);
    else
        memset(job.result, 0, samples * loom_extent_size(self->from) * sizeof(float));
    return true;
}

static const LoomPort inputs[] = {{"tensor", LOOM_TENSOR, .about = "a representation"}, {0}};
static const LoomPort outputs[] = {{"tensor", LOOM_TENSOR, .about = "of the model's size"}, {0}};

LOOM_NODE(fit_tensor, Fit,
          .about = "Resizes a tensor's centre square to a classifier's size, by nearest neighbour.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process, .backward = backward);
