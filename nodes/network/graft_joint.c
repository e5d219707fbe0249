/* Makes any features stand for those of a described network's front, so that its rest can follow.
 */
#include <evloom/model.h>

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

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    Joint *self = state;
    LoomModelFront front;
    if (!loom_model_front(self->model, self->cut, &front, error))
        return false;
    if (input->stride != front.stride)
        return loom_fail(error, "its input has the stride %d, and the front of %s ends at %d",
                         input->stride, self->model, front.stride);
    LoomTensor *features;
    LoomNetwork *network = loom_network_begin(&self->base, node, input, 1, &features, error);
    LoomFilter hidden = {
        .channels = 2 * input->channels, .window = loom_square(3, 1, 1), .activation = LOOM_RELU};
    LoomFilter projection = {
        .channels = front.channels, .window = loom_square(1, 1, 0), .bias = true};
    output->layers = front.layers;
    features = loom_convolution_block(network, "hidden", features, hidden);
    features = loom_convolution(network, "projection", features, projection);
    return loom_network_end(&self->base, &features, 1, output);
}

static const LoomPort inputs[] = {{"features", LOOM_TENSOR, .about = "at the front's stride"}, {0}};
static const LoomPort outputs[] = {
    {"features", LOOM_TENSOR, .about = "for a network node of that model"}, {0}};

LOOM_NODE(graft_joint, Joint,
          .about = "Two convolutions that fit other first layers, such as spiking ones, to the "
                   "rest of a network.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, LOOM_NETWORK_CALLBACKS);
