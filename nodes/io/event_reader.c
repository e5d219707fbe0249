/* Streams a recording of any format, or a live camera. */
#include <evloom/live.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/message.h"
#include "formats/camera_socket.h"
#include "picture/image.h"
#include "picture/video_path.h"
#include "replay.h"
#include "scene/scene.h"

enum {
    EVENTS_PORT,
    FRAMES_PORT,
    IMU_PORT,
    TRIGGERS_PORT,
    FROM_FIRST_EVENT = 0,
    OUTSIDE_KEEP = 1,
    HINT_SECONDS = 3,
};

typedef struct {
    const char *path;
    RecordingOptions reading;
    int64_t batch, start_us, end_us;
    int origin, outside;
    bool measure, report_rest, live;
    LiveClock clock;
    Replay replay;
    LoomNode *node;
    Recording *recording;
    RecordingBatch in_hand;
    LoomHeader header;
    bool begun, any_event, ended, cameras_told;
} EventReader;

static const LoomOption options[] = {
    LOOM_INPUT(EventReader, path, "path", NULL,
               "a recording of any format, or a ROS 2 bag's folder; - is standard input; "
               "tcp://HOST:PORT or a local socket is a camera's server; udp://HOST:PORT is where "
               "to listen"),
    RECORDING_OPTIONS(EventReader),
    TOPICS_OPTION(EventReader),
    LOOM_DURATION(EventReader, start_us, "start", "", "skip what comes before this time"),
    LOOM_DURATION(EventReader, end_us, "end", "", "stop at this time"),
    LOOM_CHOICE(EventReader, origin, "origin", "first_event",
                "what start and end count from: the first event, or the zero of the file's clock",
                .choices = "first_event|clock"),
    LOOM_CHOICE(EventReader, outside, "outside", "drop",
                "events beyond the sensor; keep widens the grid to the largest, and suits only a "
                "copy",
                .choices = "drop|keep"),
    LOOM_SWITCH(
        EventReader, measure, "measure", "true",
        "read a file twice if it does not state its sensor; if not, that counts as the largest"),
    LOOM_SWITCH(EventReader, report_rest, "report_rest", "false",
                "say which frames, triggers and IMU samples are not passed on"),
    LOOM_INTEGER(EventReader, batch, "batch", "32768", "the most events in a message", .min = 1,
                 .max = 1 << 22),
    LOOM_SWITCH(EventReader, live, "live", "",
                "whether a camera sends the events as they happen; by default only on a socket"),
    LIVE_HOLD_OPTION(EventReader),
    LOOM_NUMBER(EventReader, replay.pace, "pace", "",
                "replay a recording as a live camera: 1 is its true pace, and 3 three times that",
                .min = 1e-3, .max = 1e6),
    {0},
};

static int64_t within_reach(int64_t t)
{
    return MAX(MIN(t, EVENT_MAX_TIME), -EVENT_MAX_TIME);
}

static bool check_span(const EventReader *self, const LoomNode *node, LoomError *error)
{
    return !loom_given(node, "end") || self->end_us > self->start_us ||
           loom_fail(error, "end must come after start");
}

static bool select_times(EventReader *self, LoomNode *node, LoomError *error)
{
    bool has_start = loom_given(node, "start"), has_end = loom_given(node, "end");
    if (!has_start && !has_end)
        return true;
    int64_t origin = 0;
    if (self->origin == FROM_FIRST_EVENT && !recording_first_time(self->recording, &origin, error))
        return false;
    int64_t from = has_start ? origin + within_reach(self->start_us) : INT64_MIN;
    int64_t to = has_end ? origin + within_reach(self->end_us) : INT64_MAX;
    return recording_select(self->recording, from, to, error);
}

/* Sends a message of no frames or of one, so that the outputs keep step. */
static bool send_frame(const EventReader *self, LoomNode *node, const RecordingFrame *frame,
                       LoomError *error)
{
    LoomHeader header = self->header;
    if (frame->pixels) {
        int64_t stamp_us = frame->t - frame->exposure_start;
        bool near = stamp_us == (int32_t)stamp_us;
        header.t_start = near ? frame->exposure_start : frame->t;
        header.t_end = near ? MAX(frame->exposure_end, header.t_start) : frame->t;
        header.stamp_us = near ? (int32_t)stamp_us : 0;
    }
    LoomMessage message;
    if (!loom_message_new(node, FRAMES_PORT, &header, frame->pixels != NULL, &message, error))
        return false;
    if (frame->pixels)
        memcpy(message.data, frame->pixels, message.bytes);
    return loom_send(node, FRAMES_PORT, &message, error);
}

static bool send_samples(const EventReader *self, int port, const void *samples, size_t count,
                         size_t bytes_each, LoomError *error)
{
    LoomMessage message;
    if (!loom_wanted(self->node, port))
        return true;
    if (!loom_message_new(self->node, port, &self->header, (int64_t)count, &message, error))
        return false;
    if (count)
        memcpy(message.data, samples, count * bytes_each);
    return loom_send(self->node, port, &message, error);
}

/* After each message of events: sends what goes with it on the other outputs. */
static bool keep_step(EventReader *self, const RecordingBatch *batch, LoomError *error)
{
    if ((self->reading.frames && !send_frame(self, self->node, &batch->frame, error)) ||
        !send_samples(self, IMU_PORT, batch->imu, batch->imu_count, sizeof(LoomImu), error) ||
        !send_samples(self, TRIGGERS_PORT, batch->triggers, batch->trigger_count,
                      sizeof(LoomTrigger), error))
        return false;
    self->header.window++;
    self->header.flags = 0;
    return true;
}

static double send_tick(void *state, int64_t t, double at)
{
    EventReader *self = state;
    if (!self->any_event || self->in_hand.events.count) /* which a tick must not overtake */
        return 0;
    LoomError ignored;
    double wait = live_send_tick(self->node, &self->header, t, at);
    return keep_step(self, &(RecordingBatch){0}, &ignored) ? wait : IDLER_GIVES_UP;
}

static bool prepare_replay(EventReader *self, LoomNode *node, LoomError *error)
{
    if (self->live)
        return loom_fail(error, "a live camera sets its own pace; give live=false, or no pace");
    LoomMessage room = {.bytes = message_bytes(&(LoomStream){.kind = LOOM_EVENTS}, self->batch)};
    room.data = loom_alloc(node, room.bytes + MEMORY_ALIGNMENT, error);
    self->replay.ahead.events = loom_events(&room);
    self->replay.send_tick = send_tick;
    self->replay.owner = self;
    return room.data;
}

static bool prepare_live(EventReader *self, LoomNode *node, LoomError *error)
{
    self->node = node;
    if (!loom_given(node, "live"))
        self->live = camera_socket_is_named(self->path);
    self->clock.send_tick = send_tick;
    self->clock.owner = self;
    if (self->live)
        self->reading.idler = live_clock_idler(&self->clock);
    if (self->live || self->replay.pace > 0)
        loom_live(node);
    return self->replay.pace == 0 || prepare_replay(self, node, error);
}

static const char *shown_path(const EventReader *self)
{
    return strcmp(self->path, "-") == 0 ? "standard input" : self->path;
}

/* Some formats show a second camera only when its events come. */
static void tell_of_cameras(EventReader *self, LoomNode *node)
{
    const RecordingFacts *facts = recording_facts(self->recording);
    if (facts->stream_count < 2 || loom_given(node, "stream") || self->cameras_told)
        return;
    self->cameras_told = true;
    loom_warn(node, "%s has %s%d cameras; reading the first, %s (stream=1 is %s)", shown_path(self),
              facts->stream_count == COUNT_OF(facts->stream_names) ? "at least " : "",
              facts->stream_count, facts->stream_names[0], facts->stream_names[1]);
}

static void describe_outputs(const EventReader *self, LoomStream *outputs)
{
    const RecordingFacts *facts = recording_facts(self->recording);
    const LoomSensor largest = {LOOM_MAX_SIDE, LOOM_MAX_SIDE};
    LoomSensor sensor = !self->begun                               ? self->reading.sensor
                        : facts->sensor_measured && !self->measure ? largest
                                                                   : facts->sensor;
    LoomSensor grid = self->reading.keep_outside ? largest : sensor;
    LoomSensor frame = facts->frame_channels ? facts->frame_size : sensor;
    outputs[EVENTS_PORT] = (LoomStream){
        .kind = LOOM_EVENTS, .sensor = sensor, .width = grid.width, .height = grid.height};
    outputs[FRAMES_PORT] = (LoomStream){.kind = LOOM_FRAME,
                                        .sensor = sensor,
                                        .width = frame.width,
                                        .height = frame.height,
                                        .channels = facts->frame_channels,
                                        .camera = facts->calibration};
    outputs[IMU_PORT] =
        (LoomStream){.kind = LOOM_IMU, .sensor = sensor, .channels = facts->has_imu};
    outputs[TRIGGERS_PORT] =
        (LoomStream){.kind = LOOM_TRIGGERS, .sensor = sensor, .channels = facts->has_triggers};
}

/* From the header on. A live camera's has not been read yet. */
static bool begin(EventReader *self, LoomNode *node, LoomError *error)
{
    if ((self->live && !recording_read_header(self->recording, error)) ||
        !select_times(self, node, error))
        return false;
    self->begun = true;
    live_clock_start(&self->clock);
    const RecordingFacts *facts = recording_facts(self->recording);
    tell_of_cameras(self, node);
    const char *side = self->reading.stream, *camera = facts->stream_names[facts->stream];
    if (side && strlen(side) > 1 && !strcasestr(camera, side))
        loom_note(node, "%s: taking %s as %s", shown_path(self), camera, side);
    if (facts->unit_note)
        loom_note(node, "%s: %s", shown_path(self), facts->unit_note);
    return true;
}

/* If its header can change no output's shape, a silent camera need not keep the others waiting. */
static bool can_start_unheard(const EventReader *self)
{
    const RecordingOptions *reading = &self->reading;
    return self->live && reading->sensor.width && !reading->frames && !reading->imu &&
           !reading->triggers;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs;
    EventReader *self = state;
    self->reading.frames = self->reading.calibration = loom_wanted(node, FRAMES_PORT);
    self->reading.imu = loom_wanted(node, IMU_PORT);
    self->reading.triggers = loom_wanted(node, TRIGGERS_PORT);
    self->reading.keep_outside = self->outside == OUTSIDE_KEEP;
    self->reading.size_optional = !self->measure;
    if (!prepare_live(self, node, error))
        return false;
    self->recording =
        (self->live ? recording_connect : recording_open)(self->path, &self->reading, error);
    if (!self->recording && is_video_path(self->path))
        return loom_fail(error, "%.800s is a video; `evloom convert` makes a recording of one",
                         self->path);
    if (!self->recording && is_image_path(self->path) && access(self->path, F_OK) == 0)
        return loom_fail(error,
                         "%.800s is a picture, and has no events; the graph frame_detect finds "
                         "objects in pictures",
                         self->path);
    if (!self->recording || !check_span(self, node, error))
        return false;
    if (self->live && !recording_is_pipe(self->recording))
        return loom_fail(error, "%.800s is a file, not a camera; pace=1 replays it as one",
                         self->path);
    if (!can_start_unheard(self)) {
        if (self->live &&
            recording_await_header(self->recording, loom_now() + HINT_SECONDS) == AWAITED_IN_VAIN)
            loom_note(node,
                      "the graph waits for the header of %s; with sensor=WxH, and only its events "
                      "in use, it would start without that",
                      shown_path(self));
        if (!begin(self, node, error))
            return false;
    }
    if (recording_is_pipe(self->recording))
        loom_unrepeatable(node);
    if (loom_trained(node, TRAINED_ON_SIMULATION))
        loom_note(node,
                  "these weights know only simulated scenes, so their boxes on a real recording "
                  "mean nothing; `evloom detect` finds real people and vehicles");
    describe_outputs(self, outputs);
    self->header = (LoomHeader){.windows = 1, .to_sensor = {1, 1, 0, 0}, .flags = LOOM_RESET};
    return true;
}

static bool read_batch(const EventReader *self, RecordingBatch *batch, LoomError *error)
{
    if (!recording_read(self->recording, batch, (size_t)self->batch, error))
        return false;
    return !self->reading.keep_outside || !recording_facts(self->recording)->dropped ||
           loom_fail(error,
                     "%.800s has events whose x or y is not from 0 to %d, which cannot be kept; "
                     "outside=drop leaves them out",
                     self->path, LOOM_MAX_SIDE - 1);
}

/* Fills `in_hand`, and stamps the header if the stream is live. */
static bool next_batch(EventReader *self, LoomError *error)
{
    Replay *replay = &self->replay;
    if (replay->pace > 0) {
        if (replay_is_drained(replay)) {
            replay->next = 0;
            if (!read_batch(self, &replay->ahead, error))
                return false;
        }
        self->header.stamp_us = loom_stamp(self->node, replay_next(replay, &self->in_hand));
        return true;
    }
    if (!read_batch(self, &self->in_hand, error))
        return false;
    if (self->live && self->in_hand.events.count)
        self->header.stamp_us =
            loom_stamp(self->node, live_clock_hear(&self->clock, &self->in_hand.events));
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    EventReader *self = state;
    if (!self->begun) {
        self->ended = recording_await_header(self->recording, INFINITY) == AWAITED_INTERRUPT;
        return self->ended || begin(self, node, error);
    }
    LoomHeader *header = &self->header;
    LoomMessage message;
    if (!loom_message_new(node, EVENTS_PORT, header, self->batch, &message, error))
        return false;
    RecordingBatch *batch = &self->in_hand;
    *batch = (RecordingBatch){.events = loom_events(&message)};
    batch->events.count = 0;
    bool read = next_batch(self, error);
    if (!read || recording_batch_is_empty(batch)) {
        loom_message_drop(&message);
        self->ended = true;
        loom_end(node);
        return read || live_cut_short(&self->clock, node, error);
    }
    header->count = (int64_t)batch->events.count;
    if (header->count)
        header->t_start = batch->events.t[0];
    else if (batch->frame.pixels && !self->live && self->replay.pace == 0) /* live, it is a tick */
        header->t_start = batch->frame.t;
    header->t_end = header->count ? batch->t_max + 1 : header->t_start;
    self->any_event |= header->count > 0;
    loom_progress(node, recording_progress(self->recording));
    message.header = *header;
    return loom_send(node, EVENTS_PORT, &message, error) && keep_step(self, batch, error);
}

static void report(const EventReader *self, int64_t count, const char *what)
{
    if (count)
        loom_warn(self->node, "%s: %" PRId64 " %s", shown_path(self), count, what);
}

static void report_losses(const EventReader *self, const RecordingFacts *facts)
{
    report(self, facts->lost_datagrams,
           "datagrams came too fast and were lost; a larger net.core.rmem_max gives them room");
    report(self, facts->stray_datagrams, "datagrams were not events, and were passed over");
    if (self->reading.frames && *facts->unread_images)
        loom_warn(self->node, "%s: images in the encoding %s are not read; topics= chooses others",
                  shown_path(self), facts->unread_images);
    if (self->reading.imu && !facts->has_imu)
        report(self, facts->imu_samples, "IMU samples are left out, as their scale is not stated");
    if (!self->report_rest)
        return;
    /* Frames that are not decoded have no time, so a span's cannot be counted. */
    int64_t unread = facts->frame_channels ? 0 : facts->frames;
    if (unread && (loom_given(self->node, "start") || loom_given(self->node, "end")))
        loom_warn(self->node, "%s: its frames are left out", shown_path(self));
    else
        report(self, unread, "frames are left out");
    report(self, facts->frames_reduced, "frames are reduced to 8-bit grey or RGB");
    report(self, self->reading.triggers ? 0 : facts->triggers, "triggers are left out");
    report(self, self->reading.imu ? 0 : facts->imu_samples, "IMU samples are left out");
    if (facts->calibration.size.width && !self->reading.calibration)
        loom_warn(self->node, "%s: its camera info is left out", shown_path(self));
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    EventReader *self = state;
    /* An interrupted pipe gives no more, but what was taken from it cannot be had again. */
    while (!self->ended && recording_is_pipe(self->recording))
        if (!process(self, node, NULL, error))
            return false;
    const RecordingFacts *facts = recording_facts(self->recording);
    const char *path = shown_path(self);
    tell_of_cameras(self, node);
    if (facts->clock_reset)
        loom_warn(node,
                  "%s: its clock steps back from %" PRId64 " to %" PRId64
                  " us; start and end take events from both sides of that",
                  path, facts->reset_from, facts->reset_to);
    if (facts->pixels_rounded)
        loom_note(node, "%s: x and y have fractions, and are rounded to the nearest pixel", path);
    if (facts->truncated)
        loom_warn(node, "%s is truncated; the whole events before the cut were read", path);
    if (!self->any_event && loom_wanted(node, EVENTS_PORT))
        loom_warn(node, "%s gave no events", path);
    if (facts->outside)
        loom_warn(node,
                  "%s: %" PRId64 " events lie outside the %dx%d sensor, and %" PRId64
                  " of them were dropped; sensor=WxH gives another size",
                  path, facts->outside, facts->sensor.width, facts->sensor.height, facts->dropped);
    loom_dropped(node, facts->dropped);
    report_losses(self, facts);
    return true;
}

static void stop(void *state)
{
    recording_close(((EventReader *)state)->recording);
}

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "in the file's order"},
    {.name = "frames",
     .kinds = LOOM_FRAME,
     .about = "none or one with each message of events; without any, the stream has no channels. "
              "It also carries a bag's camera info"},
    {.name = "imu", .kinds = LOOM_IMU, .about = "those met among each message's events; likewise"},
    {.name = "triggers", .kinds = LOOM_TRIGGERS, .about = "likewise"},
    {0},
};

LOOM_NODE(event_reader, EventReader,
          .about = "Streams a recording or a camera, whose format it finds itself.",
          .outputs = outputs, .options = options, .traits = LOOM_OUTPUTS_IN_STEP, .start = start,
          .process = process, .finish = finish, .stop = stop);
