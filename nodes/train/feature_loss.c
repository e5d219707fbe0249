/* One term of a graft's loss. */
#include <evloom/node.h>

#include <string.h>

#include "../common/sending.h"
#include "nn/feature_loss.h"

enum {
    FEATURES,
    TARGET,
    PORTS,
};

typedef struct {
    int measure;
    double weight;
    size_t positions, channels;
} Term;

static const LoomOption options[] = {
    LOOM_CHOICE(Term, measure, "measure", "squares",
                "the mean squared error of the features, of their Gram matrices scaled to match "
                "that, or of the paper's unscaled Gram matrices",
                .choices = FEATURE_MEASURE_CHOICES),
    LOOM_NUMBER(Term, weight, "weight", "1", "in the total loss; with 0 it is not computed",
                .min = 0, .max = 1e12),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    Term *self = state;
    const LoomStream *mine = &inputs[FEATURES], *target = &inputs[TARGET];
    self->positions = (size_t)mine->width * (size_t)mine->height;
    self->channels = (size_t)mine->channels;
    return (mine->width == target->width && mine->height == target->height &&
            mine->channels == target->channels) ||
           loom_fail(error, "the features are %dx%dx%d, and their target is %dx%dx%d", mine->width,
                     mine->height, mine->channels, target->width, target->height, target->channels);
}

static FeatureComparison comparison_of(const Term *self, const LoomMessage *inputs, void *notes)
{
    return (FeatureComparison){(FeatureMeasure)self->measure,
                               (size_t)inputs->header.count,
                               self->positions,
                               self->channels,
                               inputs[TARGET].data,
                               inputs[FEATURES].data,
                               notes,
                               self->weight};
}

static bool counts(const Term *self, const LoomMessage *inputs)
{
    return self->weight > 0 && self->channels && inputs->header.count;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    const Term *self = state;
    if (!check_batches(inputs, PORTS, error))
        return false;
    if (!counts(self, inputs))
        return true;
    FeatureComparison comparison = comparison_of(self, inputs, NULL);
    comparison.saved = loom_notes(node, feature_loss_bytes(&comparison), error);
    if (!comparison.saved)
        return false;
    loom_loss(node, feature_loss(&comparison));
    return true;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    const Term *self = state;
    float *gradient = pass->input_gradients[FEATURES];
    if (pass->input_gradients[TARGET] || !gradient)
        return loom_fail(error, "its features must come from a node that learns, and its target "
                                "from none that does");
    FeatureComparison comparison = comparison_of(self, pass->inputs, pass->notes);
    if (counts(self, pass->inputs))
        feature_loss_gradient(&comparison, gradient);
    else
        memset(gradient, 0, comparison.samples * self->positions * self->channels * sizeof(float));
    return true;
}

static const LoomPort inputs[] = {
    {"features", LOOM_TENSOR, .about = "the student's"},
    {"target", LOOM_TENSOR, .about = "the teacher's, of the same shape"},
    {0},
};

LOOM_NODE(feature_loss, Term, .about = "Draws features towards a teacher's, in value or in style.",
          .inputs = inputs, .options = options, .traits = LOOM_LOSS, .start = start,
          .process = process, .backward = backward);
