/* A trainable node with two inputs: it learns, for each channel, how far to trust each of them. */
#include <evloom/node.h>

typedef struct {
    size_t channels, sample_values;
    LoomParameter *share; /* of `a` in the blend */
} Blend;

static const LoomPort inputs[] = {
    {.name = "a", .kinds = LOOM_TENSOR, .about = "one view"},
    {.name = "b", .kinds = LOOM_TENSOR, .about = "another, of the same shape"},
    {0},
};

static const LoomPort outputs[] = {
    {.name = "blend", .kinds = LOOM_TENSOR, .about = "share * a + (1 - share) * b"},
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                  LoomError *error)
{
    (void)out;
    Blend *self = state;
    if (in[0].width != in[1].width || in[0].height != in[1].height ||
        in[0].channels != in[1].channels)
        return loom_fail(error, "its inputs differ in shape");
    self->channels = (size_t)in->channels;
    self->sample_values = (size_t)in->width * (size_t)in->height * self->channels;
    LoomParameterSpec spec = {.name = "share", .shape = {1, {in->channels}}, .centre = 0.5F};
    self->share = loom_parameter(node, &spec, error);
    return self->share;
}

static bool process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    const Blend *self = state;
    LoomMessage message;
    if (!loom_message_new(node, 0, &in->header, in->header.count, &message, error))
        return false;
    const float *a = in[0].data;
    const float *b = in[1].data;
    float *blend = message.data;
    for (size_t i = 0; i < (size_t)in->header.count * self->sample_values; i++)
        blend[i] = b[i] + self->share->values[i % self->channels] * (a[i] - b[i]);
    return loom_send(node, 0, &message, error);
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    (void)error;
    const Blend *self = state;
    const float *a = pass->inputs[0].data;
    const float *b = pass->inputs[1].data;
    for (size_t i = 0; i < (size_t)pass->inputs->header.count * self->sample_values; i++) {
        float gradient = pass->output_gradients[0] ? pass->output_gradients[0][i] : 0;
        float share = self->share->values[i % self->channels];
        if (self->share->gradient)
            self->share->gradient[i % self->channels] += gradient * (a[i] - b[i]);
        if (pass->input_gradients[0])
            pass->input_gradients[0][i] = gradient * share;
        if (pass->input_gradients[1])
            pass->input_gradients[1][i] = gradient * (1 - share);
    }
    return true;
}

LOOM_NODE(blend, Blend, .about = "Mixes two tensors in learnt shares.", .inputs = inputs,
          .outputs = outputs, .start = start, .process = process, .backward = backward);
