/* An image, or a video frame by frame. A frame is an instant: its span begins and ends there. */
#include <math.h>
#include <string.h>

#include "picture/footage.h"

typedef struct {
    const char *path;
    LoomSensor size;
    LoomMapping to_sensor;
    Footage *footage;
    int64_t frames;
} FrameReader;

static const LoomOption options[] = {
    LOOM_INPUT(FrameReader, path, "path", NULL, "a JPEG, PNG or BMP image, or a video"),
    LOOM_SIZE(FrameReader, size, "size", "", "scale the frames to this, by averaging areas"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)inputs;
    FrameReader *self = state;
    FootageFacts facts;
    self->footage = footage_open(self->path, self->size, &facts, error);
    if (!self->footage)
        return false;
    self->to_sensor =
        (LoomMapping){(float)facts.stored_size.width / (float)facts.size.width,
                      (float)facts.stored_size.height / (float)facts.size.height, 0, 0};
    *outputs = (LoomStream){LOOM_FRAME,
                            facts.stored_size,
                            facts.size.width,
                            facts.size.height,
                            .channels = sizeof(Colour),
                            .stride = 1,
                            .window_us = (int64_t)ceil(1e6 / facts.frames_per_second)};
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    FrameReader *self = state;
    const Picture *frame;
    int64_t t;
    if (!footage_next(self->footage, &frame, &t, error))
        return false;
    if (!frame) {
        loom_end(node);
        return true;
    }
    LoomHeader header = {t, t, self->frames++, .windows = 1, .to_sensor = self->to_sensor};
    LoomMessage message;
    if (!loom_message_new(node, 0, &header, 1, &message, error))
        return false;
    memcpy(message.data, frame->pixels, (size_t)frame->width * frame->height * sizeof(Colour));
    return loom_send(node, 0, &message, error);
}

static void stop(void *state)
{
    footage_close(((FrameReader *)state)->footage);
}

static const LoomPort outputs[] = {{"frames", LOOM_FRAME, .about = "RGB, one at a time"}, {0}};

LOOM_NODE(frame_reader, FrameReader, .about = "Reads an image, or a video through ffmpeg.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .stop = stop);
