/* A source for training: a signal, seen by two sensors of which each is noisy in other channels. */
#include <evloom/node.h>

typedef struct {
    int64_t channels, batch;
} NoisyViews;

static const LoomOption options[] = {
    LOOM_INTEGER(NoisyViews, channels, "channels", "4", "of the signal", .min = 1, .max = 65536),
    LOOM_INTEGER(NoisyViews, batch, "batch", "256", "samples in a step", .min = 1, .max = 65536),
    {0},
};

enum {
    A,
    B,
    TRUTH,
    PORTS,
};

static const LoomPort outputs[] = {
    {.name = "a", .kinds = LOOM_TENSOR, .about = "with noise that rises over the channels"},
    {.name = "b", .kinds = LOOM_TENSOR, .about = "with noise that falls"},
    {.name = "truth", .kinds = LOOM_TENSOR, .about = "without noise"},
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                  LoomError *error)
{
    (void)in;
    const NoisyViews *self = state;
    for (int port = 0; port < PORTS; port++)
        out[port] = (LoomStream){
            .kind = LOOM_TENSOR, .width = 1, .height = 1, .channels = (int32_t)self->channels};
    return loom_round(node).steps || loom_fail(error, "it serves only a graph that trains");
}

/* A step's data depends on the seed and the step alone, so that a resumed run gets the same. */
static bool process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    (void)in;
    const NoisyViews *self = state;
    LoomRound round = loom_round(node);
    uint64_t key = loom_random(loom_seed(node), round.training ? (uint64_t)round.step + 1 : 0);
    LoomHeader header = {.window = round.step, .flags = LOOM_STEP_END};
    for (int port = 0; port < PORTS; port++) {
        LoomMessage message;
        if (!loom_message_new(node, port, &header, self->batch, &message, error))
            return false;
        for (int64_t i = 0; i < self->batch * self->channels; i++) {
            double rise = ((double)(i % self->channels) + 0.5) / (double)self->channels;
            double spread = port == A ? rise : port == B ? 1 - rise : 0;
            double signal = loom_uniform(key, (uint64_t)(PORTS * i + TRUTH));
            double noise = loom_uniform(key, (uint64_t)(PORTS * i + port)) - 0.5;
            ((float *)message.data)[i] = (float)(signal + spread * noise);
        }
        if (!loom_send(node, port, &message, error))
            return false;
    }
    return true;
}

LOOM_NODE(noisy_views, NoisyViews, .about = "Two noisy views of one random signal.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process);
