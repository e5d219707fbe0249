/* Short recordings, SPLIT/CLASS/NAME.bin, each with a picture, frames/SPLIT/CLASS/NAME.png. */
#include <stdlib.h>
#include <string.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"
#include "datasets/class_set.h"
#include "datasets/pair_set.h"
#include "datasets/survey.h"
#include "picture/image.h"

typedef struct {
    ClassSet classes;
    ClassSample *samples; /* of the split, and then those for validation */
    size_t count;
    bool numbered; /* every class's folder is named by a number, which is then the class */
    LoomSensor picture_size;
} Samples;

static const char *picture_of(PairSet *set, const ClassSample *sample, LoomError *error)
{
    static const char *const extensions[] = {"png", "jpg", "jpeg", "bmp"};
    const char *name = sample->path + strlen(((Samples *)set->state)->classes.settings.path) + 1;
    int stem = stem_length(name);
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        const char *path = arena_printf(&set->arena, error, "%s/frames/%.*s.%s", set->settings.path,
                                        stem, name, extensions[i]);
        if (!path || is_file(path))
            return path;
    }
    loom_fail(error, "%.400s has no frame frames/%.*s.png", set->settings.path, MIN(stem, 400),
              name);
    return NULL;
}

/* Mixes the classes, so that any stretch of a split can be held out. */
static int by_lot(const void *first, const void *second)
{
    const ClassSample *a = first, *b = second;
    if (a->split != b->split)
        return (int)a->split - (int)b->split;
    return a->key != b->key ? (a->key > b->key ? 1 : -1) : strcmp(a->path, b->path);
}

/* Only class folders will do. The other kinds of ClassSet have no picture for each sample. */
static bool list_samples(Samples *self, const PairSettings *settings, LoomError *error)
{
    ClassSettings wanted = {settings->path, .reading = settings->reading, .clip_us = INT64_MAX,
                            .aside = "frames"};
    if (strcmp(wanted.path, "simulated") == 0)
        wanted.path = "./simulated";
    if (!class_set_open(&self->classes, &wanted, error))
        return false;
    self->numbered = true;
    for (size_t i = 0; i < self->classes.samples.count; i++)
        self->numbered &= name_matches(self->classes.samples.items[i].class_name,
                                       "[0-9]?([0-9])?([0-9])?([0-9])");
    return true;
}

static bool open_samples(PairSet *set, LoomError *error)
{
    Samples *self = set->state;
    const PairSettings *settings = &set->settings;
    if (!list_samples(self, settings, error))
        return false;
    const size_t *first = self->classes.first;
    SplitName split = settings->split;
    if (first[split] == first[split + 1])
        return loom_fail(error, "%.800s has no split \"%s\"", settings->path, split_name(split));
    set->validation = split == SPLIT_TRAIN ? first[SPLIT_VAL + 1] - first[SPLIT_VAL] : 0;
    self->samples = self->classes.samples.items + first[split];
    self->count = first[split + 1] - first[split] + set->validation;
    qsort(self->samples, self->count, sizeof *self->samples, by_lot);
    set->sensor = self->classes.settings.reading.sensor;
    set->grid = settings->size.width ? settings->size : set->sensor;
    set->channels = sizeof(Colour);
    return true;
}

static bool add_picture(PairSet *set, const ClassSample *sample, LoomError *error)
{
    LoomSensor *usual = &((Samples *)set->state)->picture_size;
    const char *path = picture_of(set, sample, error);
    Picture picture;
    if (!path || !image_read(path, &picture, error))
        return false;
    if (!set->pairs.count)
        *usual = (LoomSensor){picture.width, picture.height};
    bool added = picture.width == usual->width && picture.height == usual->height
                     ? pair_set_add_frame(set, 0, (const uint8_t *)picture.pixels, *usual,
                                          sizeof(Colour), error)
                     : loom_fail(error,
                                 "%.600s is %dx%d and the frames before it %dx%d, so it is not "
                                 "known where its events lie on it",
                                 path, picture.width, picture.height, usual->width, usual->height);
    picture_free(&picture);
    return added;
}

static bool load(PairSet *set, LoomError *error)
{
    Samples *self = set->state;
    const ClassSample *sample = &self->samples[set->pairs.count];
    LoomEvents read;
    Survey survey;
    if (!add_picture(set, sample, error) ||
        !survey_recording(sample->path, &self->classes.settings.reading, SURVEY_HEAD, NULL, &survey,
                          error) ||
        !class_set_read(&self->classes, sample, &read, error))
        return false;
    Pair *pair = &set->pairs.items[set->pairs.count - 1];
    pair->excerpt.content = survey.content;
    pair->class_id =
        self->numbered ? (int32_t)strtol(sample->class_name, NULL, 10) : sample->class_id;
    span_of(&read, &pair->t_start, &pair->t_end);
    set->remarks = self->classes.remarks;
    events_crop(&read, (set->sensor.width - set->grid.width) / 2,
                (set->sensor.height - set->grid.height) / 2, set->grid);
    pair->first = set->store.events;
    pair->count = (int64_t)read.count;
    set->loaded = set->pairs.count == self->count;
    return store_add_events(&set->store, &read, error);
}

static void close_samples(PairSet *set)
{
    class_set_close(&((Samples *)set->state)->classes);
}

const PairInput sample_pairs = {open_samples, load, close_samples, sizeof(Samples)};
