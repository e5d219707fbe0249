/* Makes a training step's pairs into a batch. A frame and its tensor get one crop and one flip. */
#include <evloom/node.h>

#include <string.h>

#include "../common/sending.h"
#include "tiling.h"

/* The inputs; the outputs are the first two cropped, and then all three whole. */
enum {
    FRAMES,
    TENSOR,
    CROPPED,
    LABELS = CROPPED,
    PORTS,
};

enum {
    DRAW_X,
    DRAW_Y,
    DRAW_MIRROR,
};

typedef struct {
    LoomSensor size;
    double mirror;
    Tiling across, down;
    size_t pixel_bytes[CROPPED];
    uint64_t key;
    Held held;
    LoomMessage batch;
    int port; /* of the batch */
} Cropper;

typedef struct {
    const char *pixels;
    int x, y;
    bool mirrored;
} Crop;

static const LoomOption options[] = {
    LOOM_SIZE(Cropper, size, "size", "128x128",
              "of a crop, in multiples of 32; a shorter side of the frames is taken whole"),
    LOOM_NUMBER(Cropper, mirror, "mirror", "0.5", "the chance of swapping left and right", .min = 0,
                .max = 1),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    Cropper *self = state;
    const LoomStream *frames = &inputs[FRAMES], *tensor = &inputs[TENSOR];
    if (frames->width != tensor->width || frames->height != tensor->height)
        return loom_fail(error, "frames of %dx%d and tensors of %dx%d do not share one grid",
                         frames->width, frames->height, tensor->width, tensor->height);
    LoomSensor size = {MIN(self->size.width, frames->width),
                       MIN(self->size.height, frames->height)};
    if ((size.width < frames->width && size.width % TILE_UNIT) ||
        (size.height < frames->height && size.height % TILE_UNIT))
        return loom_fail(error, "a crop's sides must be multiples of %d", TILE_UNIT);
    self->across = tiling_of(frames->width, size.width);
    self->down = tiling_of(frames->height, size.height);
    self->pixel_bytes[FRAMES] = (size_t)frames->channels;
    self->pixel_bytes[TENSOR] = (size_t)tensor->channels * sizeof(float);
    self->key = loom_seed(node);
    memcpy(outputs + CROPPED, inputs, PORTS * sizeof *inputs);
    for (int port = 0; port < CROPPED; port++) {
        outputs[port] = inputs[port];
        outputs[port].width = size.width;
        outputs[port].height = size.height;
    }
    return true;
}

static Crop crop_of(const Cropper *self, size_t index)
{
    Tiling across = self->across, down = self->down;
    if (!(self->batch.header.flags & LOOM_TRAINING))
        return (Crop){self->held.items[self->port].data,
                      tile_start(across, (int)index % across.count),
                      tile_start(down, (int)index / across.count), false};
    const LoomMessage *pair = &self->held.items[index * CROPPED];
    uint64_t key = loom_random(self->key, (uint64_t)pair->header.sample);
    return (Crop){pair[self->port].data,
                  (int)(loom_random(key, DRAW_X) % (uint64_t)(across.side - across.crop + 1)),
                  (int)(loom_random(key, DRAW_Y) % (uint64_t)(down.side - down.crop + 1)),
                  loom_uniform(key, DRAW_MIRROR) < self->mirror};
}

static inline void copy_mirrored(char *to, const char *from, size_t count, size_t pixel_bytes)
{
    for (size_t x = 0; x < count; x++)
        memcpy(to + x * pixel_bytes, from + (count - 1 - x) * pixel_bytes, pixel_bytes);
}

static void copy_crop(void *context, size_t index)
{
    const Cropper *self = context;
    Crop crop = crop_of(self, index);
    size_t pixel = self->pixel_bytes[self->port], row = self->across.crop * pixel;
    size_t count = (size_t)MIN(self->across.crop, self->across.side - crop.x);
    int rows = MIN(self->down.crop, self->down.side - crop.y);
    char *to = (char *)self->batch.data + index * row * self->down.crop;
    if (count < (size_t)self->across.crop || rows < self->down.crop)
        memset(to, 0, row * self->down.crop);
    for (int y = crop.y; y < crop.y + rows; y++, to += row) {
        const char *from = crop.pixels + ((size_t)y * self->across.side + crop.x) * pixel;
        /* The usual sizes are spelt out, which makes each copy a move or two. */
        if (!crop.mirrored)
            memcpy(to, from, count * pixel);
        else if (pixel == 1)
            copy_mirrored(to, from, count, 1);
        else if (pixel == 3 * sizeof(float))
            copy_mirrored(to, from, count, 3 * sizeof(float));
        else
            copy_mirrored(to, from, count, pixel);
    }
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Cropper *self = state;
    LoomHeader header = inputs->header;
    bool training = header.flags & LOOM_TRAINING;
    if (header.count != 1 || inputs[TENSOR].header.count != 1)
        return loom_fail(error, "its input is already a batch");
    if (!hold_inputs(&self->held, inputs, CROPPED, error))
        return false;
    if (training && !(header.flags & LOOM_STEP_END))
        return true;
    size_t count =
        training ? self->held.count / CROPPED : (size_t)self->across.count * self->down.count;
    for (self->port = 0; self->port < CROPPED; self->port++) {
        if (!loom_message_new(node, self->port, &header, (int64_t)count, &self->batch, error))
            return false;
        loom_parallel(node, count, copy_crop, self);
        if (!loom_send(node, self->port, &self->batch, error))
            return false;
    }
    release_held(&self->held);
    header.flags |= LOOM_BLANK;
    for (int port = 0; port < PORTS; port++) {
        LoomMessage whole =
            training ? (LoomMessage){.header = header} : loom_message_keep(&inputs[port]);
        if (!loom_send(node, CROPPED + port, &whole, error))
            return false;
    }
    return true;
}

static void stop(void *state)
{
    release_held(&((Cropper *)state)->held);
}

static const LoomPort inputs[] = {
    {"frames", LOOM_FRAME, .about = "one at a time"},
    {"tensor", LOOM_TENSOR, .about = "their events, drawn on the same grid"},
    {"labels", LOOM_BOXES, .about = "their labels"},
    {0},
};

static const LoomPort outputs[] = {
    {"frames", LOOM_FRAME, .about = "a step's crops; outside training, tiles that cover a frame"},
    {"tensor", LOOM_TENSOR, .about = "the same crops"},
    {"whole_frames", LOOM_FRAME, .about = "the input; empty in training"},
    {"whole_tensor", LOOM_TENSOR, .about = "likewise"},
    {"labels", LOOM_BOXES, .about = "likewise"},
    {0},
};

LOOM_NODE(crop_pairs, Cropper,
          .about = "Crops and mirrors frames and their tensors alike, and makes them a batch.",
          .inputs = inputs, .outputs = outputs, .options = options,
          .traits = LOOM_UNCUTS | LOOM_CUTS_WINDOWS | LOOM_AUGMENTS, .start = start,
          .process = process, .stop = stop);
