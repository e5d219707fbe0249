#include "datasets/class_set.h"

#include <stdlib.h>
#include <string.h>

#include "data/class_names.h"
#include "datasets/class_selection.h"
#include "datasets/survey.h"

enum {
    MAX_WRAPPERS = 4
};

/* Archives unpack into a folder of their own, and N-Caltech101's lies beside its annotations. */
static bool find_root(ClassSet *set, Listing *root, LoomError *error)
{
    const char *path = set->settings.path;
    for (int depth = 0; folder_list(path, &set->arena, root, error); depth++) {
        const char *inner =
            root->count == 1 ? root->names[0] : listing_match(root, "@(Caltech101|DvsGesture)");
        if (!inner || split_named(inner) != SPLITS || depth == MAX_WRAPPERS)
            return true;
        if (!(path = arena_printf(&set->arena, error, "%s/%s", path, inner)))
            return false;
        Listing within = {0};
        if (is_folder(path) && !folder_list(path, &set->arena, &within, error))
            return false;
        if (!within.count || (listing_match(&within, RECORDING_NAMES) && root->count == 1 &&
                              !has_gestures(&within) && !listing_split(&within, SPLIT_TRAIN)))
            return true;
    }
    return false;
}

static int by_class_name(const void *first, const void *second)
{
    const ClassSample *a = first, *b = second;
    int order = strcmp(a->class_name, b->class_name);
    return order ? order : (int)a->split - (int)b->split;
}

static int by_split(const void *first, const void *second)
{
    const ClassSample *a = first, *b = second;
    if (a->split != b->split)
        return (int)a->split - (int)b->split;
    if (a->class_id != b->class_id)
        return a->class_id - b->class_id;
    int order = strcmp(a->path, b->path);
    return order ? order : (a->key > b->key) - (a->key < b->key);
}

static bool find_class(ClassSet *set, ClassSample *sample, bool fixed, LoomError *error)
{
    if (!fixed && sample->split != SPLIT_TRAIN && set->first[SPLIT_VAL])
        return loom_fail(error, "%.600s is of the class \"%.100s\", which has nothing to train on",
                         sample->path, sample->class_name);
    if (!fixed && !class_names_add(set->classes, sample->class_name, error))
        return false;
    sample->class_id = class_number_exactly(set->classes, sample->class_name);
    return sample->class_id >= 0 ||
           loom_fail(error, "%.400s is of the class \"%.100s\", and the model knows only %.400s",
                     sample->path, sample->class_name, set->classes);
}

/* Unless they are named already, classes are numbered in byte order of their names. */
static bool number_classes(ClassSet *set, LoomError *error)
{
    const char *given = set->settings.classes;
    if (given && *given && !loom_classes_copy(set->classes, given, error))
        return false;
    ClassSample *samples = set->samples.items;
    for (size_t i = 0; i < set->samples.count; i++)
        for (SplitName later = samples[i].split + 1; later <= SPLITS; later++)
            set->first[later]++;
    qsort(samples, set->samples.count, sizeof *samples, by_class_name);
    bool fixed = *set->classes;
    for (size_t i = 0; i < set->samples.count; i++)
        if (i && strcmp(samples[i].class_name, samples[i - 1].class_name) == 0)
            samples[i].class_id = samples[i - 1].class_id;
        else if (!find_class(set, &samples[i], fixed, error))
            return false;
    qsort(samples, set->samples.count, sizeof *samples, by_split);
    return true;
}

static bool list_samples(ClassSet *set, Listing *root, LoomError *error)
{
    size_t entries = root->count;
    root->count = 0;
    for (size_t i = 0; i < entries; i++)
        if (!set->settings.aside || strcmp(root->names[i], set->settings.aside) != 0)
            root->names[root->count++] = root->names[i];
    if (has_gestures(root))
        return list_gestures(set, root, error);
    return (has_tonic_gestures(root) ? list_tonic_gestures : list_class_folders)(set, root, error);
}

bool class_set_open(ClassSet *set, const ClassSettings *settings, LoomError *error)
{
    set->settings = *settings;
    if (strcmp(settings->path, "simulated") == 0)
        return list_simulated(set, error) && number_classes(set, error);
    Listing root;
    if (!find_root(set, &root, error) || !list_samples(set, &root, error))
        return false;
    if (!set->samples.count)
        return loom_fail(error,
                         "%.800s has no samples; expected CLASS/NAME.EXT, SPLIT/CLASS/NAME.EXT, or "
                         "DVS-Gesture's trials_to_train.txt",
                         root.path);
    return select_samples(set, error) && number_classes(set, error);
}

bool class_set_read(ClassSet *set, const ClassSample *sample, LoomEvents *events, LoomError *error)
{
    *events = (LoomEvents){0};
    if (set->scene)
        return read_simulated(set, sample, events, error);
    /* A format without a header leaves an empty file when its events are all taken out. */
    if (!file_bytes(sample->path) && is_file(sample->path))
        return true;
    const RecordingOptions *reading = &set->settings.reading;
    Recording *file = set_recording_open(sample->path, reading, error);
    bool read =
        file &&
        (sample->from == sample->to || recording_select(file, sample->from, sample->to, error)) &&
        set_recording_read(file, sample->path, reading, &set->room, error);
    if (read) {
        *events = loom_events(&set->room);
        set_recording_remark(file, sample->path, reading, &set->remarks);
    }
    recording_close(file);
    return read;
}

void class_set_close(ClassSet *set)
{
    free(set->samples.items);
    free(set->room.data);
    scene_free(set->scene);
    arena_free(&set->arena);
}
