/* Makes any features stand for those of a described network's front, so that its rest can follow.
 */
#include <evloom/network.h>

#include "model/cuts.h"

typedef struct {
    LoomNetworkNode base;
    const char *model, *cut;
} Joint;

static const LoomOption options[] = {
    LOOM_INPUT(Joint, model, "model", NULL, "the network whose front is replaced",
               .recorded = true),
    LOOM_TEXT(Joint, cut, "cut", "",
              "the number or name of the front's last layer; by default a good one",
              .recorded = true),
    LOOM_PRECISION_OPTION(Joint, base),
    {0},
};

static bool build(Joint *self, LoomNode *node, const Model *model, const LoomStream *input,
                  LoomStream *output, LoomError *error)
{
    int cut;
    if (!model_front_cut(model, self->cut && *self->cut ? self->cut : NULL, &cut, error))
        return false;
    const ModelLayer *last = &model->layers.items[cut];
    if (input->stride != last->stride)
        return loom_fail(error, "its input has the stride %d, and the front of %s ends at %d",
                         input->stride, model->label, last->stride);
    LoomTensor *features;
    LoomNetwork *network = loom_network_begin(&self->base, node, input, 1, &features, error);
    LoomFilter hidden = {
        .channels = 2 * input->channels, .window = loom_square(3, 1, 1), .activation = LOOM_RELU};
    LoomFilter projection = {
        .channels = last->channels, .window = loom_square(1, 1, 0), .bias = true};
    output->layers = cut + 1;
    features = loom_convolution_block(network, "hidden", features, hidden);
    features = loom_convolution(network, "projection", features, projection);
    return loom_network_end(&self->base, &features, 1, output);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    Joint *self = state;
    Model model;
    bool started =
        model_read(&model, self->model, error) && build(self, node, &model, input, output, error);
    model_free(&model);
    return started;
}

static const LoomPort inputs[] = {{"features", LOOM_TENSOR, .about = "at the front's stride"}, {0}};
static const LoomPort outputs[] = {
    {"features", LOOM_TENSOR, .about = "for a network node of that model"}, {0}};

LOOM_NODE(
    graft_joint, Joint,
    .about = "Two convolutions that join a front of another kind to a described network's rest.",
    .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
    .start = start, LOOM_NETWORK_CALLBACKS);
