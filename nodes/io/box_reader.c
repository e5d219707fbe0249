/* Boxes that a detector has saved, window by window, and the labels of the same windows. */
#include <evloom/node.h>

#include <stdlib.h>

#include "../common/sending.h"
#include "base/extension.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "datasets/label_boxes.h"
#include "datasets/label_clock.h"

enum {
    BOXES,
    LABELS,
};

enum {
    USUAL_WINDOW_US = 50000
};

typedef struct {
    const char *paths[2];
    LoomSensor sensor;
    int64_t window_us;
    BoxList lists[2];
    size_t next[2]; /* moments */
    int64_t windows;
    int64_t empty_at; /* the end of a window that a .npy has no rows for, or INT64_MAX */
} BoxReader;

static const LoomOption options[] = {
    LOOM_INPUT(BoxReader, paths[BOXES], "path", NULL, "JSON lines, or Prophesee's NAME_bbox.npy"),
    LOOM_INPUT(BoxReader, paths[LABELS], "labels", "", "another such file, with the truth"),
    LOOM_SIZE(BoxReader, sensor, "sensor", NULL, "the camera's size, which box files do not hold"),
    LOOM_DURATION(BoxReader, window_us, "window", "",
                  "the length of a window; by default the median step between the file's times",
                  .min = 1, .max = 3600e6),
    {0},
};

static int compare_steps(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

static bool find_window(BoxReader *self, LoomError *error)
{
    const BoxList *list = &self->lists[self->lists[BOXES].moment_count > 1 ? BOXES : LABELS];
    self->window_us = USUAL_WINDOW_US;
    if (list->moment_count < 2)
        return true;
    size_t count = list->moment_count - 1;
    int64_t *steps = memory_new(count * sizeof *steps, error);
    if (!steps)
        return false;
    for (size_t i = 0; i < count; i++)
        steps[i] = list->moments[i + 1].t - list->moments[i].t;
    qsort(steps, count, sizeof *steps, compare_steps);
    self->window_us = steps[(count - 1) / 2];
    free(steps);
    return true;
}

static bool prepare_labels(BoxReader *self, LoomNode *node, LoomError *error)
{
    const BoxList *boxes = &self->lists[BOXES];
    BoxList *labels = &self->lists[LABELS];
    Timeline timeline = {
        .path = self->paths[BOXES], .window_us = self->window_us, .choice = LABEL_CLOCK_STORED};
    if (boxes->moment_count) {
        timeline.first = boxes->moments->t;
        timeline.last = boxes->moments[boxes->moment_count - 1].t;
    }
    if (!labels_check_boxes(labels, self->sensor, error) ||
        (boxes->moment_count && !labels_check_times(labels, &timeline, error)))
        return loom_fail_in(error, "%.400s", self->paths[LABELS]);
    Remarks remarks = {0};
    remark_many(&remarks, REMARK_REPEATED_LABEL, self->paths[LABELS], labels_drop_repeats(labels));
    remarks_tell(&remarks, node);
    labels_join_frames(labels, self->window_us);
    return true;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs;
    BoxReader *self = state;
    self->empty_at = INT64_MAX;
    for (int port = BOXES; port <= LABELS; port++) {
        outputs[port] = (LoomStream){.kind = LOOM_BOXES, .sensor = self->sensor};
        describe_boxes(&outputs[port]);
        const char *path = self->paths[port];
        ClassNames classes = {outputs[port].classes, true};
        if (path && *path && !box_file_read(path, classes, &self->lists[port], error))
            return false;
    }
    if (!self->window_us && !find_window(self, error))
        return false;
    outputs[BOXES].window_us = outputs[LABELS].window_us = self->window_us;
    return prepare_labels(self, node, error);
}

static int64_t next_time(const BoxReader *self, int port)
{
    const BoxList *list = &self->lists[port];
    return self->next[port] < list->moment_count ? list->moments[self->next[port]].t : INT64_MAX;
}

static BoxSpan take_moment(BoxReader *self, int port)
{
    const BoxMoment *moment = &self->lists[port].moments[self->next[port]++];
    return (BoxSpan){self->lists[port].boxes + moment->first, moment->count};
}

/* Those nearest to the window's end, of all that are within half a window of it. */
static BoxSpan take_labels(BoxReader *self, int64_t t)
{
    BoxSpan nearest = no_labels();
    for (int64_t least = INT64_MAX; next_time(self, LABELS) <= t + (self->window_us - 1) / 2;) {
        int64_t distance = llabs(next_time(self, LABELS) - t);
        BoxSpan labels = take_moment(self, LABELS);
        nearest = distance < least ? labels : nearest;
        least = MIN(least, distance);
    }
    return nearest;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    BoxReader *self = state;
    int64_t t = MIN(next_time(self, BOXES), self->empty_at), half = self->window_us / 2;
    if (next_time(self, LABELS) < t - half)
        t = next_time(self, LABELS);
    if (t == INT64_MAX) {
        loom_end(node);
        return true;
    }
    BoxSpan boxes = t == next_time(self, BOXES) ? take_moment(self, BOXES) : (BoxSpan){0};
    int64_t following = next_time(self, BOXES);
    bool gap = boxes.count && following != INT64_MAX && following - t > self->window_us + half;
    self->empty_at =
        gap && has_extension(self->paths[BOXES], ".npy") ? t + self->window_us : INT64_MAX;
    LoomHeader header = {.t_start = t - self->window_us,
                         .t_end = t,
                         .window = self->windows,
                         .windows = 1,
                         .to_sensor = {.scale_x = 1, .scale_y = 1},
                         .flags = self->windows ? 0 : LOOM_RESET};
    self->windows++;
    return send_boxes(node, BOXES, &header, boxes, error) &&
           send_boxes(node, LABELS, &header, take_labels(self, t), error);
}

static void stop(void *state)
{
    BoxReader *self = state;
    box_list_free(&self->lists[BOXES]);
    box_list_free(&self->lists[LABELS]);
}

static const LoomPort outputs[] = {
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "one message for each of the file's times"},
    {.name = "labels", .kinds = LOOM_BOXES, .about = "the nearest within half a window, if any"},
    {0},
};

LOOM_NODE(box_reader, BoxReader, .about = "Reads a file of boxes, and one of labels beside it.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .stop = stop);
