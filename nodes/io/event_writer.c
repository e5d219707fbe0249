/* Writes events, and frames where the format has them. */
#include <inttypes.h>

#include "base/numbers.h"
#include "formats/event_file.h"

enum {
    EVENTS_PORT,
    FRAMES_PORT,
    UNFIT_DROP = 1,
};

typedef struct {
    const char *path;
    EventFileOptions writing;
    int unfit;
    EventFile *file;
} EventWriter;

static const LoomOption options[] = {
    LOOM_OUTPUT(EventWriter, path, "path", NULL, "a recording; - is standard output",
                .extensions = EVENT_FILE_EXTENSIONS),
    LOOM_CHOICE(EventWriter, writing.format, "format", "auto",
                "by default the extension's: .raw is evt3, and - is csv",
                .choices = EVENT_FILE_FORMATS),
    LOOM_CHOICE(EventWriter, writing.compression, "compression", "lz4", "of AEDAT4's packets",
                .choices = COMPRESSION_CHOICES),
    LOOM_SWITCH(EventWriter, writing.shift, "shift", "false",
                "count time from the first event, so that it fits a short counter"),
    LOOM_CHOICE(EventWriter, unfit, "unfit", "refuse",
                "events whose place or time the format cannot hold", .choices = "refuse|drop"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    EventWriter *self = state;
    const LoomStream *events = &inputs[EVENTS_PORT], *frames = &inputs[FRAMES_PORT];
    /* A cropped grid is the new sensor; one that was widened to keep stray events is not. */
    self->writing.sensor = (LoomSensor){MIN(events->width, events->sensor.width),
                                        MIN(events->height, events->sensor.height)};
    self->writing.frame_size = (LoomSensor){frames->width, frames->height};
    self->writing.frame_channels = frames->channels;
    self->writing.drop_unfit = self->unfit == UNFIT_DROP;
    self->file = event_file_create(self->path, &self->writing, error);
    return self->file;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)node;
    EventWriter *self = state;
    LoomEvents events = loom_events(&inputs[EVENTS_PORT]);
    if (!event_file_write(self->file, &events, error))
        return false;
    const LoomMessage *frames = &inputs[FRAMES_PORT];
    const LoomHeader *header = &frames->header;
    if (!frames->data || !header->count)
        return true;
    if (header->count > 1)
        return loom_fail(error, "frames must come one to a message, each with its time");
    RecordingFrame frame = {header->t_start + header->stamp_us, header->t_start, header->t_end,
                            frames->data};
    return event_file_write_frame(self->file, &frame, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    EventWriter *self = state;
    EventFileLosses losses = event_file_losses(self->file);
    if (losses.events)
        loom_warn(node, "%" PRId64 " events did not fit the format and are left out",
                  losses.events);
    if (losses.frames)
        loom_warn(node, "%" PRId64 " frames are left out: only AEDAT4 holds them", losses.frames);
    loom_dropped(node, losses.events);
    return event_file_commit(self->file, error);
}

static void stop(void *state)
{
    event_file_close(((EventWriter *)state)->file);
}

static const LoomPort inputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "written in the order in which they come"},
    {.name = "frames", .kinds = LOOM_FRAME, .about = "for AEDAT4", .optional = true},
    {0},
};

LOOM_NODE(event_writer, EventWriter, .about = "Writes events to a recording.", .inputs = inputs,
          .options = options, .traits = LOOM_SEES_BLANKS, .start = start, .process = process,
          .finish = finish, .stop = stop);
