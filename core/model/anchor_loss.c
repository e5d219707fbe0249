#include "model/anchor_loss.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/boxes.h"

#define WEIGHT 2.0F
#define LEAST_SCORE 1e-6F
#define LEAST_DIVISOR 1e-20F

typedef struct {
    const Head *head;
    size_t place;
    const float *terms;
    float *gradient;
    const LoomBox *label; /* that has taken it, or NULL */
    float overlap;        /* with that */
} Anchor;

typedef struct {
    Anchor *anchor;
    float merit, overlap;
} Candidate;

static float term_probability(const Anchor *anchor, int term)
{
    return head_probability(anchor->head, anchor->terms[term]);
}

/* Of a probability's logarithm, by the value that stands for it. */
static float log_slope(const Anchor *anchor, float chance)
{
    return head_has_logits(anchor->head) ? 1 - chance : 1 / MAX(chance, LEAST_DIVISOR);
}

static float score_of(const Anchor *anchor, int class_id)
{
    return term_probability(anchor, ANCHOR_OBJECTNESS) *
           term_probability(anchor, ANCHOR_CLASSES + class_id);
}

/* Whether the anchor's centre can get to the label's. */
static bool reaches(const Anchor *anchor, const LoomBox *label)
{
    float x, y, most = anchor->head->anchors.reach * anchor->head->stride / 2;
    head_cell_centre(anchor->head, anchor->place, &x, &y);
    return fabsf(label->x + label->w / 2 - x) <= most && fabsf(label->y + label->h / 2 - y) <= most;
}

/* Keeps `best` in falling order. */
static void offer(Candidate best[ANCHORS_A_LABEL], Candidate candidate)
{
    int place = ANCHORS_A_LABEL;
    for (; place > 0 && candidate.merit > best[place - 1].merit; place--)
        if (place < ANCHORS_A_LABEL)
            best[place] = best[place - 1];
    if (place < ANCHORS_A_LABEL)
        best[place] = candidate;
}

/*
 * An anchor that two labels want goes to the one that it overlaps more. A label that none overlaps
 * still takes one, or boxes that have all shrunk or strayed would cost nothing.
 */
static void assign(Anchor *anchors, size_t count, const LoomBox *label)
{
    Candidate best[ANCHORS_A_LABEL] = {0};
    Anchor *spare = NULL;
    for (Anchor *anchor = anchors; anchor < anchors + count; anchor++) {
        if (!reaches(anchor, label))
            continue;
        spare = anchor->label ? spare : anchor;
        LoomBox box = head_box(anchor->head, anchor->place, anchor->terms);
        float overlap = loom_box_iou(&box, label), square = overlap * overlap;
        float merit = sqrtf(score_of(anchor, label->class_id) + 1e-3F) * square * square;
        offer(best, (Candidate){anchor, merit, overlap});
    }
    if (!best->anchor && spare)
        spare->label = label;
    for (const Candidate *chosen = best; chosen < best + ANCHORS_A_LABEL && chosen->anchor;
         chosen++)
        if (chosen->overlap > chosen->anchor->overlap) {
            chosen->anchor->label = label;
            chosen->anchor->overlap = chosen->overlap;
        }
}

static float score_loss(const Anchor *anchor, bool focal)
{
    float objectness = term_probability(anchor, ANCHOR_OBJECTNESS), sum = 0;
    for (int id = 0; id < anchor->head->anchors.classes; id++) {
        float belief = term_probability(anchor, ANCHOR_CLASSES + id);
        float score = objectness * belief;
        float wanted = anchor->label && anchor->label->class_id == id ? anchor->overlap : 0;
        float miss = score - wanted, safe = MIN(MAX(score, LEAST_SCORE), 1 - LEAST_SCORE);
        float entropy = -(wanted > 0 ? wanted * logf(safe) : 0) - (1 - wanted) * log1pf(-safe);
        float weight = focal ? miss * miss : 1, weight_slope = focal ? 2 * miss : 0;
        sum += entropy * weight;
        float by_log_score = weight * miss / (1 - safe) + weight_slope * entropy * score;
        anchor->gradient[ANCHOR_OBJECTNESS] += by_log_score * log_slope(anchor, objectness);
        anchor->gradient[ANCHOR_CLASSES + id] = by_log_score * log_slope(anchor, belief);
    }
    return sum;
}

/* A length along one axis, and its slopes by the predicted span's centre and size. */
typedef struct {
    float length, by_centre, by_size;
} Span;

/* What two spans share, and what holds them both. */
static void compare_spans(float start, float size, float label_start, float label_size,
                          Span *shared, Span *hull)
{
    float end = start + size, label_end = label_start + label_size;
    float inner_end = end < label_end ? 1 : 0, inner_start = start > label_start ? 1 : 0;
    *shared = (Span){fminf(end, label_end) - fmaxf(start, label_start), inner_end - inner_start,
                     (inner_end + inner_start) / 2};
    *hull = (Span){size + label_size - shared->length, -shared->by_centre, 1 - shared->by_size};
    if (shared->length < 0)
        *shared = (Span){0};
}

/* 1 - GIoU. */
static float box_loss(const Anchor *anchor)
{
    const LoomBox box = head_box(anchor->head, anchor->place, anchor->terms),
                  *label = anchor->label;
    Span shared[2], hull[2];
    compare_spans(box.x, box.w, label->x, label->w, &shared[0], &hull[0]);
    compare_spans(box.y, box.h, label->y, label->h, &shared[1], &hull[1]);
    float common = shared[0].length * shared[1].length, around = hull[0].length * hull[1].length;
    float joined = box.w * box.h + label->w * label->h - common;
    float by_joined = common / (joined * joined) - 1 / around;
    float by_common = -1 / joined - by_joined, by_around = joined / (around * around);
    float slopes[4];
    head_box_slopes(anchor->head, anchor->place, anchor->terms, slopes);
    for (int axis = 0; axis < 2; axis++) {
        float by_shared = by_common * shared[!axis].length,
              by_hull = by_around * hull[!axis].length;
        anchor->gradient[ANCHOR_X + axis] =
            slopes[ANCHOR_X + axis] *
            (by_shared * shared[axis].by_centre + by_hull * hull[axis].by_centre);
        anchor->gradient[ANCHOR_WIDTH + axis] =
            slopes[ANCHOR_WIDTH + axis] *
            (by_shared * shared[axis].by_size + by_hull * hull[axis].by_size +
             by_joined * (axis ? box.w : box.h));
    }
    return 2 - common / joined - joined / around;
}

static void list_anchors(const AnchorBatch *batch, int sample, Anchor *anchors)
{
    for (int i = 0; i < batch->heads->count; i++) {
        const Head *head = &batch->heads->items[i];
        size_t floats = extent_floats(head->extent), at = (size_t)sample * floats;
        memset(batch->gradients[i] + at, 0, floats * sizeof(float));
        for (size_t place = 0; place < head_places(head);
             place++, at += ANCHOR_CLASSES + head->anchors.classes)
            *anchors++ = (Anchor){.head = head,
                                  .place = place,
                                  .terms = batch->values[i] + at,
                                  .gradient = batch->gradients[i] + at};
    }
}

static void divide(const AnchorBatch *batch, AnchorLoss *loss, size_t taken)
{
    float scale = WEIGHT / (float)(taken + ANCHORS_A_LABEL);
    loss->scores *= scale;
    loss->boxes *= scale;
    for (int i = 0; i < batch->heads->count; i++)
        for (size_t at = batch->samples * extent_floats(batch->heads->items[i].extent); at-- > 0;)
            batch->gradients[i][at] *= scale;
}

bool anchor_loss(const AnchorBatch *batch, AnchorLoss *loss, LoomError *error)
{
    size_t count = 0, taken = 0;
    for (int i = 0; i < batch->heads->count; i++)
        count += head_places(&batch->heads->items[i]);
    Anchor *anchors = memory_new(count * sizeof *anchors, error);
    if (!anchors)
        return false;
    *loss = (AnchorLoss){0};
    BoxSpan rest = batch->labels;
    for (int sample = 0; sample < batch->samples; sample++) {
        BoxSpan labels = boxes_take_sample(&rest, sample);
        list_anchors(batch, sample, anchors);
        for (size_t i = 0; i < labels.count; i++)
            assign(anchors, count, &labels.boxes[i]);
        for (const Anchor *anchor = anchors; anchor < anchors + count; anchor++) {
            loss->scores += score_loss(anchor, batch->focal);
            loss->boxes += anchor->label ? box_loss(anchor) : 0;
            taken += anchor->label != NULL;
        }
    }
    divide(batch, loss, taken);
    free(anchors);
    return true;
}
