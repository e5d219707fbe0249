/* What an event camera would have made of a video. */
#include <evloom/node.h>

#include "scene/event_sensor.h"

enum {
    EVENTS,
    FRAMES,
};

enum {
    LUMA = 1 /* among the inputs */
};

typedef struct {
    SensorModel model;
    EventSensor *sensor;
    LoomHeader header; /* of the last events sent */
    int64_t sent;
} Converter;

static const LoomOption options[] = {SENSOR_OPTIONS(Converter, model, ), {0}};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    Converter *self = state;
    if (input->channels != 1 && input->channels != 3)
        return loom_fail(error, "it needs grey or RGB frames, not %d channels", input->channels);
    const LoomStream *luma = &input[LUMA];
    if (luma->kind &&
        (luma->channels != 1 || luma->width != input->width || luma->height != input->height))
        return loom_fail(error, "the luma must have one channel, and the frames' size");
    outputs[EVENTS].channels = 0;
    outputs[EVENTS].window_us = outputs[FRAMES].window_us = 0;
    self->sensor = event_sensor_new(self->model, (LoomSensor){input->width, input->height},
                                    input->channels, loom_seed(node), error);
    return self->sensor;
}

/* The events that lead up to a frame, and then the frame. One of no samples ends the video. */
static bool send(Converter *self, LoomNode *node, LoomMessage *frame, const float *luma,
                 LoomError *error)
{
    int64_t t = frame->header.t_start + frame->header.stamp_us;
    LoomHeader *header = &self->header;
    *header = (LoomHeader){.t_start = self->sent ? header->t_end : t,
                           .t_end = t,
                           .window = self->sent,
                           .windows = 1,
                           .to_sensor = frame->header.to_sensor,
                           .flags = self->sent ? 0 : LOOM_RESET};
    frame->header.window = self->sent++;
    size_t count;
    LoomMessage events;
    const uint8_t *pixels = frame->header.count ? frame->data : NULL;
    bool going = (luma ? event_sensor_see_luma(self->sensor, luma, t, &count, error)
                       : event_sensor_see(self->sensor, pixels, t, &count, error)) &&
                 loom_message_new(node, EVENTS, header, (int64_t)count, &events, error);
    if (going)
        event_sensor_take(self->sensor, loom_events(&events));
    going =
        going && loom_send(node, EVENTS, &events, error) && loom_send(node, FRAMES, frame, error);
    loom_message_drop(frame);
    return going;
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    if (input->header.count > 1)
        return loom_fail(error, "frames must come one to a message, each with its time");
    if (!input->data || !input->header.count)
        return true;
    LoomMessage frame = loom_message_keep(input);
    return send(state, node, &frame, input[LUMA].header.count ? input[LUMA].data : NULL, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    Converter *self = state;
    if (self->sent < 2)
        return loom_fail(error, "events need two frames or more, and there were %d",
                         (int)self->sent);
    LoomHeader header = self->header;
    header.t_start = ++header.t_end;
    LoomMessage none;
    return loom_message_new(node, FRAMES, &header, 0, &none, error) &&
           send(self, node, &none, NULL, error);
}

static void stop(void *state)
{
    event_sensor_free(((Converter *)state)->sensor);
}

static const LoomPort inputs[] = {
    {"frames", LOOM_FRAME, .about = "in order of time"},
    {"luma", LOOM_TENSOR, .about = "of frames that have more than 8 bits", .optional = true},
    {0},
};
static const LoomPort outputs[] = {
    {"events", LOOM_EVENTS, .about = "in order of t, y and x"},
    {"frames", LOOM_FRAME, .about = "the input, in step with the events"},
    {0},
};

LOOM_NODE(video_to_events, Converter,
          .about = "Simulates an event camera that watches a video, with or without noise.",
          .inputs = inputs, .outputs = outputs, .options = options,
          .traits = LOOM_UNCUTS | LOOM_OUTPUTS_IN_STEP | LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
