#include "nn/yolox_loss.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/boxes.h"
#include "data/logits.h"

enum {
    BACKGROUND = -1,
    BOX_WEIGHT = 5,
    BEST_OVERLAPS = 10, /* a label claims as many anchors as this many of its best IoUs add up to */
};

typedef struct {
    const float *values;
    float *gradient;
    int column, row, stride;
    int32_t owner;
} Anchor;

/* An anchor that is near some label. */
typedef struct {
    Anchor *anchor;
    LoomBox box;
    float rejection; /* the cost of its beliefs if no class were right */
    float cost;      /* to the label in hand */
    float least_cost;
    int32_t cheapest; /* the label that has `least_cost` */
    bool claimed;     /* by the label in hand */
} Candidate;

/* ---- Assignment --------------------------------------------------------------------------- */

static bool is_near(const Anchor *anchor, const LoomBox *label)
{
    float stride = (float)anchor->stride;
    float across = ((float)anchor->column + 0.5F) * stride - (label->x + label->w / 2);
    float down = ((float)anchor->row + 0.5F) * stride - (label->y + label->h / 2);
    return fabsf(across) < 1.5F * stride && fabsf(down) < 1.5F * stride;
}

static float belief(const Anchor *anchor, int class_id)
{
    return sqrtf(probability(anchor->values[ANCHOR_CLASSES + class_id]) *
                 probability(anchor->values[ANCHOR_OBJECTNESS]));
}

/* Floored as in PyTorch's binary cross-entropy. */
static float surprise(float chance)
{
    return fminf(-logf(chance), 100);
}

static LoomBox box_of(const Anchor *anchor)
{
    return anchor_box(anchor->values, anchor->column, anchor->row, anchor->stride);
}

static size_t fill_pool(Candidate *pool, Anchor *anchors, size_t anchor_count, int classes,
                        BoxSpan labels)
{
    size_t count = 0;
    for (Anchor *anchor = anchors; anchor < anchors + anchor_count; anchor++) {
        size_t label = 0;
        while (label < labels.count && !is_near(anchor, &labels.boxes[label]))
            label++;
        if (label == labels.count)
            continue;
        Candidate *candidate = &pool[count++];
        *candidate = (Candidate){.anchor = anchor, .box = box_of(anchor), .least_cost = INFINITY};
        for (int class_id = 0; class_id < classes; class_id++)
            candidate->rejection += surprise(1 - belief(anchor, class_id));
    }
    return count;
}

/* Keeps `best` in falling order. */
static void offer_overlap(float best[BEST_OVERLAPS], float overlap)
{
    int place = BEST_OVERLAPS;
    for (; place > 0 && overlap > best[place - 1]; place--)
        if (place < BEST_OVERLAPS)
            best[place] = best[place - 1];
    if (place < BEST_OVERLAPS)
        best[place] = overlap;
}

/* Sets what each candidate costs this label, and returns how many it may claim. */
static size_t price_pool(Candidate *pool, size_t count, const LoomBox *label, int32_t index)
{
    float best[BEST_OVERLAPS] = {0};
    for (Candidate *candidate = pool; candidate < pool + count; candidate++) {
        float overlap = loom_box_iou(&candidate->box, label);
        float right = belief(candidate->anchor, label->class_id);
        float mismatch = candidate->rejection - surprise(1 - right) + surprise(right);
        candidate->cost = mismatch - 3 * logf(overlap + 1e-8F);
        if (!is_near(candidate->anchor, label))
            candidate->cost += 1e6F;
        if (candidate->cost < candidate->least_cost) {
            candidate->least_cost = candidate->cost;
            candidate->cheapest = index;
        }
        candidate->claimed = false;
        offer_overlap(best, overlap);
    }
    float sum = 0;
    for (int place = 0; place < BEST_OVERLAPS; place++)
        sum += best[place];
    return (size_t)fminf(fmaxf(sum, 1), (float)count);
}

static void assign(Candidate *pool, size_t count, BoxSpan labels)
{
    const int32_t contested = BACKGROUND - 1;
    for (int32_t label = 0; label < (int32_t)labels.count; label++) {
        for (size_t quota = price_pool(pool, count, &labels.boxes[label], label); quota > 0;
             quota--) {
            Candidate *choice = NULL;
            for (Candidate *candidate = pool; candidate < pool + count; candidate++)
                if (!candidate->claimed && (!choice || candidate->cost < choice->cost))
                    choice = candidate;
            if (!choice)
                break;
            choice->claimed = true;
            choice->anchor->owner = choice->anchor->owner == BACKGROUND ? label : contested;
        }
    }
    for (Candidate *candidate = pool; candidate < pool + count; candidate++)
        if (candidate->anchor->owner == contested)
            candidate->anchor->owner = candidate->cheapest;
}

/* ---- The terms ---------------------------------------------------------------------------- */

static float cross_entropy(float logit, float target, float *gradient)
{
    float decay = expf(-fabsf(logit));
    *gradient = (logit < 0 ? decay : 1) / (1 + decay) - target;
    return fmaxf(logit, 0) - logit * target + log1pf(decay);
}

/* The length that two spans share, and its slopes by the first one's centre and size. */
typedef struct {
    float length, by_centre, by_size;
} Shared;

static Shared shared_span(float start, float size, float label_start, float label_size)
{
    float end = start + size, label_end = label_start + label_size;
    float end_counts = end < label_end ? 1 : 0, start_counts = start > label_start ? 1 : 0;
    return (Shared){.length = fminf(end, label_end) - fmaxf(start, label_start),
                    .by_centre = end_counts - start_counts,
                    .by_size = (end_counts + start_counts) / 2};
}

/* Returns the anchor's IoU with its label, and sets the box term's gradient. */
static float overlap_with_gradient(const Anchor *anchor, const LoomBox *label)
{
    LoomBox box = box_of(anchor);
    Shared across = shared_span(box.x, box.w, label->x, label->w);
    Shared down = shared_span(box.y, box.h, label->y, label->h);
    if (across.length <= 0 || down.length <= 0)
        return 0;
    float area = box.w * box.h, shared = across.length * down.length;
    float joined = area + label->w * label->h - shared + 1e-16F;
    float overlap = shared / joined;
    float by_overlap = -2 * BOX_WEIGHT * overlap;
    float by_shared = by_overlap * (1 + overlap) / joined;
    float by_log_area = -by_overlap * overlap * area / joined;
    float *gradient = anchor->gradient;
    gradient[ANCHOR_X] = by_shared * down.length * across.by_centre * (float)anchor->stride;
    gradient[ANCHOR_Y] = by_shared * across.length * down.by_centre * (float)anchor->stride;
    gradient[ANCHOR_WIDTH] = by_shared * down.length * across.by_size * box.w + by_log_area;
    gradient[ANCHOR_HEIGHT] = by_shared * across.length * down.by_size * box.h + by_log_area;
    return overlap;
}

/* Adds one anchor's terms and sets its gradient, neither yet divided by the positives. */
static void add_terms(const Anchor *anchor, int classes, const LoomBox *labels, YoloxLoss *sums)
{
    memset(anchor->gradient, 0, (size_t)(ANCHOR_CLASSES + classes) * sizeof(float));
    bool positive = anchor->owner != BACKGROUND;
    sums->objectness += cross_entropy(anchor->values[ANCHOR_OBJECTNESS], positive ? 1 : 0,
                                      &anchor->gradient[ANCHOR_OBJECTNESS]);
    if (!positive)
        return;
    const LoomBox *label = &labels[anchor->owner];
    float overlap = overlap_with_gradient(anchor, label);
    sums->box += BOX_WEIGHT * (1 - overlap * overlap);
    for (int class_id = 0; class_id < classes; class_id++)
        sums->classes += cross_entropy(anchor->values[ANCHOR_CLASSES + class_id],
                                       class_id == label->class_id ? overlap : 0,
                                       &anchor->gradient[ANCHOR_CLASSES + class_id]);
}

/* ---- The batch ---------------------------------------------------------------------------- */

static size_t cells_of(const YoloxLevel *level)
{
    return (size_t)level->width * (size_t)level->height;
}

static void list_anchors(const YoloxBatch *batch, int sample, Anchor *anchors)
{
    size_t channels = ANCHOR_CLASSES + (size_t)batch->classes;
    for (const YoloxLevel *level = batch->levels; level < batch->levels + YOLOX_LEVELS; level++) {
        size_t at = (size_t)sample * cells_of(level) * channels;
        for (int row = 0; row < level->height; row++)
            for (int column = 0; column < level->width; column++, at += channels)
                *anchors++ = (Anchor){.values = level->values + at,
                                      .gradient = batch->gradients[level - batch->levels] + at,
                                      .column = column,
                                      .row = row,
                                      .stride = level->stride,
                                      .owner = BACKGROUND};
    }
}

static void divide(const YoloxBatch *batch, YoloxLoss *loss, size_t positives)
{
    double share = 1 / (double)MAX(positives, 1);
    loss->box *= share;
    loss->objectness *= share;
    loss->classes *= share;
    loss->total = loss->box + loss->objectness + loss->classes;
    for (const YoloxLevel *level = batch->levels; level < batch->levels + YOLOX_LEVELS; level++) {
        size_t count =
            (size_t)batch->samples * cells_of(level) * (size_t)(ANCHOR_CLASSES + batch->classes);
        for (size_t i = 0; i < count; i++)
            batch->gradients[level - batch->levels][i] *= (float)share;
    }
}

bool yolox_loss(const YoloxBatch *batch, YoloxLoss *loss, LoomError *error)
{
    size_t anchor_count = 0;
    for (int level = 0; level < YOLOX_LEVELS; level++)
        anchor_count += cells_of(&batch->levels[level]);
    Anchor *anchors = memory_new(anchor_count * (sizeof(Anchor) + sizeof(Candidate)), error);
    if (!anchors)
        return false;
    Candidate *pool = (Candidate *)(anchors + anchor_count);

    *loss = (YoloxLoss){0};
    size_t positives = 0;
    BoxSpan rest = batch->labels;
    for (int sample = 0; sample < batch->samples; sample++) {
        BoxSpan labels = boxes_take_sample(&rest, sample);
        list_anchors(batch, sample, anchors);
        assign(pool, fill_pool(pool, anchors, anchor_count, batch->classes, labels), labels);
        for (size_t i = 0; i < anchor_count; i++) {
            add_terms(&anchors[i], batch->classes, labels.boxes, loss);
            positives += anchors[i].owner != BACKGROUND;
            if (batch->owners)
                batch->owners[(size_t)sample * anchor_count + i] = anchors[i].owner;
        }
    }
    divide(batch, loss, positives);
    free(anchors);
    return true;
}
