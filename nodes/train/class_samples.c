/* Recordings with their classes: shuffled to train on, or a split in order. */
#include <evloom/classes.h>
#include <evloom/node.h>

#include <stdio.h>

#include "../common/sending.h"
#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"
#include "data/windower.h"
#include "datasets/class_set.h"
#include "datasets/shuffle.h"
#include "graph/options.h"
#include "runtime/actor/direct.h"

#define STATED_SENSOR "stated_sensor"

enum {
    EVENTS,
    LABELS,
};

enum {
    ALL_SPLITS = SPLITS,
    MIB = 1 << 20,
};

typedef struct {
    ClassSettings settings;
    RecordingOptions reading;
    const char *pretrained;
    LoomSensor sensor;
    int split;
    int64_t batch, cache_mib;
    bool from_zero;
    Provenance provenance;
    ClassSet set;
    LoomMessage *cached; /* for each sample, in training */
    size_t cached_bytes;
    int64_t sent; /* samples of this round */
    int64_t events_read;
} ClassSource;

static const LoomOption options[] = {
    LOOM_INPUT(
        ClassSource, settings.path, "path", NULL,
        "a folder of class folders of recordings, perhaps in splits; DVS-Gesture's; or simulated"),
    LOOM_CHOICE(ClassSource, split, "split", "test", "what is sent if the graph does not train",
                .choices = SPLIT_CHOICES "|all"),
    LOOM_INTEGER(ClassSource, batch, "batch", "32", "samples in a step", .min = 1, .max = 1024,
                 .recorded = true),
    LOOM_NUMBER(ClassSource, settings.holdout, "holdout", "0.1",
                "the fraction that is kept from training for validation, unless there is a val",
                .min = 0, .max = 0.5, .recorded = true),
    LOOM_NUMBER(ClassSource, settings.test_share, "test_share", "0.15",
                "the fraction of each class that becomes test, in a folder without splits",
                .min = 0, .max = 0.5, .recorded = true),
    LOOM_DURATION(ClassSource, settings.clip_us, "clip", "1.7s",
                  "DVS-Gesture's gestures are cut into whole clips of this length", .min = 1000,
                  .max = 3600e6, .recorded = true),
    LOOM_SWITCH(ClassSource, from_zero, "from_zero", "true",
                "count a recording's times from its first event, rather than as the file does",
                .recorded = true),
    LOOM_TEXT(ClassSource, settings.classes, "classes", "",
              "the model's classes, between commas; training takes them from the data",
              .recorded = true),
    LOOM_SIZE(ClassSource, sensor, "sensor", "",
              "the sensor's size; by default the largest that a file states or its events span",
              .recorded = true),
    READING_OPTIONS(ClassSource),
    PRETRAINED_OPTION(ClassSource),
    LOOM_INTEGER(ClassSource, cache_mib, "cache", "512",
                 "MiB of decoded events that a training keeps; the rest is read anew each epoch",
                 .min = 0, .max = 1e7, .unbound = true),
    {0},
};

typedef struct {
    size_t first, count;
} Range;

static Range range_of(const ClassSet *set, int split)
{
    return split == ALL_SPLITS
               ? (Range){0, set->samples.count}
               : (Range){set->first[split], set->first[split + 1] - set->first[split]};
}

static void tell_remarks(ClassSource *self, LoomNode *node, bool trains)
{
    ClassSet *set = &self->set;
    remarks_tell(&set->remarks, node);
    if (set->unsplit && (trains || self->split != ALL_SPLITS))
        loom_note(node, "there are no splits, so %zu samples are train, %zu val and %zu test",
                  range_of(set, SPLIT_TRAIN).count, range_of(set, SPLIT_VAL).count,
                  range_of(set, SPLIT_TEST).count);
}

/* Weights impose their sensor, unless their files stated it: then other files' own size counts. */
static bool record_sensor(ClassSource *self, LoomNode *node, LoomError *error)
{
    LoomSensor sensor = self->set.settings.reading.sensor;
    const char *imposed = loom_trained(node, "sensor");
    if (!self->set.sensor_stated || (imposed && *imposed)) {
        self->sensor = sensor;
        return true;
    }
    char text[32];
    snprintf(text, sizeof text, "%dx%d", sensor.width, sensor.height);
    return loom_record(node, STATED_SENSOR, text, error);
}

static LoomSensor recall_sensor(const LoomNode *node)
{
    const LoomOption size = {.name = STATED_SENSOR, .type = LOOM_OPTION_SIZE};
    const char *text = loom_trained(node, STATED_SENSOR);
    LoomSensor sensor = {0};
    return text && option_parse(&size, text, &sensor, &(LoomError){0}) ? sensor : (LoomSensor){0};
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs;
    ClassSource *self = state;
    ClassSet *set = &self->set;
    bool trains = loom_round(node).steps > 0;
    int split = trains ? SPLIT_TRAIN : self->split;
    self->settings.reading = reading_as_trained(self->reading, node);
    self->settings.reading.sensor = self->sensor;
    self->settings.usual_sensor = recall_sensor(node);
    if (trains)
        self->settings.classes = NULL;
    self->settings.trains = trains;
    self->settings.scored = (SplitName)split;
    self->settings.provenance = &self->provenance;
    if (!provenance_load(&self->provenance, node, self->pretrained, error) ||
        !class_set_open(set, &self->settings, error) || !record_sensor(self, node, error) ||
        (trains && !provenance_record(&self->provenance, node, set->contents, error)))
        return false;
    tell_remarks(self, node, trains);
    if (!range_of(set, split).count)
        return loom_fail(error, "%.800s has no samples in the split \"%s\"%s", set->settings.path,
                         split_name((SplitName)split), trains ? "" : "; split=all takes every one");
    if (trains && loom_class_count(set->classes) < 2)
        return loom_fail(error, "%.800s has one class only, %.100s", set->settings.path,
                         set->classes);
    self->settings.classes = set->classes;
    LoomSensor sensor = set->settings.reading.sensor;
    *outputs = (LoomStream){LOOM_EVENTS,
                            sensor,
                            sensor.width,
                            sensor.height,
                            .stride = 1,
                            .sequence = trains,
                            .window_us = WINDOWS_BY_COUNT};
    memcpy(outputs->classes, set->classes, sizeof set->classes);
    outputs[LABELS] = outputs[EVENTS];
    outputs[LABELS].kind = LOOM_BOXES;
    return !trains ||
           (self->cached = loom_alloc(node, set->samples.count * sizeof(LoomMessage), error));
}

/* Makes the times count from the sample's start, and returns their span. */
static LoomHeader restart_clock(const ClassSource *self, const ClassSample *sample,
                                LoomEvents events)
{
    int64_t earliest, end;
    span_of(&events, &earliest, &end);
    bool is_clip = sample->from != sample->to;
    int64_t origin = is_clip ? sample->from : self->from_zero ? earliest : MIN(earliest, 0);
    for (size_t i = 0; i < events.count; i++)
        events.t[i] -= origin;
    return (LoomHeader){.t_end = (is_clip ? sample->to : end) - origin};
}

static bool load(ClassSource *self, LoomNode *node, size_t index, LoomMessage *message,
                 LoomError *error)
{
    const ClassSample *sample = &self->set.samples.items[index];
    LoomEvents read;
    if (!class_set_read(&self->set, sample, &read, error))
        return false;
    remarks_tell(&self->set.remarks, node);
    LoomHeader span = restart_clock(self, sample, read);
    if (!loom_message_new(node, EVENTS, &span, (int64_t)read.count, message, error))
        return false;
    events_copy(loom_events(message), 0, &read, 0, read.count);
    if (self->cached && self->cached_bytes + message->bytes < (size_t)self->cache_mib * MIB) {
        self->cached[index] = loom_message_keep(message);
        self->cached_bytes += message->bytes;
    }
    return true;
}

/* A sample has the same number whenever it comes, so that a subsampler leaves the same events. */
static bool send_sample(ClassSource *self, LoomNode *node, size_t index, int64_t window, bool last,
                        LoomError *error)
{
    const ClassSample *sample = &self->set.samples.items[index];
    LoomMessage events;
    if (self->cached && self->cached[index].data)
        events = loom_message_keep(&self->cached[index]);
    else if (!load(self, node, index, &events, error))
        return false;
    LoomHeader header = {.t_end = events.header.t_end,
                         .window = window,
                         .windows = 1,
                         .sample = (int64_t)(sample->key >> 1),
                         .count = events.header.count,
                         .to_sensor = {.scale_x = 1, .scale_y = 1},
                         .flags = LOOM_RESET | LOOM_SAMPLE_END | (last ? LOOM_STEP_END : 0)};
    events.header = header;
    events.header.flags |= header.count ? 0 : LOOM_SILENT;
    self->events_read += header.count;
    self->sent = last ? 0 : self->sent + 1;
    LoomBox label = loom_class_label(sample->class_id, 0);
    return loom_send(node, EVENTS, &events, error) &&
           send_boxes(node, LABELS, &header, (BoxSpan){&label, 1}, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    ClassSource *self = state;
    LoomRound round = loom_round(node);
    if (round.training) {
        int64_t draw = round.step * self->batch + self->sent;
        size_t count = range_of(&self->set, SPLIT_TRAIN).count;
        return send_sample(self, node, shuffled(loom_seed(node), (uint64_t)draw, count), draw,
                           self->sent + 1 == self->batch, error);
    }
    Range range = range_of(&self->set, round.steps ? SPLIT_VAL : self->split);
    if (!range.count) {
        remark(&self->set.remarks, REMARK_NOTHING_HELD_OUT, self->settings.path);
        remarks_tell(&self->set.remarks, node);
        range = range_of(&self->set, SPLIT_TRAIN);
    }
    size_t sent = (size_t)self->sent;
    if (!send_sample(self, node, range.first + sent, self->sent, sent + 1 == range.count, error))
        return false;
    if (round.steps)
        return true;
    loom_progress(node, (double)sent / (double)range.count);
    loom_metric(node, "samples", (double)sent + 1);
    loom_metric(node, "events_read", (double)self->events_read);
    if (!self->sent)
        loom_end(node);
    return true;
}

static void stop(void *state)
{
    ClassSource *self = state;
    for (size_t i = 0; self->cached && i < self->set.samples.count; i++)
        loom_message_drop(&self->cached[i]);
    class_set_close(&self->set);
    provenance_free(&self->provenance);
}

static bool send_item(void *state, LoomNode *node, size_t index, LoomError *error)
{
    ClassSource *self = state;
    return send_sample(self, node, range_of(&self->set, self->split).first + index, 0, true, error);
}

static bool start_with_items(void *state, LoomNode *node, const LoomStream *inputs,
                             LoomStream *outputs, LoomError *error)
{
    const ClassSource *self = state;
    if (!start(state, node, inputs, outputs, error))
        return false;
    direct_offer_items(node, range_of(&self->set, self->split).count, send_item);
    return true;
}

static const LoomPort outputs[] = {
    {"events", LOOM_EVENTS, .about = "a window for each sample, even an empty one"},
    {"labels", LOOM_BOXES, .about = "each sample's class"},
    {0},
};

LOOM_NODE(class_samples, ClassSource, .about = "Sends a data set's recordings with their classes.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS,
          .start = start_with_items, .process = process, .stop = stop);
