/* A loss node: gradients begin here. */
#include <evloom/node.h>

typedef struct {
    double weight;
    size_t sample_values;
} SquaredError;

static const LoomOption options[] = {
    LOOM_NUMBER(SquaredError, weight, "weight", "1", "its weight among the graph's losses"),
    {0},
};

static const LoomPort inputs[] = {
    {.name = "guess", .kinds = LOOM_TENSOR, .about = "what the model gave"},
    {.name = "truth", .kinds = LOOM_TENSOR, .about = "what it should have given"},
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                  LoomError *error)
{
    (void)node;
    (void)out;
    SquaredError *self = state;
    self->sample_values = (size_t)in->width * (size_t)in->height * (size_t)in->channels;
    return (in[0].width == in[1].width && in[0].height == in[1].height &&
            in[0].channels == in[1].channels) ||
           loom_fail(error, "its inputs differ in shape");
}

static bool process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    (void)error;
    const SquaredError *self = state;
    const float *guess = in[0].data;
    const float *truth = in[1].data;
    size_t count = (size_t)in->header.count * self->sample_values;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)(guess[i] - truth[i]) * (guess[i] - truth[i]);
    loom_loss(node, self->weight * sum / (double)count);
    return true;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    (void)error;
    const SquaredError *self = state;
    size_t count = (size_t)pass->inputs->header.count * self->sample_values;
    float slope = (float)(2 * self->weight / (double)count);
    for (int port = 0; port < 2; port++) {
        const float *own = pass->inputs[port].data;
        const float *other = pass->inputs[1 - port].data;
        for (size_t i = 0; pass->input_gradients[port] && i < count; i++)
            pass->input_gradients[port][i] = slope * (own[i] - other[i]);
    }
    return true;
}

LOOM_NODE(squared_error, SquaredError, .about = "The mean squared difference of two tensors.",
          .inputs = inputs, .options = options, .traits = LOOM_LOSS, .start = start,
          .process = process, .backward = backward);
