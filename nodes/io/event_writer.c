/* Writes events, with the frames, IMU samples and triggers that the format can hold. */
#include <inttypes.h>

#include "formats/event_file.h"

enum {
    EVENTS_PORT,
    FRAMES_PORT,
    IMU_PORT,
    TRIGGERS_PORT,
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
    LOOM_CHOICE(EventWriter, writing.compression, "compression", "lz4", "of AEDAT 4 and MCAP",
                .choices = COMPRESSION_CHOICES),
    LOOM_SWITCH(EventWriter, writing.sized_titles, "sized_titles", "false",
                "CSV's titles state the sensor, as faery's do: t,x@640,y@480,on"),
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
    /* A cropped or turned grid is the new sensor; one widened to keep stray events is not. */
    bool widened = events->width == LOOM_MAX_SIDE && events->height == LOOM_MAX_SIDE;
    self->writing.sensor = widened ? events->sensor : (LoomSensor){events->width, events->height};
    self->writing.frame_size = (LoomSensor){frames->width, frames->height};
    self->writing.frame_channels = frames->channels;
    self->writing.camera = frames->camera;
    self->writing.imu = inputs[IMU_PORT].channels;
    self->writing.triggers = inputs[TRIGGERS_PORT].channels;
    self->writing.drop_unfit = self->unfit == UNFIT_DROP;
    self->file = event_file_create(self->path, &self->writing, error);
    return self->file;
}

static bool add_samples(EventFile *file, const LoomMessage *inputs, LoomError *error)
{
    const LoomImu *samples = inputs[IMU_PORT].data;
    for (int64_t i = 0; samples && i < inputs[IMU_PORT].header.count; i++)
        if (!event_file_add_imu(file, &samples[i], error))
            return false;
    const LoomTrigger *triggers = inputs[TRIGGERS_PORT].data;
    for (int64_t i = 0; triggers && i < inputs[TRIGGERS_PORT].header.count; i++)
        if (!event_file_add_trigger(file, &triggers[i], error))
            return false;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)node;
    EventWriter *self = state;
    LoomEvents events = loom_events(&inputs[EVENTS_PORT]);
    if (!add_samples(self->file, inputs, error) || !event_file_write(self->file, &events, error))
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

static void report(LoomNode *node, int64_t count, const char *what)
{
    if (count)
        loom_warn(node, "%" PRId64 " %s", count, what);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    EventWriter *self = state;
    if (!event_file_commit(self->file, error))
        return false;
    EventFileLosses losses = event_file_losses(self->file);
    report(node, losses.events, "events did not fit the format and are left out");
    report(node, losses.frames, "frames are left out; .aedat4 holds any");
    report(node, losses.imu_samples, "IMU samples are left out; .aedat4 holds any");
    report(node, losses.triggers, "triggers are left out; .aedat4 holds any");
    report(node, losses.channels, "triggers have lost their channel's number; .mcap holds it");
    if (losses.camera_info)
        loom_warn(node, "the camera info is left out; .mcap holds it");
    loom_dropped(node, losses.events);
    return true;
}

static void stop(void *state)
{
    event_file_close(((EventWriter *)state)->file);
}

static const LoomPort inputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "written in the order in which they come"},
    {.name = "frames", .kinds = LOOM_FRAME, .about = "for AEDAT 4 and MCAP", .optional = true},
    {.name = "imu", .kinds = LOOM_IMU, .about = "for AEDAT 4 and MCAP", .optional = true},
    {.name = "triggers", .kinds = LOOM_TRIGGERS, .about = "for those and RAW", .optional = true},
    {0},
};

LOOM_NODE(event_writer, EventWriter, .about = "Writes events to a recording.", .inputs = inputs,
          .options = options, .traits = LOOM_SEES_BLANKS, .start = start, .process = process,
          .finish = finish, .stop = stop);
