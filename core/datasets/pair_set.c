#include "datasets/pair_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/event_room.h"
#include "data/luma.h"
#include "data/windower.h"
#include "datasets/label_boxes.h"
#include "datasets/label_clock.h"
#include "picture/video_path.h"

enum {
    USUAL_WINDOW_US = 50000 /* for judging labels, where events are paired by count */
};

static bool has_labels(const PairSet *set)
{
    return *set->settings.labels;
}

static bool take_labels(PairSet *set, LoomError *error)
{
    if (set->input == &sample_pairs)
        return loom_fail(error, "a folder of samples has its folders' names for labels");
    if (!box_file_read(set->settings.labels, (ClassNames){set->classes, true}, &set->labels, error))
        return false;
    if (set->labels.numbered && *set->classes)
        return loom_fail(error, "%.600s gives classes both by name (%.300s) and by number",
                         set->settings.labels, set->classes);
    set->channels = 0;
    if (!labels_check_boxes(&set->labels, set->sensor, error))
        return loom_fail_in(error, "%.500s", set->settings.labels);
    return set->labels.moment_count ||
           loom_fail(error, "%.800s has no labels", set->settings.labels);
}

bool pair_set_open(PairSet *set, const PairSettings *settings, LoomError *error)
{
    *set = (PairSet){*settings, .input = is_video_path(settings->path) ? &video_pairs
                                         : is_folder(settings->path)   ? &sample_pairs
                                                                       : &recording_pairs};
    set->settings.frames = settings->frames ? settings->frames : "";
    set->settings.labels = settings->labels ? settings->labels : "";
    if (*set->settings.frames && set->input != &recording_pairs)
        return loom_fail(error, "%.800s has its own frames; a folder of them goes with a recording",
                         settings->path);
    if (!(set->state = arena_alloc(&set->arena, set->input->state_size, error)) ||
        !set->input->open(set, error))
        return false;
    if (settings->grey)
        set->channels = 1;
    if (has_labels(set) && !take_labels(set, error))
        return false;
    if (!settings->window_us && !settings->events)
        set->settings.window_us = 2 * set->interval_us;
    if (!pair_set_window_us(set))
        return loom_fail(error, "%.800s has no frames at different times; give window or events",
                         settings->path);
    size_t bytes = (size_t)set->grid.width * set->grid.height * set->channels;
    set->frame = arena_alloc(&set->arena, bytes, error);
    return set->frame && store_open(&set->store, bytes, error);
}

int64_t pair_set_window_us(const PairSet *set)
{
    return set->settings.events || set->input == &sample_pairs ? WINDOWS_BY_COUNT
                                                               : set->settings.window_us;
}

static void convert_pixels(const uint8_t *from, int from_channels, uint8_t *to, int to_channels,
                           size_t count)
{
    if (from_channels == to_channels)
        memcpy(to, from, count * to_channels);
    for (size_t i = 0; from_channels > to_channels && i < count; i++)
        to[i] = grey_of(from + 3 * i);
}

bool pair_set_add_frame(PairSet *set, int64_t t, const uint8_t *pixels, LoomSensor size,
                        int channels, LoomError *error)
{
    if (has_labels(set))
        return true;
    LoomSensor grid = set->grid;
    LoomSensor shared = {MIN(grid.width, size.width), MIN(grid.height, size.height)};
    memset(set->frame, 0, set->store.frame_bytes);
    for (size_t y = 0; y < (size_t)shared.height; y++) {
        size_t from =
            (y + (size.height - shared.height) / 2) * size.width + (size.width - shared.width) / 2;
        size_t to =
            (y + (grid.height - shared.height) / 2) * grid.width + (grid.width - shared.width) / 2;
        convert_pixels(pixels + from * channels, channels, set->frame + to * set->channels,
                       set->channels, (size_t)shared.width);
    }
    Pair pair = {t, .frame = set->store.frames, .class_id = UNLABELLED};
    return LIST_ADD(&set->pairs, pair, error) && store_add_frame(&set->store, set->frame, error);
}

/* These two leave the count negative where the frame has no pair. */
static bool pair_by_time(const PairSet *set, Pair *pair, LoomError *error)
{
    pair->t_start = pair->t - set->settings.window_us / 2;
    pair->t_end = pair->t_start + set->settings.window_us;
    int64_t end;
    if (!store_count_before(&set->store, pair->t_start, &pair->first, error) ||
        !store_count_before(&set->store, pair->t_end, &end, error))
        return false;
    bool outermost = pair == set->pairs.items || pair == set->pairs.items + set->pairs.count - 1;
    bool skipped = !end || pair->first == set->store.events || (outermost && !has_labels(set));
    pair->count = skipped ? -1 : end - pair->first;
    return skipped || check_window_size((size_t)pair->count, error);
}

static bool pair_by_count(const PairSet *set, Pair *pair, LoomError *error)
{
    const PairStore *store = &set->store;
    int64_t next, before, after;
    if (!store_count_before(store, pair->t, &next, error) ||
        !store_read_time(store, MAX(next - 1, 0), &before, error) ||
        !store_read_time(store, MIN(next, store->events - 1), &after, error))
        return false;
    pair->count = -1;
    pair->first = next - (pair->t - before < after - pair->t) - set->settings.events / 2;
    int64_t last = pair->first + set->settings.events - 1;
    if (pair->first < 0 || last >= store->events)
        return true;
    if (!store_read_time(store, pair->first, &pair->t_start, error) ||
        !store_read_time(store, last, &pair->t_end, error))
        return false;
    bool early = pair > set->pairs.items && pair->t_start < pair[-1].t;
    bool late = pair + 1 < set->pairs.items + set->pairs.count && pair->t_end > pair[1].t;
    pair->t_end++;
    if (has_labels(set) || (!early && !late))
        pair->count = set->settings.events;
    return true;
}

static int by_time(const void *first, const void *second)
{
    const Pair *a = first, *b = second;
    return a->t != b->t ? (a->t > b->t) - (a->t < b->t)
                        : (a->frame > b->frame) - (a->frame < b->frame);
}

static bool add_labels(PairSet *set, Timeline timeline, LoomError *error)
{
    const PairSettings *settings = &set->settings;
    if (set->input == &recording_pairs && set->shift &&
        !(timeline.file = set_recording_open(settings->path, &settings->reading, error)))
        return false;
    bool aligned = labels_align(&set->labels, &timeline, &set->remarks, error);
    recording_close(timeline.file);
    if (!aligned)
        return loom_fail_in(error, "%.400s", settings->labels);
    remark_many(&set->remarks, REMARK_REPEATED_LABEL, settings->labels,
                labels_drop_repeats(&set->labels));
    labels_join_frames(&set->labels, timeline.window_us);
    for (size_t i = 0; i < set->labels.moment_count; i++)
        if (!LIST_ADD(&set->pairs, ((Pair){set->labels.moments[i].t, .frame = (int64_t)i}), error))
            return false;
    return true;
}

/* Sorts the pairs, which must have the events' clock. */
static bool find_times(PairSet *set, LoomError *error)
{
    const char *path = set->settings.path;
    Timeline timeline = {.path = path,
                         .shift = set->shift,
                         .window_us =
                             set->settings.events ? USUAL_WINDOW_US : set->settings.window_us,
                         .choice = set->settings.label_clock};
    if (!set->store.events)
        return loom_fail(error, "%.800s gives no events", path);
    if (!store_read_time(&set->store, 0, &timeline.first, error) ||
        !store_read_time(&set->store, set->store.events - 1, &timeline.last, error) ||
        (has_labels(set) && !add_labels(set, timeline, error)))
        return false;
    if (!set->pairs.count)
        return loom_fail(error, "%.800s gives no frames", path);
    qsort(set->pairs.items, set->pairs.count, sizeof(Pair), by_time);
    int64_t earliest = set->pairs.items->t, latest = set->pairs.items[set->pairs.count - 1].t;
    return (earliest <= timeline.last && latest >= timeline.first) ||
           loom_fail(error,
                     "the clocks do not overlap: the events of %.500s run from %" PRId64
                     " to %" PRId64 " us, and the %s from %" PRId64 " to %" PRId64,
                     path, timeline.first, timeline.last, has_labels(set) ? "labels" : "frames",
                     earliest, latest);
}

static bool pair_up(PairSet *set, LoomError *error)
{
    if (!find_times(set, error))
        return false;
    size_t frames = set->pairs.count;
    for (Pair *pair = set->pairs.items; pair < set->pairs.items + frames; pair++)
        if (!(set->settings.events ? pair_by_count : pair_by_time)(set, pair, error))
            return false;
    set->pairs.count = 0;
    for (size_t i = 0; i < frames; i++) {
        Pair pair = set->pairs.items[i];
        pair.excerpt = excerpt_between(set->content, pair.t - set->origin, pair.t - set->origin);
        if (pair.count >= 0)
            set->pairs.items[set->pairs.count++] = pair;
    }
    return set->pairs.count ||
           loom_fail(error, "none of the %zu frames of %.700s has %s", frames, set->settings.path,
                     set->settings.events ? "so many events between its neighbours"
                                          : "events and a neighbour on either side");
}

bool pair_set_load(PairSet *set, LoomError *error)
{
    return set->input->load(set, error) &&
           (!set->loaded || set->input == &sample_pairs || pair_up(set, error));
}

BoxSpan pair_labels(const PairSet *set, const Pair *pair, LoomBox *room)
{
    if (has_labels(set)) {
        const BoxMoment *moment = &set->labels.moments[pair->frame];
        return (BoxSpan){moment->count ? set->labels.boxes + moment->first : NULL, moment->count};
    }
    *room = loom_class_label(pair->class_id, 0);
    return (BoxSpan){room, 1};
}

void pair_set_close(PairSet *set)
{
    if (set->state)
        set->input->close(set);
    store_close(&set->store);
    box_list_free(&set->labels);
    free(set->pairs.items);
    free(set->events.data);
    arena_free(&set->arena);
    *set = (PairSet){0};
}
