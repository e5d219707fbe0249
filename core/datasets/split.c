#include "datasets/split.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "data/boxes.h"

enum {
    PUBLISHED_START_US = 100000,
    PUBLISHED_JITTER_US = 2000,
    GEN4_CLASSES = 3,
    RUN_MOMENTS = 20,
};

bool split_add(Split *split, Clip clip, LoomError *error)
{
    clip.before = split->moments;
    split->moments += clip.count;
    return LIST_ADD(&split->clips, clip, error);
}

/* The least time between two moments. Closer ones would make the windows overlap by much. */
static int64_t spacing(const DataSettings *settings)
{
    static const int64_t periods[] = {[LABELS_GEN1] = 250000, [LABELS_GEN4] = 100000};
    if (settings->label_rule == LABELS_ALL)
        return settings->window_us * 3 / 4;
    return periods[settings->label_rule] - PUBLISHED_JITTER_US;
}

static bool keeps_box(const DataSettings *settings, SplitName name, LoomBox *box)
{
    float width = (float)settings->reading.sensor.width,
          height = (float)settings->reading.sensor.height;
    if (settings->label_rule == LABELS_ALL)
        return loom_box_clip(box, width, height);
    if (!loom_box_clip(box, width - 1, height - 1) ||
        (name == SPLIT_TRAIN && box->w > 0.9F * width))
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
        if (!keeps_box(&set->settings, name, &box)) {
            if (set->settings.label_rule == LABELS_ALL)
                remark(&set->remarks, REMARK_UNSEEN_BOX, path);
            continue;
        }
        if (!note_class(set, box.class_id, error))
            return false;
        boxes[kept->count++] = box;
    }
    return boxes;
}

bool split_add_recording(DataSet *set, SplitName name, Split *split, const char *path,
                         const BoxList *labels, LoomError *error)
{
    const DataSettings *settings = &set->settings;
    Moment *moments = arena_alloc(&set->arena, labels->moment_count * sizeof *moments, error);
    if (!moments)
        return false;
    size_t count = 0;
    int64_t earliest = settings->label_rule == LABELS_ALL ? INT64_MIN : PUBLISHED_START_US;
    for (size_t i = 0; i < labels->moment_count; i++) {
        const BoxMoment *stored = &labels->moments[i];
        Moment moment = {.t = stored->t};
        if (moment.t < earliest)
            continue;
        BoxSpan all = {stored->count ? labels->boxes + stored->first : NULL, stored->count};
        if (!keep_boxes(set, name, path, all, &moment.boxes, error))
            return false;
        /* A time whose boxes were all dropped is not known to be free of objects. */
        if (all.count && !moment.boxes.count)
            continue;
        if (count) {
            const Moment *last = &moments[count - 1];
            int64_t windows = (moment.t - last->t + settings->window_us / 2) / settings->window_us;
            moment.position = last->position + MAX(windows, 1);
        }
        moments[count++] = moment;
        earliest = moment.t + spacing(settings);
    }
    Clip clip = {.path = path, .recording = set->recordings++, .moments = moments, .count = count};
    return !count || split_add(split, clip, error);
}

const Clip *split_clip(const Split *split, size_t index)
{
    const Clip *low = split->clips.items, *high = low + split->clips.count - 1;
    while (low < high) {
        const Clip *middle = low + (high - low) / 2;
        if (middle->before + middle->count <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Moment *clip_next_moment(const Clip *clip, int64_t position)
{
    const Moment *low = clip->moments, *high = low + clip->count - 1;
    while (low < high) {
        const Moment *middle = low + (high - low) / 2;
        if (middle->position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Adds the moments of `from` that lie in [first, end). */
static bool add_slice(Split *to, const Split *from, size_t first, size_t end, LoomError *error)
{
    while (first < end) {
        Clip clip = *split_clip(from, first);
        clip.moments += first - clip.before;
        clip.count = MIN(clip.before + clip.count, end) - first;
        first += clip.count;
        if (!split_add(to, clip, error))
            return false;
    }
    return true;
}

bool split_hold_out(Split *split, size_t count, Split *held, LoomError *error)
{
    Split whole = *split;
    *split = (Split){0};
    bool moved = add_slice(split, &whole, 0, whole.moments - count, error) &&
                 add_slice(held, &whole, whole.moments - count, whole.moments, error);
    split_free(&whole);
    return moved;
}

bool split_thin(Split *split, size_t count, LoomError *error)
{
    if (split->moments <= count)
        return true;
    Split whole = *split;
    *split = (Split){0};
    size_t length = MIN(count, RUN_MOMENTS), runs = count / length;
    bool thinned = true;
    for (size_t run = 0; thinned && run < runs; run++) {
        size_t first = run * whole.moments / runs;
        thinned = add_slice(split, &whole, first, first + length, error);
    }
    split_free(&whole);
    return thinned;
}

void split_free(Split *split)
{
    free(split->clips.items);
    *split = (Split){0};
}
