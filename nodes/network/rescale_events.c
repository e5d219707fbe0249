/* Brings any sensor's events to about the size of picture that a detector was trained on. */
#include <evloom/node.h>

#include "base/numbers.h"
#include "kernels/rescaling.h"

typedef struct {
    double zoom;
    SensorScale scale;
    const RescalingKernels *kernels;
} Rescale;

static const LoomOption options[] = {
    LOOM_NUMBER(
        Rescale, zoom, "zoom", "1",
        "2 finds objects of half the size, in four times the time; scales are whole numbers",
        .min = 0.25, .max = 4),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    (void)node;
    (void)error;
    Rescale *self = state;
    self->kernels = PICK_KERNELS(rescaling);
    self->scale = sensor_scale((LoomSensor){input->width, input->height}, self->zoom);
    output->width = DIVIDE_UP(input->width * self->scale.factor, self->scale.divisor);
    output->height = DIVIDE_UP(input->height * self->scale.factor, self->scale.divisor);
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    const Rescale *self = state;
    SensorScale scale = self->scale;
    LoomMessage output;
    if (!input->header.count || scale.factor == scale.divisor) {
        output = loom_message_keep(input);
    } else {
        int64_t count = input->header.count * scale.factor * scale.factor;
        if (!loom_message_new(node, 0, &input->header, count, &output, error))
            return false;
        LoomEvents from = loom_events(input), to = loom_events(&output);
        self->kernels->rescale(scale, &from, &to);
    }
    output.header.to_sensor.scale_x *= (float)scale.divisor / (float)scale.factor;
    output.header.to_sensor.scale_y *= (float)scale.divisor / (float)scale.factor;
    return loom_send(node, 0, &output, error);
}

static const LoomPort inputs[] = {{"events", LOOM_EVENTS, .about = "any events"}, {0}};
static const LoomPort outputs[] = {{"events", LOOM_EVENTS, .about = "all of them, rescaled"}, {0}};

LOOM_NODE(rescale_events, Rescale,
          .about = "Joins a large sensor's pixels, or doubles a small one's, to near 346x260.",
          .inputs = inputs, .outputs = outputs, .options = options,
          .traits = LOOM_STATELESS | LOOM_SEES_BLANKS, .start = start, .process = process);
