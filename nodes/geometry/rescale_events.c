/* Brings any sensor's events to about the size of picture that a detector was trained on. */
#include "data/sensor_scale.h"
#include "move.h"

typedef struct {
    Mover mover;
    double zoom;
    bool doubles;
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
    SensorScale scale = sensor_scale((LoomSensor){input->width, input->height}, self->zoom);
    self->doubles = scale.factor == 2;
    output->width *= scale.factor;
    output->height *= scale.factor;
    mover_start_dividing(&self->mover, scale.divisor, output);
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    const Rescale *self = state;
    if (!self->doubles)
        return mover_process(state, node, input, error);
    LoomMessage output;
    if (!input->header.count) {
        output = loom_message_keep(input);
    } else {
        if (!loom_message_new(node, 0, &input->header, 4 * input->header.count, &output, error))
            return false;
        LoomEvents from = loom_events(input), to = loom_events(&output);
        self->mover.sieve.axes->double_size(&from, &to);
    }
    output.header.to_sensor.scale_x /= 2;
    output.header.to_sensor.scale_y /= 2;
    return loom_send(node, 0, &output, error);
}

LOOM_NODE(rescale_events, Rescale, MOVER_NODE,
          .about = "Joins a large sensor's pixels, or doubles a small one's, to near 346x260.",
          .options = options, .start = start, .process = process);
