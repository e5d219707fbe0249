#include "datasets/moments.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "data/boxes.h"

enum {
    RVT_START_US = 100000,
    RVT_JITTER_US = 2000,
    GEN1_PERIOD_US = 250000,
    GEN4_PERIOD_US = 100000,
    GEN4_CLASSES = 3,
};

typedef struct {
    Moment *items;
    size_t count;
} Moments;

/* ---- Boxes ---- */

static bool keeps_box(const DataSettings *settings, SplitName name, LoomBox *box)
{
    float width = (float)settings->reading.sensor.width,
          height = (float)settings->reading.sensor.height;
    if (settings->label_rule == LABELS_ALL)
        return loom_box_clip(box, width, height);
    if (!loom_box_clip(box, width - 1, height - 1) ||
        (name == SPLIT_TRAIN && box->w > floorf(0.9F * width + 0.01F)))
        return false;
    if (settings->label_rule == LABELS_GEN1)
        return box_is_large(box, 1);
    return box->class_id < GEN4_CLASSES && fminf(box->w, box->h) >= 5;
}

static bool note_class(DataSet *set, int32_t class_id, LoomError *error)
{
    if (set->classes_fixed && class_id >= set->class_count)
        return loom_fail(error, "class %d is unknown: the %d classes, from 0, are %.500s", class_id,
                         set->class_count, set->classes);
    if (class_id >= DATA_SET_MAX_CLASSES)
        return loom_fail(error, "class %d is past the limit of %d classes", class_id,
                         DATA_SET_MAX_CLASSES);
    set->class_count = MAX(set->class_count, class_id + 1);
    return true;
}

static bool keep_boxes(DataSet *set, SplitName name, const char *path, BoxSpan all, BoxSpan *kept,
                       LoomError *error)
{
    if (all.count > DATA_SET_MAX_WINDOW_BOXES)
        return loom_fail(error, "%zu boxes are past the limit of %d at one time", all.count,
                         DATA_SET_MAX_WINDOW_BOXES);
    LoomBox *boxes = arena_alloc(&set->arena, all.count * sizeof *boxes, error);
    *kept = (BoxSpan){boxes, 0};
    for (size_t i = 0; boxes && i < all.count; i++) {
        LoomBox box = all.boxes[i];
        box_counts_add(&set->boxes, box, set->settings.reading.sensor);
        if (!keeps_box(&set->settings, name, &box)) {
            if (set->settings.label_rule == LABELS_ALL)
                remark(&set->remarks, REMARK_UNSEEN_BOX, path);
            continue;
        }
        if (!note_class(set, box.class_id, error))
            return false;
        boxes[kept->count++] = box;
    }
    set->boxes_kept += kept->count;
    return boxes;
}

/* A time whose boxes were all dropped is not known to be free of objects, and is dropped too. */
static bool take_boxes(DataSet *set, SplitName name, const char *path, const BoxList *labels,
                       Moments *moments, LoomError *error)
{
    BoxCounts before = set->boxes;
    for (size_t i = 0; i < labels->moment_count; i++) {
        const BoxMoment *stored = &labels->moments[i];
        Moment moment = {.t = stored->t};
        BoxSpan all = {stored->count ? labels->boxes + stored->first : NULL, stored->count};
        if (!keep_boxes(set, name, path, all, &moment.boxes, error))
            return false;
        if (!all.count || moment.boxes.count)
            moments->items[moments->count++] = moment;
    }
    /* One file may well show only an object at the edge, so the rest is judged by the split. */
    BoxCounts own = {.all = set->boxes.all - before.all,
                     .fractions = set->boxes.fractions - before.fractions};
    return set->layout->lone_windows || box_counts_check(&own, set->settings.reading.sensor, error);
}

/* ---- Times ---- */

static bool shows_again(const Moment *moment, const LoomBox *box)
{
    for (size_t i = 0; i < moment->boxes.count; i++)
        if (moment->boxes.boxes[i].class_id == box->class_id &&
            box_intersection(&moment->boxes.boxes[i], box) > 0)
            return true;
    return false;
}

/* Closer moments would make windows that overlap by much, and as a rule show the same objects. */
static void keep_spaced(DataSet *set, const char *path, Moments *moments)
{
    size_t kept = 0, skipped_boxes = 0, lost_boxes = 0;
    for (size_t i = 0; i < moments->count; i++) {
        Moment moment = moments->items[i];
        if (!kept || moment.t - moments->items[kept - 1].t >= set->settings.window_us * 3 / 4) {
            moments->items[kept++] = moment;
            continue;
        }
        skipped_boxes += moment.boxes.count;
        for (size_t box = 0; box < moment.boxes.count; box++)
            lost_boxes += !shows_again(&moments->items[kept - 1], &moment.boxes.boxes[box]);
    }
    remark_many(&set->remarks, REMARK_DENSE_LABELS, path, moments->count - kept);
    if (2 * lost_boxes > skipped_boxes || 10 * kept < moments->count)
        remark(&set->remarks, REMARK_LOST_OBJECTS, path);
    moments->count = kept;
}

static int by_value(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* Gen4 is labelled at about 30 or 60 Hz, and RVT takes every third or sixth frame. */
static bool find_gen4_period(Moments moments, int64_t *period, LoomError *error)
{
    *period = GEN4_PERIOD_US;
    if (moments.count < 2)
        return true;
    size_t count = moments.count - 1;
    int64_t *gaps = memory_new(count * sizeof *gaps, error);
    if (!gaps)
        return false;
    for (size_t i = 0; i < count; i++)
        gaps[i] = moments.items[i + 1].t - moments.items[i].t;
    qsort(gaps, count, sizeof *gaps, by_value);
    int64_t lower = gaps[(count - 1) / 2], upper = gaps[count / 2];
    double median = (double)(lower + upper) / 2;
    if (median < GEN4_PERIOD_US)
        *period = (int64_t)(round(GEN4_PERIOD_US / median) * median);
    free(gaps);
    return true;
}

/* From its first label after 0.1 s, RVT keeps those that are whole periods after the last kept. */
static bool keep_on_grid(const DataSet *set, Moments *moments, LoomError *error)
{
    int64_t period = GEN1_PERIOD_US;
    if (set->settings.label_rule == LABELS_GEN4 && !find_gen4_period(*moments, &period, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < moments->count; i++) {
        int64_t t = moments->items[i].t, gap = kept ? t - moments->items[kept - 1].t : period;
        int64_t periods = (gap + period / 2) / period;
        if (t >= RVT_START_US && periods && llabs(gap - periods * period) <= RVT_JITTER_US)
            moments->items[kept++] = moments->items[i];
    }
    moments->count = kept;
    return true;
}

static bool place_evenly(DataSet *set, Moments *moments, Clip *clip, LoomError *error)
{
    if (set->settings.label_rule == LABELS_ALL)
        keep_spaced(set, clip->path, moments);
    else if (!keep_on_grid(set, moments, error))
        return false;
    int64_t window = set->settings.window_us;
    for (Moment *moment = moments->items + 1; moment < moments->items + moments->count; moment++)
        moment->position =
            moment[-1].position + MAX((moment->t - moment[-1].t + window / 2) / window, 1);
    if (moments->count)
        clip->first_position = 1 - (moments->items->t - clip->origin - 1) / window;
    return true;
}

static bool place_on_ends(const DataSet *set, WindowEnds ends, Moments *moments, LoomError *error)
{
    size_t index = 0, kept = 0;
    for (size_t i = 0; i < moments->count; i++) {
        Moment moment = moments->items[i];
        while (index + 1 < ends.count && ends.times[index] < moment.t &&
               ends.times[index + 1] <= 2 * moment.t - ends.times[index])
            index++;
        int64_t reach = set->settings.window_us / 2;
        if (!ends.count || ends.times[index] < moment.t - reach ||
            ends.times[index] > moment.t + reach)
            return loom_fail(error, "it has labels at %" PRId64 " us, where no window ends",
                             moment.t);
        moment.position = (int64_t)index;
        if (!kept || moments->items[kept - 1].position < moment.position)
            moments->items[kept++] = moment;
    }
    moments->count = kept;
    return true;
}

static uint64_t fingerprint_clip(uint64_t fingerprint, const Clip *clip)
{
    fingerprint = loom_random(fingerprint, clip->content);
    for (const Moment *moment = clip->moments; moment < clip->moments + clip->count; moment++) {
        fingerprint = loom_random(fingerprint, (uint64_t)moment->t);
        for (size_t i = 0; i < moment->boxes.count; i++)
            fingerprint = fingerprint_box(fingerprint, moment->boxes.boxes[i]);
    }
    return fingerprint;
}

bool moments_from_labels(DataSet *set, SplitName name, BoxList *labels, const WindowEnds *ends,
                         Clip *clip, LoomError *error)
{
    /* A published protocol is followed to the letter. */
    if (set->settings.label_rule == LABELS_ALL)
        remark_many(&set->remarks, REMARK_REPEATED_LABEL, clip->path, labels_drop_repeats(labels));
    labels_join_frames(labels, set->settings.window_us);
    Moments moments = {arena_alloc(&set->arena, labels->moment_count * sizeof(Moment), error), 0};
    if (!moments.items || !take_boxes(set, name, clip->path, labels, &moments, error) ||
        !(ends ? place_on_ends(set, *ends, &moments, error)
               : place_evenly(set, &moments, clip, error)))
        return false;
    clip->recording = set->recordings++;
    clip->moments = moments.items;
    clip->count = moments.count;
    set->contents = fingerprint_clip(set->contents, clip);
    return true;
}
