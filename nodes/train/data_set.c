/* Labelled windows: shuffled samples to train on, or a whole split in order to score. */
#include <evloom/node.h>

#include <string.h>

#include "../common/sending.h"
#include "base/numbers.h"
#include "datasets/label_clock.h"
#include "datasets/sampler.h"
#include "datasets/selection.h"
#include "datasets/split.h"
#include "runtime/actor/direct.h"

enum {
    EVENTS,
    LABELS,
};

enum {
    MEMORY_CARRY,
    MEMORY_RESET,
};

enum {
    /* With carried memory, the most windows that are run before a label. */
    SCORING_LEAD = 1200,
    VALIDATION_LEAD = 40,
};

typedef struct {
    DataSettings settings;
    RecordingOptions reading;
    const char *pretrained;
    SceneRecipe recipe;
    int split, memory;
    int64_t batch, sequence, validation;
    double pieces, holdout;

    DataSet set;
    Split training, scored;
    int64_t sent; /* windows of this round */
    Walk walk;
    bool from_rest; /* each label is scored after a sequence of its own */
    bool reset_due;
} DataSource;

static const LoomOption options[] = {
    LOOM_INPUT(DataSource, settings.path, "path", NULL,
               "a folder with train, val and test, one of labelled photos, one recording, or "
               "\"simulated\""),
    LOOM_CHOICE(DataSource, split, "split", "test", "what is sent if the graph does not train",
                .choices = SPLIT_CHOICES),
    LOOM_INTEGER(DataSource, batch, "batch", "8", "samples in a step", .min = 1, .max = 1024,
                 .recorded = true),
    LOOM_INTEGER(DataSource, sequence, "sequence", "1",
                 "windows in a sample; if given for scoring, each label is scored after so many "
                 "windows from a zero state",
                 .min = 1, .max = 256),
    LOOM_NUMBER(
        DataSource, pieces, "pieces", "0",
        "the fraction of a batch that is consecutive chunks of recordings, which need not end "
        "on a label",
        .min = 0, .max = 1),
    LOOM_DURATION(DataSource, settings.window_us, "window", "50ms", "the length of a window",
                  .min = 100, .max = 10e6, .recorded = true),
    LOOM_CHOICE(DataSource, memory, "memory", "carry",
                "in scoring, whether the windows between the labels are sent too, or each labelled "
                "one stands alone",
                .choices = "carry|reset", .recorded = true),
    LOOM_TEXT(DataSource, settings.classes, "classes", "",
              "the classes' names, between commas; else from classes.txt or the labels"),
    LOOM_TEXT(DataSource, settings.rename, "rename", "",
              "renames, merges or drops classes, as in car:vehicle,bus:vehicle,bird:-"),
    LOOM_SIZE(DataSource, reading.sensor, "sensor", "",
              "for recordings that do not say; for photos 256x224"),
    READING_OPTIONS(DataSource),
    PRETRAINED_OPTION(DataSource),
    LOOM_CHOICE(DataSource, settings.label_rule, "labels", "all",
                "use all labels, or those that RVT keeps of Gen1 or Gen4",
                .choices = LABEL_RULE_CHOICES),
    LABEL_CLOCK_OPTION(DataSource, settings.label_clock),
    LOOM_NUMBER(DataSource, holdout, "holdout", "0.05",
                "without val, the last fraction of train that is kept for validation", .min = 0.001,
                .max = 0.5),
    LOOM_INTEGER(DataSource, validation, "validation", "500",
                 "the most labelled windows in a validation", .min = 1, .max = 1e9),
    SCENE_OPTIONS(DataSource),
    {0},
};

static bool list_for_training(DataSource *self, LoomNode *node, LoomError *error)
{
    if (self->set.layout->lone_windows && self->sequence > 1)
        return loom_fail(error, "the windows of %.800s stand alone, so sequence must be 1",
                         self->settings.path);
    self->memory = self->sequence == 1 ? MEMORY_RESET : MEMORY_CARRY;
    ValidationRule rule = {.holdout = self->holdout, .most_moments = (size_t)self->validation};
    return select_for_training(&self->set, rule, &self->training, &self->scored, error) &&
           provenance_record(&self->set.provenance, node, self->set.contents, error);
}

static bool list_for_scoring(DataSource *self, LoomNode *node, LoomError *error)
{
    if (!select_for_scoring(&self->set, (SplitName)self->split, &self->scored, error))
        return false;
    self->from_rest = loom_given(node, "sequence") && !self->set.layout->lone_windows;
    if (!self->from_rest || self->sequence == 1)
        return true;
    if (self->memory == MEMORY_RESET)
        return loom_fail(error,
                         "a sequence needs memory=carry, and these weights or settings reset it");
    return split_keep_sequences(&self->scored, self->sequence, error) &&
           (self->scored.moments ||
            loom_fail(error, "no label of %.700s comes after a whole sequence of %lld windows",
                      self->settings.path, (long long)self->sequence));
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs;
    DataSource *self = state;
    bool trains = loom_round(node).steps > 0;
    self->settings.reading = reading_as_trained(self->reading, node);
    self->settings.recipe = self->recipe;
    self->settings.trains = trains;
    self->settings.has_weights = loom_has_weights(node);
    if (!data_set_open(&self->set, &self->settings, error) ||
        !provenance_load(&self->set.provenance, node, self->pretrained, error) ||
        !(trains ? list_for_training : list_for_scoring)(self, node, error))
        return false;
    bool only_simulated = self->set.layout == &simulated_layout &&
                          (!loom_has_weights(node) || loom_trained(node, TRAINED_ON_SIMULATION));
    if (trains && only_simulated && !loom_record(node, TRAINED_ON_SIMULATION, "true", error))
        return false;
    remarks_tell(&self->set.remarks, node);
    self->settings = self->set.settings;
    self->reading = self->settings.reading;
    LoomStream stream = {.kind = LOOM_EVENTS,
                         .sensor = self->reading.sensor,
                         .width = self->reading.sensor.width,
                         .height = self->reading.sensor.height,
                         .stride = 1,
                         .sequence = trains ? (int32_t)self->sequence : 0,
                         .window_us = self->settings.window_us};
    memcpy(stream.classes, self->set.classes, sizeof stream.classes);
    outputs[EVENTS] = outputs[LABELS] = stream;
    outputs[LABELS].kind = LOOM_BOXES;
    return true;
}

static bool read_place(DataSource *self, Place place, LabelledWindow *window, LoomError *error)
{
    return data_set_read(&self->set, place.clip, place.position, window, error);
}

/* `header` has the window's index, sample and flags. */
static bool send_window(DataSource *self, LoomNode *node, LoomHeader header,
                        const LabelledWindow *window, LoomError *error)
{
    remarks_tell(&self->set.remarks, node);
    header.t_start = window->t_start;
    header.t_end = window->t_end;
    header.windows = 1;
    header.to_sensor = (LoomMapping){.scale_x = 1, .scale_y = 1};
    header.flags |= window->events.count ? 0 : LOOM_SILENT;
    self->sent = header.flags & LOOM_STEP_END ? 0 : self->sent + 1;
    return send_events(node, EVENTS, &header, &window->events, error) &&
           send_boxes(node, LABELS, &header, window->labels, error);
}

static bool send_training(DataSource *self, LoomNode *node, int64_t step, LoomError *error)
{
    int64_t in_batch = self->sent / self->sequence, in_sample = self->sent % self->sequence;
    int64_t draw = step * self->batch + in_batch;
    bool piece = (double)in_batch + 0.5 < self->pieces * (double)self->batch;
    Place place =
        sample_start(&self->training, loom_seed(node), (uint64_t)draw, self->sequence, piece);
    place.position += in_sample;
    LoomHeader header = {.window = draw * self->sequence + in_sample, .sample = draw};
    header.flags = (piece ? LOOM_PIECE : 0) | (in_sample == 0 ? LOOM_RESET : 0);
    if (in_sample == self->sequence - 1)
        header.flags |= LOOM_SAMPLE_END | (in_batch == self->batch - 1 ? LOOM_STEP_END : 0);
    LabelledWindow window;
    return read_place(self, place, &window, error) &&
           send_window(self, node, header, &window, error);
}

static bool send_scored(DataSource *self, LoomNode *node, bool validating, LoomError *error)
{
    bool carries = self->memory == MEMORY_CARRY && !self->set.layout->lone_windows;
    Walk *walk = &self->walk;
    size_t passed = walk->moments_passed;
    if (self->from_rest)
        walk_sequences(walk, &self->scored, self->sequence);
    else
        walk_on(walk, &self->scored, !carries ? 0 : validating ? VALIDATION_LEAD : SCORING_LEAD);
    self->reset_due |= walk->jumped || !carries;
    LabelledWindow window;
    if (!read_place(self, walk->place, &window, error))
        return false;
    if (self->from_rest && walk->moments_passed == passed)
        window.labels = no_labels();
    /* Before its first event a recording has not begun. */
    if (self->reset_due && !window.events.count && !is_labelled(window.labels))
        return true;

    LoomHeader header = {.window = self->sent,
                         .sample = walk->place.clip - self->scored.clips.items,
                         .flags = self->reset_due ? LOOM_RESET : 0};
    self->reset_due = false;
    if (!validating)
        loom_progress(node, (double)walk->moments_passed / (double)self->scored.moments);
    if (walk->moments_passed == self->scored.moments) {
        header.flags |= LOOM_STEP_END;
        *walk = (Walk){0};
    }
    if (!send_window(self, node, header, &window, error))
        return false;
    if (!validating && header.flags & LOOM_STEP_END)
        loom_end(node);
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    LoomRound round = loom_round(node);
    return round.training ? send_training(state, node, round.step, error)
                          : send_scored(state, node, round.steps > 0, error);
}

static void stop(void *state)
{
    DataSource *self = state;
    split_free(&self->training);
    split_free(&self->scored);
    data_set_close(&self->set);
}

static bool send_item(void *state, LoomNode *node, size_t index, LoomError *error)
{
    DataSource *self = state;
    LabelledWindow window;
    const Clip *clip = split_clip(&self->scored, index);
    Place place = {clip, clip->moments[index - clip->before].position};
    return read_place(self, place, &window, error) &&
           send_window(self, node, (LoomHeader){.flags = LOOM_RESET}, &window, error);
}

static bool start_with_items(void *state, LoomNode *node, const LoomStream *inputs,
                             LoomStream *outputs, LoomError *error)
{
    const DataSource *self = state;
    if (!start(state, node, inputs, outputs, error))
        return false;
    direct_offer_items(node, self->scored.moments, send_item);
    return true;
}

static const LoomPort outputs[] = {
    {.name = "events",
     .kinds = LOOM_EVENTS,
     .about = "a message for each window, sample by sample"},
    {.name = "labels",
     .kinds = LOOM_BOXES,
     .about = "one box of class -1 if a window has no label"},
    {0},
};

LOOM_NODE(data_set, DataSource,
          .about = "Reads labelled windows of recordings by seeking, to train on or to score.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS,
          .start = start_with_items, .process = process, .stop = stop);
