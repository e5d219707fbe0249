/* Scores tracks against labels with ids: CLEAR MOT's MOTA, and IDF1, as motmetrics has them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/assignment.h"
#include "data/boxes.h"
#include "sequence.h"

enum {
    BOXES,
    LABELS,
};

enum {
    MOST_BOXES = 1000,
    NONE = -1,
};

typedef struct {
    uint64_t key;
    int64_t value;
} Entry;

typedef LIST(Entry) Table; /* in order of key */

typedef struct {
    int64_t boxes, labels, matches, switches, id_matches;
} Totals;

typedef struct {
    double overlap;
    Totals totals;
    LoomHeader previous;
    /* Of the sequence at hand. */
    Table last_track; /* of each label's id */
    Table together;   /* the windows in which a label's id, in the high half, overlaps a track */
    /* Of the window at hand. Rows are labels, and columns boxes. */
    Candidates pairs;
    bool matched[2][MOST_BOXES];
} Scorer;

static const LoomOption options[] = {
    LOOM_NUMBER(Scorer, overlap, "overlap", "0.5", "the least IoU of a box with its label",
                .min = 0.01, .max = 1),
    {0},
};

/* A new key gets the value `absent`. */
static int64_t *value_of(Table *table, uint64_t key, int64_t absent, LoomError *error)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == table->count || table->items[low].key != key) {
        if (!LIST_RESERVE(table, 1, error))
            return NULL;
        memmove(table->items + low + 1, table->items + low, (table->count++ - low) * sizeof(Entry));
        table->items[low] = (Entry){key, absent};
    }
    return &table->items[low].value;
}

static uint32_t id_of(BoxSpan boxes, int index)
{
    return (uint32_t)boxes.boxes[index].track;
}

static bool check_ids(BoxSpan boxes, const char *what, int64_t t, LoomError *error)
{
    if (boxes.count > MOST_BOXES)
        return loom_fail(error, "at %" PRId64 " us there are more %s than the limit of %d", t, what,
                         MOST_BOXES);
    for (int i = 0; i < (int)boxes.count; i++)
        for (int j = 0; j < i; j++)
            if (id_of(boxes, i) == id_of(boxes, j))
                return loom_fail(error, "at %" PRId64 " us two %s have %s", t, what,
                                 id_of(boxes, i) ? "the same track id" : "no track id");
    return check_one_sample(boxes, error);
}

static bool find_overlaps(Scorer *self, BoxSpan boxes, BoxSpan labels, LoomError *error)
{
    self->pairs.count = 0;
    for (int row = 0; row < (int)labels.count; row++) {
        for (int column = 0; column < (int)boxes.count; column++) {
            float iou = loom_box_iou(&labels.boxes[row], &boxes.boxes[column]);
            if (!(iou >= (float)self->overlap))
                continue;
            uint64_t key = (uint64_t)id_of(labels, row) << 32 | id_of(boxes, column);
            int64_t *windows = value_of(&self->together, key, 0, error);
            /* One more match outweighs any IoU. */
            Candidate pair = {row, column, (double)MOST_BOXES + iou};
            if (!windows || !LIST_ADD(&self->pairs, pair, error))
                return false;
            ++*windows;
        }
    }
    return true;
}

/* Matches the free pairs: all of them, or only those that were matched the last time. */
static bool match(Scorer *self, BoxSpan boxes, BoxSpan labels, bool only_old, LoomError *error)
{
    for (size_t i = 0; i < self->pairs.count; i++) {
        Candidate pair = self->pairs.items[i];
        int64_t *last = value_of(&self->last_track, id_of(labels, pair.row), NONE, error);
        if (!last)
            return false;
        bool same = *last == id_of(boxes, pair.column);
        if (self->matched[BOXES][pair.column] || (only_old && !same))
            continue;
        self->matched[LABELS][pair.row] = self->matched[BOXES][pair.column] = true;
        self->totals.matches++;
        self->totals.switches += !same && *last != NONE;
        *last = id_of(boxes, pair.column);
    }
    return true;
}

static bool add_window(Scorer *self, BoxSpan boxes, BoxSpan labels, LoomError *error)
{
    self->totals.boxes += (int64_t)boxes.count;
    self->totals.labels += (int64_t)labels.count;
    memset(self->matched, 0, sizeof self->matched);
    if (!find_overlaps(self, boxes, labels, error) || !match(self, boxes, labels, true, error))
        return false;
    size_t left = 0;
    for (size_t i = 0; i < self->pairs.count; i++) {
        Candidate pair = self->pairs.items[i];
        if (!self->matched[LABELS][pair.row] && !self->matched[BOXES][pair.column])
            self->pairs.items[left++] = pair;
    }
    self->pairs.count = left;
    return assignment_solve(&self->pairs, error) && match(self, boxes, labels, false, error);
}

/* Gives each label's id the one track, and each track the one id, that agree for longest. */
static bool end_sequence(Scorer *self, LoomError *error)
{
    Table columns = {0};
    bool listed = true;
    int row = 0;
    self->pairs.count = 0;
    for (size_t i = 0; listed && i < self->together.count; i++) {
        const Entry *entry = &self->together.items[i];
        row += i && entry->key >> 32 != entry[-1].key >> 32;
        int64_t *column = value_of(&columns, (uint32_t)entry->key, (int64_t)columns.count, error);
        listed = column && LIST_ADD(&self->pairs,
                                    ((Candidate){row, (int)*column, (double)entry->value}), error);
    }
    free(columns.items);
    if (!listed || !assignment_solve(&self->pairs, error))
        return false;
    for (size_t i = 0; i < self->pairs.count; i++)
        self->totals.id_matches += (int64_t)self->pairs.items[i].gain;
    self->together.count = self->last_track.count = 0;
    return true;
}

static bool set_metrics(Scorer *self, LoomNode *node, LoomError *error)
{
    if (!end_sequence(self, error))
        return false;
    Totals all = self->totals;
    if (!all.labels)
        return loom_fail(error, "no labelled box falls in a window, so there is nothing to score");
    int64_t misses = all.labels - all.matches, false_positives = all.boxes - all.matches;
    loom_metric(node, "idf1", 2 * (double)all.id_matches / (double)(all.boxes + all.labels));
    loom_metric(node, "mota",
                1 - (double)(misses + false_positives + all.switches) / (double)all.labels);
    loom_metric(node, "id_switches", (double)all.switches);
    loom_metric(node, "misses", (double)misses);
    loom_metric(node, "false_positives", (double)false_positives);
    self->totals = (Totals){0};
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Scorer *self = state;
    const LoomHeader *header = &inputs[LABELS].header;
    if (header->flags & LOOM_TRAINING)
        return true;
    if (sequence_breaks(&self->previous, header) && !end_sequence(self, error))
        return false;
    self->previous = *header;
    BoxSpan boxes = boxes_of(&inputs[BOXES]), labels = boxes_of(&inputs[LABELS]);
    bool scored = !(header->flags & LOOM_BLANK) && is_labelled(labels);
    if (scored && !(check_ids(boxes, "boxes", header->t_end, error) &&
                    check_ids(labels, "labels", header->t_end, error) &&
                    add_window(self, boxes, labels, error)))
        return false;
    bool validated = header->flags & LOOM_STEP_END && loom_round(node).steps;
    return !validated || set_metrics(self, node, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    return loom_round(node).steps || set_metrics(state, node, error);
}

static void stop(void *state)
{
    Scorer *self = state;
    free(self->last_track.items);
    free(self->together.items);
    free(self->pairs.items);
}

static const LoomPort inputs[] = {
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "with track ids"},
    {.name = "labels", .kinds = LOOM_BOXES, .about = "the truth, with ids, for the same windows"},
    {0},
};

LOOM_NODE(tracking_accuracy, Scorer,
          .about = "Sets the metrics idf1, mota, id_switches, misses and false_positives.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .process = process,
          .finish = finish, .stop = stop);
