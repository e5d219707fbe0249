/* A classifier's loss. */
#include <evloom/boxes.h>

#include <math.h>

enum {
    LOGITS,
    LABELS,
};

typedef struct {
    size_t classes;
} CrossEntropy;

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    ((CrossEntropy *)state)->classes = (size_t)inputs->channels;
    return (inputs->width * inputs->height == 1 && inputs->channels) ||
           loom_fail(error, "expected a classifier's logits, 1x1 for each class, not %dx%dx%d",
                     inputs->width, inputs->height, inputs->channels);
}

/* The logarithm of the sum of the exponentials. */
static double soft_maximum(const float *logits, size_t count)
{
    double top = logits[0], sum = 0;
    for (size_t i = 1; i < count; i++)
        top = fmax(top, logits[i]);
    for (size_t i = 0; i < count; i++)
        sum += exp(logits[i] - top);
    return top + log(sum);
}

/* The batch's mean loss, and its gradient unless that is NULL. */
static bool compare(const CrossEntropy *self, const LoomMessage *inputs, double *loss,
                    float *gradient, LoomError *error)
{
    double samples = (double)inputs->header.count;
    *loss = 0;
    for (int32_t sample = 0; sample < inputs->header.count; sample++) {
        LoomLabel label = loom_label(&inputs[LABELS], sample);
        if (label.count > 1 || (size_t)label.class_id >= self->classes)
            return loom_fail(error, "each sample needs one label, of a class from 0 to %zu",
                             self->classes - 1);
        size_t truth = (size_t)label.class_id, first = (size_t)sample * self->classes;
        const float *logits = (const float *)inputs->data + first;
        double total = soft_maximum(logits, self->classes);
        *loss += (total - logits[truth]) / samples;
        for (size_t i = 0; gradient && i < self->classes; i++)
            gradient[first + i] = (float)((exp(logits[i] - total) - (i == truth)) / samples);
    }
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    double loss;
    if (!compare(state, inputs, &loss, NULL, error))
        return false;
    loom_loss(node, loss);
    return true;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    double loss;
    return compare(state, pass->inputs, &loss, pass->input_gradients[LOGITS], error);
}

static const LoomPort inputs[] = {
    {"logits", LOOM_TENSOR, .about = "a value for each class"},
    {"labels", LOOM_BOXES, .about = "each sample's class"},
    {0},
};

LOOM_NODE(cross_entropy, CrossEntropy, .about = "The mean cross-entropy of a classifier's logits.",
          .inputs = inputs, .traits = LOOM_LOSS, .start = start, .process = process,
          .backward = backward);
