/* Stands in for a YOLOX head, by sending the same batch from a file over and over. */
#include <evloom/node.h>

#include <stdio.h>

enum {
    LEVELS = 3,
    WINDOW_US = 50000,
};

typedef struct {
    const char *path;
    LoomSensor size;
    int64_t channels, batch, windows, sent;
    bool silent;
    LoomMessage levels[LEVELS];
} HeadReplay;

static const LoomOption options[] = {
    LOOM_INPUT(HeadReplay, path, "path", NULL, "floats: [level][batch][height][width][channels]"),
    LOOM_SIZE(HeadReplay, size, "size", NULL, "of the network's input"),
    LOOM_INTEGER(HeadReplay, channels, "channels", "7", "at each anchor"),
    LOOM_INTEGER(HeadReplay, batch, "batch", "1", "samples in a message"),
    LOOM_INTEGER(HeadReplay, windows, "windows", "1", "how often to send them"),
    LOOM_SWITCH(HeadReplay, silent, "silent", "false", "mark the windows as empty"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)inputs;
    (void)error;
    HeadReplay *self = state;
    for (int i = 0, stride = 8; i < LEVELS; i++, stride *= 2)
        outputs[i] = (LoomStream){.kind = LOOM_TENSOR,
                                  .sensor = self->size,
                                  .width = self->size.width / stride,
                                  .height = self->size.height / stride,
                                  .channels = (int32_t)self->channels,
                                  .stride = stride,
                                  .window_us = WINDOW_US};
    return true;
}

static bool load(HeadReplay *self, LoomNode *node, LoomError *error)
{
    FILE *file = fopen(self->path, "rb");
    bool loaded = file;
    for (int i = 0; i < LEVELS && loaded; i++)
        loaded =
            loom_message_new(node, i, &(LoomHeader){0}, self->batch, &self->levels[i], error) &&
            fread(self->levels[i].data, self->levels[i].bytes, 1, file) == 1;
    if (file)
        fclose(file);
    return loaded || loom_fail(error, "cannot load %s", self->path);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    HeadReplay *self = state;
    if (self->sent == 0 && !load(self, node, error))
        return false;
    for (int i = 0; i < LEVELS; i++) {
        LoomMessage level = loom_message_keep(&self->levels[i]);
        level.header = (LoomHeader){.t_start = self->sent * WINDOW_US,
                                    .t_end = (self->sent + 1) * WINDOW_US,
                                    .window = self->sent,
                                    .windows = 1,
                                    .count = self->batch,
                                    .to_sensor = {.scale_x = 1, .scale_y = 1},
                                    .flags = self->silent ? LOOM_SILENT : 0};
        if (!loom_send(node, i, &level, error))
            return false;
    }
    if (++self->sent == self->windows)
        loom_end(node);
    return true;
}

static void stop(void *state)
{
    for (int i = 0; i < LEVELS; i++)
        loom_message_drop(&((HeadReplay *)state)->levels[i]);
}

static const LoomPort outputs[] = {
    {.name = "s8", .kinds = LOOM_TENSOR, .about = "stride 8"},
    {.name = "s16", .kinds = LOOM_TENSOR, .about = "stride 16"},
    {.name = "s32", .kinds = LOOM_TENSOR, .about = "stride 32"},
    {0},
};

LOOM_NODE(head_replay, HeadReplay, .about = "Sends stored outputs of a YOLOX head.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .stop = stop);
