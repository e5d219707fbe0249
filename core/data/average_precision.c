#include "data/average_precision.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/boxes.h"

enum {
    THRESHOLDS = 10,
    RECALL_STEPS = 100,
    MOST_DETECTIONS = 100, /* of one class in one image */
};

typedef struct Verdict {
    float score;
    int32_t class_id;
    uint32_t order; /* of arrival, which breaks ties */
    uint32_t hits;  /* a bit for each threshold at which it matched a label */
    uint32_t image;
} Verdict;

typedef struct GroundTruth {
    int32_t class_id;
    uint32_t image;
} GroundTruth;

static int by_class_and_score(const void *first, const void *second)
{
    const Verdict *a = first, *b = second;
    if (a->class_id != b->class_id)
        return a->class_id < b->class_id ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->order < b->order ? -1 : a->order > b->order;
}

/* At each threshold, takes the free label that overlaps most. `taken` has those bits by label. */
static uint32_t match(const LoomBox *detection, const LoomBox *labels, size_t count,
                      uint32_t *taken)
{
    float best[THRESHOLDS];
    size_t chosen[THRESHOLDS] = {0};
    uint32_t hits = 0;
    for (int threshold = 0; threshold < THRESHOLDS; threshold++)
        best[threshold] = (float)(0.5 + 0.05 * threshold);
    for (size_t label = 0; label < count; label++) {
        if (labels[label].class_id != detection->class_id)
            continue;
        float overlap = loom_box_iou(detection, &labels[label]);
        for (int threshold = 0; threshold < THRESHOLDS; threshold++)
            if (overlap >= best[threshold] && !(taken[label] >> threshold & 1)) {
                best[threshold] = overlap;
                chosen[threshold] = label;
                hits |= 1U << threshold;
            }
    }
    for (int threshold = 0; threshold < THRESHOLDS; threshold++)
        if (hits >> threshold & 1)
            taken[chosen[threshold]] |= 1U << threshold;
    return hits;
}

static bool count_labels(Tally *tally, uint32_t image, const LoomBox *labels, size_t count,
                         LoomError *error)
{
    for (const LoomBox *label = labels; label < labels + count; label++) {
        while (tally->labels.count <= (size_t)label->class_id)
            if (!LIST_ADD(&tally->labels, 0, error))
                return false;
        tally->labels.items[label->class_id]++;
        if (!LIST_ADD(&tally->truths, ((GroundTruth){label->class_id, image}), error))
            return false;
    }
    return true;
}

bool tally_add(Tally *tally, const LoomBox *detections, size_t detection_count,
               const LoomBox *labels, size_t label_count, LoomError *error)
{
    uint32_t image = tally->images++;
    if (!count_labels(tally, image, labels, label_count, error) ||
        !LIST_RESERVE(&tally->verdicts, detection_count, error))
        return false;
    if (!detection_count)
        return true;
    uint32_t *taken = memory_new(label_count * sizeof *taken, error);
    if (!taken)
        return false;
    memset(taken, 0, label_count * sizeof *taken);

    Verdict *fresh = tally->verdicts.items + tally->verdicts.count;
    for (uint32_t i = 0; i < detection_count; i++)
        fresh[i] = (Verdict){detections[i].score, detections[i].class_id, i, 0, image};
    qsort(fresh, detection_count, sizeof *fresh, by_class_and_score);
    int32_t class_id = -1;
    for (size_t i = 0, rank = 0; i < detection_count; i++) {
        Verdict verdict = fresh[i];
        rank = verdict.class_id == class_id ? rank + 1 : 0;
        class_id = verdict.class_id;
        if (rank >= MOST_DETECTIONS)
            continue;
        verdict.hits = match(&detections[verdict.order], labels, label_count, taken);
        verdict.order = (uint32_t)tally->verdicts.count;
        tally->verdicts.items[tally->verdicts.count++] = verdict;
    }
    free(taken);
    return true;
}

/* One class's verdicts, best first, walked from the worst so that precision never falls. */
static double average_at(const Verdict *verdicts, size_t count, int64_t labels, int threshold)
{
    double hits = 0, precision = 0, sum = 0;
    for (size_t i = 0; i < count; i++)
        hits += verdicts[i].hits >> threshold & 1;
    int step = RECALL_STEPS;
    for (size_t rank = count; rank > 0; rank--) {
        for (; step * 0.01 > hits / (double)labels; step--)
            sum += precision;
        precision = MAX(precision, hits / (double)rank);
        hits -= verdicts[rank - 1].hits >> threshold & 1;
    }
    return (sum + (step + 1) * precision) / (RECALL_STEPS + 1);
}

static Precision precision_of(const Verdict *verdicts, size_t count, int64_t labels)
{
    if (!labels)
        return (Precision){NAN, NAN, NAN};
    double averages[THRESHOLDS], sum = 0;
    for (int threshold = 0; threshold < THRESHOLDS; threshold++)
        sum += averages[threshold] = average_at(verdicts, count, labels, threshold);
    return (Precision){.map = sum / THRESHOLDS, .ap50 = averages[0], .ap75 = averages[5]};
}

Precision tally_precision(Tally *tally, Precision *by_class)
{
    Verdict *verdicts = tally->verdicts.items;
    if (tally->verdicts.count)
        qsort(verdicts, tally->verdicts.count, sizeof *verdicts, by_class_and_score);
    Precision sum = {0};
    int classes = 0;
    for (size_t class_id = 0, end = 0; class_id < tally->labels.count; class_id++) {
        size_t first = end;
        while (end < tally->verdicts.count && (size_t)verdicts[end].class_id == class_id)
            end++;
        Precision own = precision_of(verdicts + first, end - first, tally->labels.items[class_id]);
        if (by_class)
            by_class[class_id] = own;
        if (isnan(own.map))
            continue;
        sum = (Precision){sum.map + own.map, sum.ap50 + own.ap50, sum.ap75 + own.ap75};
        classes++;
    }
    classes = MAX(classes, 1);
    return (Precision){sum.map / classes, sum.ap50 / classes, sum.ap75 / classes};
}

bool tally_precision_without(const Tally *tally, uint32_t first, uint32_t end, Precision *mean,
                             LoomError *error)
{
    Tally rest = {0};
    bool good = LIST_RESERVE(&rest.verdicts, tally->verdicts.count, error);
    for (size_t i = 0; good && i < tally->labels.count; i++)
        good = LIST_ADD(&rest.labels, 0, error);
    for (size_t i = 0; good && i < tally->truths.count; i++) {
        GroundTruth truth = tally->truths.items[i];
        rest.labels.items[truth.class_id] += truth.image < first || truth.image >= end;
    }
    for (size_t i = 0; good && i < tally->verdicts.count; i++) {
        Verdict verdict = tally->verdicts.items[i];
        if (verdict.image < first || verdict.image >= end)
            rest.verdicts.items[rest.verdicts.count++] = verdict;
    }
    if (good)
        *mean = tally_precision(&rest, NULL);
    tally_free(&rest);
    return good;
}

void tally_free(Tally *tally)
{
    free(tally->truths.items);
    free(tally->verdicts.items);
    free(tally->labels.items);
    *tally = (Tally){0};
}
