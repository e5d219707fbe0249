#include "datasets/label_boxes.h"

#include "base/fingerprint.h"
#include "base/numbers.h"
#include "data/boxes.h"

#define SAME_OBJECT_IOU 0.8F

enum {
    FRAME_US = 1000,
    FEWEST_TO_JUDGE = 8,
};

static bool is_among(const LoomBox *box, const LoomBox *others, size_t count)
{
    for (const LoomBox *other = others; other < others + MIN(count, MOST_COMPARED); other++)
        if (other->class_id == box->class_id && loom_box_iou(box, other) > SAME_OBJECT_IOU)
            return true;
    return false;
}

/* A moment's boxes follow those of the moment before, so both lists can shrink in place. */
void labels_join_frames(BoxList *labels, int64_t window_us)
{
    size_t frames = 0, boxes = 0;
    for (size_t i = 0; i < labels->moment_count; i++) {
        BoxMoment moment = labels->moments[i];
        if (!frames || moment.t - labels->moments[frames - 1].t >= MIN(FRAME_US, window_us / 4 + 1))
            labels->moments[frames++] = (BoxMoment){.t = moment.t, .first = boxes};
        BoxMoment *frame = &labels->moments[frames - 1];
        size_t earlier = frame->count;
        for (size_t j = moment.first; j < moment.first + moment.count; j++)
            if (!is_among(&labels->boxes[j], labels->boxes + frame->first, earlier))
                labels->boxes[boxes++] = labels->boxes[j];
        frame->count = boxes - frame->first;
    }
    labels->moment_count = frames;
    labels->box_count = boxes;
}

bool is_same_label(const LoomBox *a, const LoomBox *b)
{
    return a->x == b->x && a->y == b->y && a->w == b->w && a->h == b->h &&
           a->class_id == b->class_id && a->track == b->track;
}

size_t labels_drop_repeats(BoxList *labels)
{
    size_t before = labels->box_count;
    labels->box_count = 0;
    for (size_t i = 0; i < labels->moment_count; i++) {
        BoxMoment *moment = &labels->moments[i];
        size_t first = labels->box_count;
        for (size_t j = moment->first; j < moment->first + moment->count; j++) {
            bool repeated = false;
            for (size_t k = first; k < MIN(labels->box_count, first + MOST_COMPARED); k++)
                repeated |= is_same_label(&labels->boxes[j], &labels->boxes[k]);
            if (!repeated)
                labels->boxes[labels->box_count++] = labels->boxes[j];
        }
        moment->first = first;
        moment->count = labels->box_count - first;
    }
    return before - labels->box_count;
}

uint64_t fingerprint_box(uint64_t fingerprint, LoomBox box)
{
    float values[] = {box.x, box.y, box.w, box.h, (float)box.class_id};
    return fingerprint_bytes(fingerprint, values, sizeof values);
}

void box_counts_add(BoxCounts *counts, LoomBox box, LoomSensor picture)
{
    float width = (float)picture.width, height = (float)picture.height;
    counts->all++;
    counts->fractions +=
        (box.x + box.w <= 2 && box.y + box.h <= 2) || (box.w > 0 && box.w < 1 && box.h < 1);
    counts->protruding += box.x + box.w > 1.1F * width || box.y + box.h > 1.1F * height;
    counts->unseen += !loom_box_clip(&box, width, height);
}

bool box_counts_check(const BoxCounts *counts, LoomSensor picture, LoomError *error)
{
    if (2 * counts->fractions > counts->all)
        return loom_fail(error, "the boxes look like fractions of the sensor; give them in pixels");
    if (2 * counts->unseen <= counts->all &&
        (counts->all < FEWEST_TO_JUDGE || 5 * counts->protruding <= 2 * counts->all))
        return true;
    return loom_fail(error,
                     "%zu of %zu boxes reach far past the sensor's %dx%d pixels, or have no area. "
                     "A box is its top left corner, width and height, in the recording's own "
                     "pixels; if the sensor is larger, give sensor=WxH",
                     MAX(counts->protruding, counts->unseen), counts->all, picture.width,
                     picture.height);
}

bool labels_check_boxes(const BoxList *labels, LoomSensor picture, LoomError *error)
{
    BoxCounts counts = {0};
    for (size_t i = 0; i < labels->box_count; i++)
        box_counts_add(&counts, labels->boxes[i], picture);
    return box_counts_check(&counts, picture, error);
}
