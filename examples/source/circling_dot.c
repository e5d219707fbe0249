/* A live camera that sees a dot go round, and sends its events every millisecond. */
#include <evloom/live.h>
#include <math.h>

enum {
    BATCH = 10,
    STEP_US = 100,
};

typedef struct {
    LoomSensor sensor;
    int64_t duration_us;
    double began;
    int64_t t;
} State;

static const LoomOption options[] = {
    LOOM_SIZE(State, sensor, "sensor", "128x128", "its width and height"),
    LOOM_DURATION(State, duration_us, "duration", "1s", "when to stop"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *output,
                  LoomError *error)
{
    (void)inputs, (void)error;
    State *self = state;
    output->sensor = self->sensor;
    output->width = self->sensor.width;
    output->height = self->sensor.height;
    loom_live(node);
    return true;
}

/* Every event must lie inside the sensor. */
static void capture(State *self, LoomEvents events)
{
    for (size_t i = 0; i < events.count; i++, self->t += STEP_US) {
        double angle = 1e-5 * (double)self->t;
        events.t[i] = self->t;
        events.x[i] = (uint16_t)(self->sensor.width * (0.5 + 0.4 * cos(angle)));
        events.y[i] = (uint16_t)(self->sensor.height * (0.5 + 0.4 * sin(angle)));
        events.p[i] = i % 2;
    }
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    State *self = state;
    if (self->t == 0)
        self->began = loom_now();
    LoomHeader header = {.t_start = self->t,
                         .t_end = self->t + (int64_t)BATCH * STEP_US,
                         .to_sensor = {.scale_x = 1, .scale_y = 1}};
    /* A real camera gives its descriptor here, in place of -1. */
    double due = self->began + 1e-6 * (double)header.t_end;
    if (!loom_wait(-1, due, NULL))
        return true;
    header.stamp_us = loom_stamp(node, due);

    LoomMessage message;
    if (!loom_message_new(node, 0, &header, BATCH, &message, error))
        return false;
    capture(self, loom_events(&message));
    if (self->t >= self->duration_us)
        loom_end(node);
    return loom_send(node, 0, &message, error);
}

static const LoomPort outputs[] = {{"events", LOOM_EVENTS, .about = "as they happen"}, {0}};

LOOM_NODE(circling_dot, State, .about = "A live camera that sees a dot go round.",
          .outputs = outputs, .options = options, .start = start, .process = process);
