/* A video or images, frame by frame. A frame is an instant: its span begins and ends there. */
#include <math.h>

#include "datasets/footage.h"

enum {
    FRAMES,
    LUMA,
};

typedef struct {
    const char *path;
    LoomSensor size;
    double rate;
    int64_t bits;
    LoomMapping to_sensor;
    Footage *footage;
    int64_t frames;
} FrameReader;

static const LoomOption options[] = {
    LOOM_INPUT(FrameReader, path, "path", NULL, "an image, a video or a folder of timed images"),
    LOOM_SIZE(FrameReader, size, "size", "", "scale the frames to this, by averaging areas"),
    LOOM_NUMBER(FrameReader, rate, "rate", "",
                "frames a second, in place of their own times: for slow motion or untimed images",
                .min = 1e-3, .max = 1e6),
    LOOM_INTEGER(FrameReader, bits, "bits", "",
                 "the bits that 16-bit frames really use, such as a camera's 12", .min = 8,
                 .max = 16),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)inputs;
    FrameReader *self = state;
    FootageFacts facts;
    self->footage = footage_open(self->path, self->rate, &facts, error);
    if (!self->footage)
        return false;
    footage_set_bits(self->footage, (int)self->bits);
    if (!self->size.width)
        self->size = facts.size;
    self->to_sensor = (LoomMapping){(float)facts.size.width / (float)self->size.width,
                                    (float)facts.size.height / (float)self->size.height, 0, 0};
    outputs[LUMA] = outputs[FRAMES] = (LoomStream){.kind = LOOM_FRAME,
                                                   .sensor = facts.size,
                                                   .width = self->size.width,
                                                   .height = self->size.height,
                                                   .channels = sizeof(Colour),
                                                   .stride = 1,
                                                   .window_us = (int64_t)ceil(facts.interval_us)};
    outputs[LUMA].kind = LOOM_TENSOR;
    outputs[LUMA].channels = 1;
    return true;
}

static bool send_luma(LoomNode *node, LoomHeader header, const Raster *frame, LoomError *error)
{
    LoomMessage luma = {.header = header};
    if (!frame->deep)
        luma.header.flags |= LOOM_BLANK;
    else if (loom_message_new(node, LUMA, &header, 1, &luma, error))
        raster_luma(frame, luma.data);
    else
        return false;
    return loom_send(node, LUMA, &luma, error);
}

static void end(const FrameReader *self, LoomNode *node)
{
    const char *damage = footage_damage(self->footage);
    if (damage)
        loom_warn(node, "%s is truncated or damaged (%s); %lld frames were read", self->path,
                  damage, (long long)self->frames);
    if (footage_lacks_range(self->footage))
        loom_warn(node,
                  "%s uses at most 12 of its 16 bits, so it is read as nearly black; give bits=12 "
                  "for a 12-bit camera, or bits=16 for a dark scene",
                  self->path);
    loom_end(node);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    FrameReader *self = state;
    const Raster *frame;
    int64_t t;
    if (!footage_next(self->footage, self->size, &frame, &t, error))
        return false;
    if (!frame) {
        end(self, node);
        return true;
    }
    bool luma = loom_wanted(node, LUMA);
    if (frame->deep && !luma && !self->frames)
        loom_note(node, "the frames are rounded to 8 bits; the output `luma` has their depth");
    LoomHeader header = {t, t, self->frames++, .windows = 1, .to_sensor = self->to_sensor};
    LoomMessage message;
    if (!loom_message_new(node, FRAMES, &header, 1, &message, error))
        return false;
    raster_colours(frame, message.data);
    return loom_send(node, FRAMES, &message, error) &&
           (!luma || send_luma(node, header, frame, error));
}

static void stop(void *state)
{
    footage_close(((FrameReader *)state)->footage);
}

static const LoomPort outputs[] = {
    {"frames", LOOM_FRAME, .about = "RGB, one at a time"},
    {"luma", LOOM_TENSOR, .about = "from 0 to 1, of a frame with more than 8 bits; else empty",
     .optional = true},
    {0},
};

LOOM_NODE(frame_reader, FrameReader, .about = "Reads an image, a video or a folder of images.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .stop = stop);
