/* Writes each window's boxes under the time at which the window ends. */
#include <evloom/node.h>

#include "data/message.h"
#include "formats/box_file.h"

typedef struct {
    const char *path;
    BoxFile *file;
} BoxWriter;

static const LoomOption options[] = {
    LOOM_OUTPUT(BoxWriter, path, "path", NULL,
                "JSON lines, or Prophesee's NAME_bbox.npy; - is standard output",
                .extensions = ".jsonl|.npy"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    BoxWriter *self = state;
    self->file = box_file_create(self->path, inputs->classes, error);
    return self->file;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)node;
    BoxWriter *self = state;
    const LoomHeader *header = &inputs->header;
    bool dropped = is_dropped(header);
    size_t count = inputs->data ? (size_t)header->count : 0;
    int64_t window_us = (header->t_end - header->t_start) / header->windows;
    for (int64_t window = 1; window <= header->windows; window++) {
        int64_t t = window < header->windows ? header->t_start + window_us * window : header->t_end;
        if (dropped ? !box_file_write_dropped(self->file, t, error)
                    : !box_file_write(self->file, t, inputs->data, count, error))
            return false;
    }
    return box_file_pass_on(self->file, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return box_file_commit(((BoxWriter *)state)->file, error);
}

static void stop(void *state)
{
    box_file_close(((BoxWriter *)state)->file);
}

static const LoomPort inputs[] = {
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "one message for each window"},
    {0},
};

LOOM_NODE(box_writer, BoxWriter, .about = "Writes boxes to a file, window by window.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
