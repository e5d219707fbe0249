/* Scores detections against labels as COCO does, with or without Prophesee's filters. */
#include <evloom/node.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "data/average_precision.h"
#include "data/boxes.h"
#include "data/class_names.h"
#include "data/jackknife.h"
#include "data/labels.h"

enum {
    BOXES,
    LABELS,
};

enum {
    PROTOCOL_COCO,
    PROTOCOL_PROPHESEE,
};

enum {
    SKIPPED_US = 500000,
    GEN4_WIDTH = 1280,
    NAME_BYTES = 128,
    FEWEST_SCORED_IN = 20, /* at least one label in so many must pass the protocol */
};

typedef LIST(LoomBox) Boxes;

typedef struct {
    int protocol;
    float least_scale;
    char known[LOOM_CLASS_NAMES_BYTES];    /* the detector's classes */
    char labelled[LOOM_CLASS_NAMES_BYTES]; /* the labels' */
    bool by_name, jackknife;
    Boxes kept[2];
    Tally tally;
    int64_t images, detections;
    int64_t labels_seen, labels_scored;
} Scorer;

static const LoomOption options[] = {
    LOOM_CHOICE(Scorer, protocol, "protocol", "coco",
                "prophesee leaves out the first half second, small boxes, and windows that then "
                "have no label",
                .choices = "coco|prophesee"),
    JACKKNIFE_OPTION(Scorer),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)outputs;
    (void)error;
    Scorer *self = state;
    self->least_scale = inputs[LABELS].sensor.width >= GEN4_WIDTH ? 2 : 1;
    memcpy(self->known, inputs[BOXES].classes, sizeof self->known);
    memcpy(self->labelled, inputs[LABELS].classes, sizeof self->labelled);
    self->by_name = loom_classes_are_named(self->known);
    if (!self->by_name && loom_classes_are_named(self->labelled))
        loom_warn(node, "the detector names no classes, so from 0 they are taken as %.500s",
                  self->labelled);
    if (self->by_name && *self->labelled && !loom_classes_are_named(self->labelled) &&
        loom_class_count(self->known) > 1)
        loom_note(node, "the labels name no classes, so from 0 they are taken as %.500s",
                  self->known);
    return true;
}

/* Gives a label the detector's number for its class: the two may list them in other orders. */
static bool renumber(const Scorer *self, LoomBox *label, LoomError *error)
{
    char name[LOOM_CLASS_NAMES_BYTES];
    loom_class_spelt(self->labelled, label->class_id, name);
    if (self->by_name && class_is_named(self->labelled, label->class_id))
        label->class_id = loom_class_number(self->known, name);
    if (label->class_id >= 0 && (!*self->known || label->class_id < loom_class_count(self->known)))
        return true;
    return loom_fail(error,
                     "the labels' class %.100s is unknown to the detector, which has %.500s; "
                     "rename=%.100s:- leaves it out, and for photos classes=NAMES picks some",
                     name, self->known, name);
}

static bool keep(Scorer *self, int port, BoxSpan all, LoomError *error)
{
    Boxes *kept = &self->kept[port];
    kept->count = 0;
    for (size_t i = 0; i < all.count; i++) {
        LoomBox box = all.boxes[i];
        if (self->protocol == PROTOCOL_PROPHESEE && !box_is_large(&box, self->least_scale))
            continue;
        if ((port == LABELS && !renumber(self, &box, error)) || !LIST_ADD(kept, box, error))
            return false;
    }
    return true;
}

static bool add_image(Scorer *self, BoxSpan detections, BoxSpan labels, LoomError *error)
{
    if (!is_labelled(labels))
        return true;
    if (!keep(self, BOXES, detections, error) || !keep(self, LABELS, labels, error))
        return false;
    const Boxes *kept = self->kept;
    if (self->protocol == PROTOCOL_PROPHESEE && !kept[LABELS].count)
        return true;
    self->images++;
    self->labels_scored += (int64_t)kept[LABELS].count;
    self->detections += (int64_t)kept[BOXES].count;
    return tally_add(&self->tally, kept[BOXES].items, kept[BOXES].count, kept[LABELS].items,
                     kept[LABELS].count, error);
}

static void set_class_metrics(const Scorer *self, LoomNode *node, const Precision *by_class)
{
    for (size_t id = 0; id < self->tally.labels.count; id++) {
        if (isnan(by_class[id].map))
            continue;
        char name[LOOM_CLASS_NAMES_BYTES], metric[NAME_BYTES];
        loom_class_spelt(*self->known ? self->known : self->labelled, (int)id, name);
        snprintf(metric, sizeof metric, "map/%.100s", name);
        loom_metric(node, metric, by_class[id].map);
        snprintf(metric, sizeof metric, "ap50/%.100s", name);
        loom_metric(node, metric, by_class[id].ap50);
    }
}

/* A group is a run of windows, since neighbours show the same objects. */
static bool set_jackknife(const Tally *tally, LoomNode *node, LoomError *error)
{
    uint64_t images = tally->images, groups = MIN(images, JACKKNIFE_GROUPS);
    for (int group = 0; groups > 1 && group < (int)groups; group++) {
        Precision mean;
        if (!tally_precision_without(tally, (uint32_t)(images * group / groups),
                                     (uint32_t)(images * (group + 1) / groups), &mean, error))
            return false;
        loom_metric(node, jackknife_name("map", group).text, mean.map);
        loom_metric(node, jackknife_name("ap50", group).text, mean.ap50);
        loom_metric(node, jackknife_name("ap75", group).text, mean.ap75);
    }
    return true;
}

static bool set_metrics(Scorer *self, LoomNode *node, LoomError *error)
{
    size_t classes = self->tally.labels.count;
    LIST(Precision) by_class = {0};
    if (!LIST_RESERVE(&by_class, classes, error))
        return false;
    if (!classes)
        loom_warn(node, "no labelled box was left to score, so the mAP of 0 means nothing");
    Precision mean = tally_precision(&self->tally, by_class.items);
    loom_metric(node, "map", mean.map);
    loom_metric(node, "ap50", mean.ap50);
    loom_metric(node, "ap75", mean.ap75);
    if (classes > 1 || loom_class_count(self->known) > 1)
        set_class_metrics(self, node, by_class.items);
    free(by_class.items);
    bool good = !self->jackknife || set_jackknife(&self->tally, node, error);
    tally_free(&self->tally);
    return good;
}

static int32_t last_sample(BoxSpan boxes)
{
    return boxes.count ? boxes.boxes[boxes.count - 1].sample : 0;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Scorer *self = state;
    const LoomHeader *header = &inputs[LABELS].header;
    if (header->flags & LOOM_TRAINING)
        return true;
    BoxSpan detections = boxes_of(&inputs[BOXES]), labels = boxes_of(&inputs[LABELS]);
    bool skipped = header->flags & LOOM_BLANK ||
                   (self->protocol == PROTOCOL_PROPHESEE && header->t_end - 1 <= SKIPPED_US);
    for (size_t i = 0; i < labels.count; i++)
        self->labels_seen += is_labelled((BoxSpan){&labels.boxes[i], 1});
    int32_t last = MAX(last_sample(detections), last_sample(labels));
    for (int32_t sample = 0; sample <= last && !skipped; sample++)
        if (!add_image(self, boxes_take_sample(&detections, sample),
                       boxes_take_sample(&labels, sample), error))
            return false;
    bool validated = header->flags & LOOM_STEP_END && loom_round(node).steps;
    return !validated || set_metrics(self, node, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    Scorer *self = state;
    if (loom_round(node).steps)
        return true;
    if (self->labels_scored * FEWEST_SCORED_IN < self->labels_seen &&
        self->protocol == PROTOCOL_PROPHESEE)
        return loom_fail(error,
                         "Prophesee's protocol leaves %lld of %lld labelled boxes, since it skips "
                         "the first half second and small boxes; protocol=coco scores them all",
                         (long long)self->labels_scored, (long long)self->labels_seen);
    loom_metric(node, "windows", (double)self->images);
    loom_metric(node, "detections", (double)self->detections);
    if (!self->labels_scored)
        loom_warn(node, "no box is labelled, so there is no mAP");
    return !self->labels_scored || set_metrics(self, node, error);
}

static void stop(void *state)
{
    Scorer *self = state;
    free(self->kept[BOXES].items);
    free(self->kept[LABELS].items);
    tally_free(&self->tally);
}

static const LoomPort inputs[] = {
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "the detections"},
    {.name = "labels", .kinds = LOOM_BOXES, .about = "the truth, for the same windows"},
    {0},
};

LOOM_NODE(mean_average_precision, Scorer,
          .about = "Sets the metrics map, ap50 and ap75, and map/CLASS and ap50/CLASS.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
