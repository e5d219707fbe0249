/* A network's image as a frame. */
#include <evloom/node.h>

#include <math.h>

typedef struct {
    double black, white;
} TensorFrame;

static const LoomOption options[] = {
    LOOM_NUMBER(TensorFrame, black, "black", "0", "the value that becomes black"),
    LOOM_NUMBER(TensorFrame, white, "white", "1", "the value that becomes white"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    (void)node;
    (void)output;
    const TensorFrame *self = state;
    if (self->black == self->white)
        return loom_fail(error, "black and white must differ");
    return input->channels == 1 || input->channels == 3 ||
           loom_fail(error, "a frame has 1 channel or 3, and its input has %d", input->channels);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    const TensorFrame *self = state;
    LoomMessage frame;
    if (!loom_message_new(node, 0, &input->header, input->header.count, &frame, error))
        return false;
    const float *values = input->data;
    uint8_t *levels = frame.data;
    double scale = 255 / (self->white - self->black);
    for (size_t i = 0; i < input->bytes / sizeof *values; i++)
        levels[i] = (uint8_t)fmin(fmax((values[i] - self->black) * scale + 0.5, 0), 255);
    return loom_send(node, 0, &frame, error);
}

static const LoomPort inputs[] = {{"tensor", LOOM_TENSOR, .about = "with 1 channel or 3"}, {0}};
static const LoomPort outputs[] = {{"frames", LOOM_FRAME, .about = "grey or RGB"}, {0}};

LOOM_NODE(tensor_frame, TensorFrame, .about = "Turns a network's output into frames.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process);
