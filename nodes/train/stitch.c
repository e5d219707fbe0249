/* A network has one size of input, so one that trains on crops is validated tile by tile. */
#include <evloom/node.h>

#include <string.h>

#include "tiling.h"

enum {
    FEATURES,
    TILES,
    WHOLE,
};

typedef struct {
    Tiling across, down;
    LoomStream from, to;
} Stitch;

static int cells_of(Tiling tiling, int tile_cells, int stride)
{
    return tile_start(tiling, tiling.count - 1) / stride + tile_cells;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    Stitch *self = state;
    int stride = MAX(inputs->stride, 1);
    if (inputs[TILES].width > inputs[WHOLE].width || inputs[TILES].height > inputs[WHOLE].height)
        return loom_fail(error, "the tiles are larger than the whole");
    self->across = tiling_of(inputs[WHOLE].width, inputs[TILES].width);
    self->down = tiling_of(inputs[WHOLE].height, inputs[TILES].height);
    if (self->across.count * self->down.count > 1 &&
        (TILE_UNIT % stride || inputs->width * stride < self->across.crop ||
         inputs->height * stride < self->down.crop))
        return loom_fail(error,
                         "features of stride %d and %dx%d do not tile; use a crop as large "
                         "as the frames",
                         stride, inputs->width, inputs->height);
    outputs->width = cells_of(self->across, inputs->width, stride);
    outputs->height = cells_of(self->down, inputs->height, stride);
    outputs->stride = stride;
    self->from = *inputs;
    self->to = *outputs;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    const Stitch *self = state;
    if (inputs->header.count != (int64_t)self->across.count * self->down.count)
        return loom_fail(error, "its features are not those of a frame's tiles");
    LoomMessage whole;
    if (!loom_message_new(node, 0, &inputs[WHOLE].header, 1, &whole, error))
        return false;
    int stride = self->to.stride;
    size_t channels = (size_t)self->to.channels;
    float *to = whole.data;
    for (int y = 0; y < self->to.height; y++)
        for (int x = 0; x < self->to.width; x++, to += channels) {
            int column = tile_at(self->across, x * stride), row = tile_at(self->down, y * stride);
            size_t tile = (size_t)row * self->across.count + column;
            size_t line = tile * self->from.height + y - tile_start(self->down, row) / stride;
            size_t cell = line * self->from.width + x - tile_start(self->across, column) / stride;
            memcpy(to, (const float *)inputs->data + cell * channels, channels * sizeof *to);
        }
    return loom_send(node, 0, &whole, error);
}

static const LoomPort inputs[] = {
    {"features", LOOM_TENSOR, .about = "what a network made of the tiles"},
    {"tiles", LOOM_TENSOR, .about = "the tensor of crop_pairs"},
    {"whole", LOOM_TENSOR, .about = "its whole_tensor"},
    {0},
};

static const LoomPort outputs[] = {
    {"features", LOOM_TENSOR, .about = "of the whole frame; empty in training"},
    {0},
};

LOOM_NODE(stitch, Stitch, .about = "Joins the middles of overlapping tiles' features.",
          .inputs = inputs, .outputs = outputs, .start = start, .process = process);
