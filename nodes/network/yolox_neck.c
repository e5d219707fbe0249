/* A feature pyramid: coarse features go up to the fine level, and the result comes down again. */
#include <stdio.h>

#include "base/numbers.h"
#include "yolox_block.h"

enum {
    MOST_PAIRS = 3
};

typedef struct {
    NetworkNode base;
    double depth;
    int channels, pairs;
} Neck;

static const LoomOption options[] = {
    LOOM_NUMBER(Neck, depth, "depth", "0.33",
                "YOLOX's depth, 0.33 or 0.67: a pair of blocks in each stage for every third; "
                "weights decide it unless it is given",
                .min = 0.3, .max = 1, .unbound = true),
    PRECISION_OPTION(Neck, base.precision),
    {0},
};

/* YOLOX's cross-stage partial layer, without residuals, on two values side by side. */
static Value *add_stage(Neck *self, const char *name, Value *first, Value *second)
{
    Network *network = &self->base.network;
    int half = MAX(self->channels / 2, 1);
    Value *both = add_concatenation(network, (Value *[]){first, second}, 2);
    Value *deep = both;
    for (int i = 0; i <= 2 * self->pairs; i++) {
        char part[24];
        snprintf(part, sizeof part, "main.%d", i);
        int size = i > 0 && i % 2 == 0 ? 3 : 1;
        deep = add_yolox_block(network, name, part, deep, yolox_filter(half, size, 1));
    }
    if (!deep)
        return NULL;
    Value *side = add_yolox_block(network, name, "side", both, yolox_filter(half, 1, 1));
    both = add_concatenation(network, (Value *[]){deep, side}, 2);
    return add_yolox_block(network, name, "join", both, yolox_filter(self->channels, 1, 1));
}

static int stored_pairs(const LoomNode *node)
{
    for (int pairs = MOST_PAIRS; pairs > 1; pairs--) {
        char pattern[24];
        snprintf(pattern, sizeof pattern, "?*.main.%d.*", 2 * pairs);
        if (loom_stored_shape(node, pattern, NULL))
            return pairs;
    }
    return 1;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    Neck *self = state;
    self->channels = inputs[0].channels;
    self->pairs =
        loom_given(node, "depth") ? (int)(self->depth * MOST_PAIRS + 0.5) : stored_pairs(node);
    Filter lateral = yolox_filter(self->channels, 1, 1);
    Filter down = yolox_filter(self->channels, 3, 2);

    Value *levels[YOLOX_LEVELS];
    Network *net = network_node_begin(&self->base, node, inputs, YOLOX_LEVELS, levels, error);
    Value *lateral32 = add_yolox_block(net, "", "lateral32", levels[2], lateral);
    Value *mid16 = add_stage(self, "mid16", add_upsampling(net, lateral32, 2), levels[1]);
    Value *lateral16 = add_yolox_block(net, "", "lateral16", mid16, lateral);
    Value *out8 = add_stage(self, "out8", add_upsampling(net, lateral16, 2), levels[0]);
    Value *down8 = add_yolox_block(net, "", "down8", out8, down);
    Value *out16 = add_stage(self, "out16", down8, lateral16);
    Value *down16 = add_yolox_block(net, "", "down16", out16, down);
    Value *out32 = add_stage(self, "out32", down16, lateral32);
    return network_node_output(&self->base, out8, outputs) &&
           network_node_output(&self->base, out16, outputs) &&
           network_node_output(&self->base, out32, outputs);
}

LOOM_NODE(yolox_neck, Neck, .about = "YOLOX's feature pyramid, which mixes three levels.",
          .inputs = yolox_features, .outputs = yolox_features, .options = options,
          .traits = LOOM_STATELESS, .start = start, NETWORK_NODE_CALLBACKS);
