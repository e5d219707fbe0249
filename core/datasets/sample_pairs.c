/* Short recordings, SPLIT/CLASS/NAME.bin, each with a picture, frames/SPLIT/CLASS/NAME.png. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/class_names.h"
#include "data/windower.h"
#include "datasets/pair_set.h"
#include "datasets/window_reader.h"
#include "picture/footage.h"

enum {
    BATCH = 1 << 15,
    MEASURED = 16,
};

typedef struct {
    const char *events, *picture;
    int32_t class_id;
    uint64_t place; /* mixes the classes, so that any stretch can be held out */
} Sample;

typedef struct {
    LIST(Sample) samples;
} Samples;

static const char *picture_beside(PairSet *set, const char *folder, const char *name,
                                  LoomError *error)
{
    static const char *const extensions[] = {"png", "jpg", "jpeg", "bmp"};
    int stem = (int)(strrchr(name, '.') - name);
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        const char *path = arena_printf(&set->arena, error, "%s/frames/%s/%.*s.%s",
                                        set->settings.path, folder, stem, name, extensions[i]);
        if (!path || is_file(path))
            return path;
    }
    loom_fail(error, "%.400s has no frame frames/%.200s/%.*s.png", set->settings.path, folder,
              MIN(stem, 200), name);
    return NULL;
}

static bool list_class(PairSet *set, SplitName role, const char *split, const char *name,
                       int32_t class_id, LoomError *error)
{
    Samples *self = set->state;
    const char *folder = arena_printf(&set->arena, error, "%s/%s", split, name);
    const char *path =
        folder ? arena_printf(&set->arena, error, "%s/%s", set->settings.path, folder) : NULL;
    Listing files = {0};
    if (!path ||
        (is_folder(path) && !folder_find(path, RECORDING_NAMES, role, &set->arena, &files, error)))
        return false;
    for (size_t i = 0; i < files.count; i++) {
        Sample sample = {arena_printf(&set->arena, error, "%s/%s", path, files.names[i]),
                         picture_beside(set, folder, files.names[i], error), class_id,
                         loom_random(0, self->samples.count)};
        if (!sample.events || !sample.picture || !LIST_ADD(&self->samples, sample, error))
            return false;
    }
    return true;
}

static int by_place(const void *first, const void *second)
{
    const Sample *a = first, *b = second;
    return (a->place > b->place) - (a->place < b->place);
}

/* A class's number is its folder's name, or else that name's place in the alphabet. */
static bool list_split(PairSet *set, SplitName role, const char *split, LoomError *error)
{
    Samples *self = set->state;
    size_t first = self->samples.count;
    const char *path = arena_printf(&set->arena, error, "%s/%s", set->settings.path, split);
    Listing classes;
    if (!path || !folder_list(path, &set->arena, &classes, error))
        return false;
    int32_t filled = 0;
    for (const char **name = classes.names; name < classes.names + classes.count; name++) {
        size_t before = self->samples.count;
        bool numbered = name_matches(*name, "[0-9]?([0-9])?([0-9])?([0-9])");
        if (!list_class(set, role, split, *name,
                        numbered ? (int32_t)strtol(*name, NULL, 10) : filled, error))
            return false;
        filled += self->samples.count > before;
    }
    if (!filled)
        return loom_fail(error, "%.800s has no folders of recordings, one for each class", path);
    qsort(self->samples.items + first, self->samples.count - first, sizeof(Sample), by_place);
    return listing_check_loose(&classes, RECORDING_NAMES, "class", error);
}

static bool open_samples(PairSet *set, LoomError *error)
{
    Samples *self = set->state;
    const PairSettings *settings = &set->settings;
    Listing root;
    if (!folder_list(settings->path, &set->arena, &root, error) ||
        !listing_check_split(&root, settings->split, false, error) ||
        (settings->split == SPLIT_TRAIN && !listing_check_split(&root, SPLIT_VAL, false, error)))
        return false;
    const char *split = listing_split(&root, settings->split);
    const char *val = settings->split == SPLIT_TRAIN ? listing_split(&root, SPLIT_VAL) : NULL;
    if (!split)
        return loom_fail(error, "%.800s has no split \"%s\"", settings->path,
                         split_name(settings->split));
    if (!listing_check_loose(&root, RECORDING_NAMES, "split", error) ||
        !list_split(set, settings->split, split, error))
        return false;
    size_t first = self->samples.count;
    if (val && !list_split(set, SPLIT_VAL, val, error))
        return false;
    set->validation = self->samples.count - first;
    const char *paths[MEASURED];
    for (size_t i = 0; i < MIN(first, MEASURED); i++)
        paths[i] = self->samples.items[i].events;
    set->sensor = settings->reading.sensor;
    if (!find_sensor(&set->sensor, paths, MIN(first, MEASURED), error))
        return false;
    set->grid = settings->size.width ? settings->size : set->sensor;
    set->channels = sizeof(Colour);
    return true;
}

/* Centres the sensor on the grid, and keeps what lies on that. */
static void centre_events(const PairSet *set, LoomEvents *events)
{
    int left = (set->sensor.width - set->grid.width) / 2;
    int top = (set->sensor.height - set->grid.height) / 2;
    size_t kept = 0;
    for (size_t i = 0; i < events->count; i++) {
        int x = events->x[i] - left, y = events->y[i] - top;
        events->t[kept] = events->t[i];
        events->p[kept] = events->p[i];
        events->x[kept] = (uint16_t)x;
        events->y[kept] = (uint16_t)y;
        kept += x >= 0 && x < set->grid.width && y >= 0 && y < set->grid.height;
    }
    events->count = kept;
}

static bool store_events(PairSet *set, Recording *file, Pair *pair, LoomError *error)
{
    pair->first = set->store.events;
    while (pair->count <= WINDOWER_MAX_EVENTS) {
        RecordingBatch batch = {.events = loom_events(&set->events)};
        if (!recording_read(file, &batch, BATCH, error))
            return false;
        if (!batch.events.count)
            return true;
        pair->t_start = pair->count ? MIN(pair->t_start, batch.t_min) : batch.t_min;
        pair->t_end = pair->count ? MAX(pair->t_end, batch.t_max + 1) : batch.t_max + 1;
        centre_events(set, &batch.events);
        pair->count += (int64_t)batch.events.count;
        if (!store_add_events(&set->store, &batch.events, error))
            return false;
    }
    return loom_fail(error, "a sample is past the limit of %d events", WINDOWER_MAX_EVENTS);
}

static bool load(PairSet *set, LoomError *error)
{
    const Samples *self = set->state;
    const Sample *sample = &self->samples.items[set->pairs.count];
    Picture picture;
    if (!pair_set_reserve(set, BATCH, error) || !image_read(sample->picture, &picture, error))
        return false;
    bool added =
        pair_set_add_frame(set, 0, (const uint8_t *)picture.pixels,
                           (LoomSensor){picture.width, picture.height}, sizeof(Colour), error);
    picture_free(&picture);
    if (!added)
        return false;
    Pair *pair = &set->pairs.items[set->pairs.count - 1];
    pair->class_id = sample->class_id;
    RecordingOptions reading = set->settings.reading;
    reading.size_optional = true;
    Recording *file = recording_open(sample->events, &reading, error);
    added = file && store_events(set, file, pair, error);
    recording_close(file);
    set->loaded = set->pairs.count == self->samples.count;
    return added;
}

static void close_samples(PairSet *set)
{
    free(((Samples *)set->state)->samples.items);
}

const PairInput sample_pairs = {open_samples, load, close_samples, sizeof(Samples)};
