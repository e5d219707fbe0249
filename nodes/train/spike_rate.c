/* Watches how often a block's neurons fire: both silence and saturation stop its learning. */
#include <evloom/node.h>

#include <string.h>

enum {
    STEPS_APART = 10 /* the rate drifts slowly, and counting takes time */
};

typedef struct {
    const char *metric;
    double neurons; /* of one sample, over all its bins */
    double spikes, chances;
} SpikeRate;

static const LoomOption options[] = {
    LOOM_TEXT(SpikeRate, metric, "metric", "spikes", "the name of the metric"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    (void)error;
    ((SpikeRate *)state)->neurons =
        (double)inputs->width * inputs->height * inputs->bins * inputs->channels;
    return true;
}

static size_t count_bits(const uint8_t *bytes, size_t count)
{
    size_t bits = 0, at = 0;
    for (uint64_t word; at + sizeof word <= count; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        bits += (size_t)__builtin_popcountll(word);
    }
    for (; at < count; at++)
        bits += (size_t)__builtin_popcount(bytes[at]);
    return bits;
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)error;
    SpikeRate *self = state;
    if (self->chances)
        loom_metric(node, self->metric, self->spikes / self->chances);
    self->spikes = self->chances = 0;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    SpikeRate *self = state;
    const LoomHeader *header = &inputs->header;
    bool trains = loom_round(node).steps > 0;
    if (trains && (!(header->flags & LOOM_TRAINING) || header->step % STEPS_APART))
        return true;
    self->spikes += (double)count_bits(inputs->data, inputs->bytes);
    self->chances += self->neurons * (double)header->count;
    return !(header->flags & LOOM_STEP_END) || finish(state, node, error);
}

static const LoomPort inputs[] = {
    {.name = "spikes", .kinds = LOOM_SPIKES, .about = "a spiking block's output"},
    {0},
};

LOOM_NODE(
    spike_rate, SpikeRate,
    .about = "Measures the fraction of neurons that fire in a bin; in training, every tenth step.",
    .inputs = inputs, .options = options, .start = start, .process = process, .finish = finish);
