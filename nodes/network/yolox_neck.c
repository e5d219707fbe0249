/* A feature pyramid: coarse features go up to the fine level, and the result comes down again. */
#include <stdio.h>

#include "yolox_block.h"

enum {
    MOST_PAIRS = 3
};

typedef struct {
    LoomNetworkNode base;
    double depth;
    int channels, pairs;
} Neck;

static const LoomOption options[] = {
    LOOM_NUMBER(Neck, depth, "depth", "0.33",
                "YOLOX's depth, 0.33 or 0.67: a pair of blocks in each stage for every third; "
                "weights decide it unless it is given",
                .min = 0.3, .max = 1, .unbound = true),
    LOOM_PRECISION_OPTION(Neck, base),
    {0},
};

/* YOLOX's cross-stage partial layer, without residuals, on two values side by side. */
static LoomTensor *add_stage(Neck *self, const char *name, LoomTensor *first, LoomTensor *second)
{
    LoomNetwork *network = self->base.network;
    int half = MAX(self->channels / 2, 1);
    char part[32];
    LoomTensor *both = loom_concatenation(network, (LoomTensor *[]){first, second}, 2);
    LoomTensor *deep = both;
    for (int i = 0; i <= 2 * self->pairs; i++) {
        snprintf(part, sizeof part, "%s.main.%d", name, i);
        int size = i > 0 && i % 2 == 0 ? 3 : 1;
        deep = add_yolox_block(network, part, deep, yolox_filter(half, size, 1));
    }
    if (!deep)
        return NULL;
    snprintf(part, sizeof part, "%s.side", name);
    LoomTensor *side = add_yolox_block(network, part, both, yolox_filter(half, 1, 1));
    both = loom_concatenation(network, (LoomTensor *[]){deep, side}, 2);
    snprintf(part, sizeof part, "%s.join", name);
    return add_yolox_block(network, part, both, yolox_filter(self->channels, 1, 1));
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
    LoomFilter lateral = yolox_filter(self->channels, 1, 1);
    LoomFilter down = yolox_filter(self->channels, 3, 2);

    LoomTensor *levels[FEATURE_LEVELS];
    LoomNetwork *net = loom_network_begin(&self->base, node, inputs, FEATURE_LEVELS, levels, error);
    LoomTensor *lateral32 = add_yolox_block(net, "lateral32", levels[2], lateral);
    LoomTensor *mid16 = add_stage(self, "mid16", loom_upsampling(net, lateral32, 2), levels[1]);
    LoomTensor *lateral16 = add_yolox_block(net, "lateral16", mid16, lateral);
    LoomTensor *out8 = add_stage(self, "out8", loom_upsampling(net, lateral16, 2), levels[0]);
    LoomTensor *down8 = add_yolox_block(net, "down8", out8, down);
    LoomTensor *out16 = add_stage(self, "out16", down8, lateral16);
    LoomTensor *down16 = add_yolox_block(net, "down16", out16, down);
    LoomTensor *out32 = add_stage(self, "out32", down16, lateral32);
    return loom_network_end(&self->base, (LoomTensor *[]){out8, out16, out32}, FEATURE_LEVELS,
                            outputs);
}

LOOM_NODE(yolox_neck, Neck, .about = "YOLOX's feature pyramid, which mixes three levels.",
          .inputs = yolox_features, .outputs = yolox_features, .options = options,
          .traits = LOOM_STATELESS, .start = start, LOOM_NETWORK_CALLBACKS);
