/* An image, or a video frame by frame. A frame is an instant: its span begins and ends there. */
#include <math.h>
#include <string.h>

#include "picture/footage.h"

typedef struct {
    const char *path;
    Footage *footage;
    int64_t frames;
} FrameReader;

static const LoomOption options[] = {
    LOOM_INPUT(FrameReader, path, "path", NULL, "a JPEG, PNG or BMP image, or a video"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)inputs;
    FrameReader *self = state;
    FootageFacts facts;
    self->footage = footage_open(self->path, (LoomSensor){0}, &facts, error);
    if (self->footage)
        *outputs = (LoomStream){LOOM_FRAME,
                                facts.size,
                                facts.size.width,
                                facts.size.height,
                                .channels = sizeof(Colour),
                                .stride = 1,
                                .window_us = (int64_t)ceil(1e6 / facts.frames_per_second)};
    return self->footage;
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
    LoomHeader header = {t, t, self->frames++, .windows = 1, .to_sensor = {1, 1, 0, 0}};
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
