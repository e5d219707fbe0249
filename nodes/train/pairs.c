/* Frames with their events: shuffled to train on, or all in order. */
#include <evloom/node.h>

#include <string.h>

#include "../common/sending.h"
#include "base/numbers.h"
#include "data/windower.h"
#include "datasets/label_clock.h"
#include "datasets/pair_selection.h"
#include "datasets/shuffle.h"

enum {
    EVENTS,
    FRAMES,
    LABELS,
};

typedef struct {
    PairSettings settings;
    RecordingOptions reading;
    int split;
    int64_t batch, validation;
    double holdout;
    bool scored;
    Provenance provenance;
    PairSet set;
    LoomMapping to_sensor;
    int64_t sent; /* pairs of this round */
} PairSource;

static const LoomOption options[] = {
    LOOM_INPUT(PairSource, settings.path, "path", NULL,
               "a recording with frames, a video to simulate events from, or a folder of samples"),
    LOOM_INPUT(PairSource, settings.frames, "frames", "",
               "a folder of timed images, for a recording without frames"),
    LOOM_INPUT(PairSource, settings.labels, "labels", "",
               "boxes to score against; their times then stand in for the frames"),
    LABEL_CLOCK_OPTION(PairSource, settings.label_clock),
    LOOM_DURATION(
        PairSource, settings.window_us, "window", "",
        "the time centred on a frame whose events it gets; by default two frame intervals",
        .min = 2, .max = 60e6, .recorded = true),
    LOOM_INTEGER(PairSource, settings.events, "events", "",
                 "give a frame this many events around it instead", .min = 2,
                 .max = LOOM_MAX_WINDOW_EVENTS, .recorded = true),
    LOOM_SIZE(PairSource, settings.size, "size", "",
              "what a video is scaled to, by default at most 512 a side; or samples centred on",
              .recorded = true),
    LOOM_SWITCH(PairSource, settings.grey, "grey", "true",
                "take the colour out of the frames, since events have none", .recorded = true),
    SENSOR_OPTIONS(PairSource, settings.model, .recorded = true),
    RECORDING_OPTIONS(PairSource),
    LOOM_CHOICE(PairSource, split, "split", "test",
                "what is sent of a folder if the graph does not train", .choices = SPLIT_CHOICES),
    LOOM_SWITCH(PairSource, scored, "scored", "false",
                "leave out the pairs that trained the weights, unless the split is train"),
    LOOM_INTEGER(PairSource, batch, "batch", "8", "pairs in a step", .min = 1, .max = 1024,
                 .recorded = true),
    LOOM_NUMBER(
        PairSource, holdout, "holdout", "0.1",
        "the last fraction of the pairs that is kept for validation, unless a folder has val",
        .min = 0, .max = 0.5),
    LOOM_INTEGER(PairSource, validation, "validation", "100", "the most pairs in a validation",
                 .min = 1, .max = 1e9),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs;
    PairSource *self = state;
    PairSet *set = &self->set;
    bool trains = loom_round(node).steps > 0;
    self->settings.reading = reading_as_trained(self->reading, node);
    self->settings.split = trains ? SPLIT_TRAIN : (SplitName)self->split;
    self->settings.key = loom_random(loom_seed(node), UINT64_MAX);
    if (!provenance_load(&self->provenance, node, NULL, error) ||
        !pair_set_open(set, &self->settings, error))
        return false;
    self->settings.window_us = set->settings.window_us;
    LoomStream stream = {LOOM_EVENTS,
                         set->input == &sample_pairs ? set->grid : set->sensor,
                         set->grid.width,
                         set->grid.height,
                         .stride = 1,
                         .sequence = trains,
                         .window_us = pair_set_window_us(set)};
    outputs[EVENTS] = outputs[FRAMES] = outputs[LABELS] = stream;
    outputs[FRAMES].kind = LOOM_FRAME;
    outputs[FRAMES].channels = set->channels;
    outputs[LABELS].kind = LOOM_BOXES;
    memcpy(outputs[LABELS].classes, set->classes, sizeof set->classes);
    self->to_sensor = (LoomMapping){(float)stream.sensor.width / (float)stream.width,
                                    (float)stream.sensor.height / (float)stream.height, 0, 0};
    return true;
}

static bool send_stored(const PairSource *self, LoomNode *node, int port, const Pair *pair,
                        const LoomHeader *header, LoomError *error)
{
    const PairStore *store = &self->set.store;
    LoomMessage message;
    if (!loom_wanted(node, port))
        return true;
    if (!loom_message_new(node, port, header, port == EVENTS ? pair->count : 1, &message, error))
        return false;
    if (port == EVENTS ? store_read_events(store, pair->first, loom_events(&message), error)
                       : store_read_frame(store, pair->frame, message.data, error))
        return loom_send(node, port, &message, error);
    loom_message_drop(&message);
    return false;
}

/* A frame, and so its labels, are an instant. */
static bool send_pair(PairSource *self, LoomNode *node, size_t index, int64_t sample, bool last,
                      LoomError *error)
{
    const Pair *pair = &self->set.pairs.items[index];
    LoomHeader instant = {pair->t,
                          pair->t,
                          .window = sample,
                          .windows = 1,
                          .sample = sample,
                          .to_sensor = self->to_sensor,
                          .flags = LOOM_RESET | LOOM_SAMPLE_END | (last ? LOOM_STEP_END : 0)};
    LoomHeader span = instant;
    span.t_start = pair->t_start;
    span.t_end = pair->t_end;
    span.flags |= pair->count ? 0 : LOOM_SILENT;
    self->sent = last ? 0 : self->sent + 1;
    LoomBox room;
    return send_stored(self, node, EVENTS, pair, &span, error) &&
           send_stored(self, node, FRAMES, pair, &instant, error) &&
           send_boxes(node, LABELS, &instant, pair_labels(&self->set, pair, &room), error);
}

static bool load_more(PairSource *self, LoomNode *node, LoomError *error)
{
    PairSet *set = &self->set;
    if (!pair_set_load(set, error))
        return false;
    if (!set->loaded)
        return true;
    uint64_t contents;
    if (loom_round(node).steps
            ? !pairs_for_training(set, self->holdout, &self->provenance, &contents, error) ||
                  !provenance_record(&self->provenance, node, contents, error)
            : self->scored && !pairs_for_scoring(set, &self->provenance, error))
        return false;
    remarks_tell(&set->remarks, node);
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    PairSource *self = state;
    if (!self->set.loaded)
        return load_more(self, node, error);
    LoomRound round = loom_round(node);
    size_t count = self->set.pairs.count, held = round.steps ? self->set.validation : 0;
    if (round.training) {
        int64_t draw = round.step * self->batch + self->sent;
        return send_pair(self, node, shuffled(loom_seed(node), (uint64_t)draw, count - held), draw,
                         self->sent + 1 == self->batch, error);
    }
    size_t among = held ? held : count, sent = (size_t)self->sent;
    size_t wanted = round.steps ? MIN(among, (size_t)self->validation) : among;
    if (!round.steps)
        loom_progress(node, (double)sent / (double)wanted);
    if (!send_pair(self, node, count - among + sent * among / wanted, self->sent,
                   sent + 1 == wanted, error))
        return false;
    if (!round.steps && !self->sent)
        loom_end(node);
    return true;
}

static void stop(void *state)
{
    PairSource *self = state;
    pair_set_close(&self->set);
    provenance_free(&self->provenance);
}

static const LoomPort outputs[] = {
    {"events", LOOM_EVENTS, .about = "a window for each frame"},
    {"frames", LOOM_FRAME, .about = "on the same grid; without channels if labels are given"},
    {"labels", LOOM_BOXES, .about = "the given boxes, or one with a sample's class, else -1"},
    {0},
};

LOOM_NODE(pairs, PairSource,
          .about = "Pairs each frame of a recording or a video with the events around it.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .stop = stop);
