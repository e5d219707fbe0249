/* DSEC-Det: SPLIT/SEQUENCE/events/left/events.h5, with object_detections/left/tracks.npy. */
#include <evloom/classes.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "datasets/labelled_recordings.h"
#include "datasets/window_reader.h"

#define EVENTS "events/left/events.h5"
#define LABELS "object_detections/left/tracks.npy"
#define FRAME_TIMES "images/timestamps.txt"
#define CLASSES "pedestrian,rider,car,bus,truck,bicycle,motorcycle,train"
#define SENSOR ((LoomSensor){640, 480})
/* The published validation, which is downloaded into train. */
#define VALIDATION "zurich_city_@(1[6-9]|2[01])?(_*)"

typedef LIST(LabelledRecording) Sequences;

static bool has_file(const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return is_file(path);
}

static bool holds_sequence(const char *folder, int depth, Arena *arena)
{
    LoomError ignored;
    Listing inner = {0};
    if (has_file(folder, LABELS))
        return true;
    if (depth && is_folder(folder))
        folder_list(folder, arena, &inner, &ignored);
    for (size_t i = 0; i < inner.count; i++) {
        const char *path = listing_path(&inner, i, arena, &ignored);
        if (path && is_folder(path) && holds_sequence(path, depth - 1, arena))
            return true;
    }
    return false;
}

static bool recognises(const DataSet *set)
{
    Arena arena = {0};
    bool found = holds_sequence(set->settings.path, 2, &arena);
    arena_free(&arena);
    return found;
}

static bool add_sequence(DataSet *set, const char *folder, Sequences *sequences, LoomError *error)
{
    bool has_events = has_file(folder, EVENTS), has_labels = has_file(folder, LABELS);
    if (!has_events && !has_labels) {
        remark(&set->remarks, REMARK_STRANGER, folder);
        return true;
    }
    if (has_events != has_labels)
        return loom_fail(error, "%.700s has no %s; unpack all of DSEC-Det's archives in one folder",
                         folder, has_events ? LABELS : EVENTS);
    LabelledRecording sequence = {.path = arena_printf(&set->arena, error, "%s/" EVENTS, folder),
                                  .labels = arena_printf(&set->arena, error, "%s/" LABELS, folder)};
    if (has_file(folder, FRAME_TIMES) &&
        !(sequence.frame_times = arena_printf(&set->arena, error, "%s/" FRAME_TIMES, folder)))
        return false;
    return sequence.path && sequence.labels && LIST_ADD(sequences, sequence, error);
}

static bool add_matching(DataSet *set, const char *folder, const char *pattern,
                         Sequences *sequences, LoomError *error)
{
    Listing listing;
    if (!folder_list(folder, &set->arena, &listing, error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        const char *path = listing_path(&listing, i, &set->arena, error);
        if (!path || (name_matches(listing.names[i], pattern) && is_folder(path) &&
                      !add_sequence(set, path, sequences, error)))
            return false;
    }
    return true;
}

static bool find_sequences(DataSet *set, SplitName name, Sequences *sequences, LoomError *error)
{
    const Listing *root = &set->root;
    if (!listing_is_divided(root))
        return name == SPLIT_VAL ||
               (has_file(root->path, LABELS)
                    ? add_sequence(set, root->path, sequences, error)
                    : check_undivided(root, error) &&
                          add_matching(set, root->path, "*", sequences, error));
    bool in_train = name != SPLIT_TEST && !listing_split(root, SPLIT_VAL);
    const char *pattern = !in_train ? "*" : name == SPLIT_VAL ? VALIDATION : "!(" VALIDATION ")";
    const char *found = listing_split(root, in_train ? SPLIT_TRAIN : name);
    if (!found)
        return true;
    const char *folder = arena_printf(&set->arena, error, "%s/%s", root->path, found);
    return folder && listing_check_split(root, in_train ? SPLIT_TRAIN : name, false, error) &&
           add_matching(set, folder, pattern, sequences, error);
}

/* DSEC's own files state no size. One that states another only borrows the layout. */
static bool assume_dsec(DataSet *set, const char *path, LoomError *error)
{
    Survey survey;
    if (!survey_recording(path, &set->settings.reading, SURVEY_HEAD, NULL, &survey, error))
        return false;
    if (survey.sensor_stated &&
        (survey.sensor.width != SENSOR.width || survey.sensor.height != SENSOR.height))
        return true;
    if (!set->sensor_known)
        set->settings.reading.sensor = SENSOR;
    if (!set->classes_fixed) {
        strcpy(set->classes, CLASSES);
        set->class_count = loom_class_count(CLASSES);
    }
    set->sensor_known = set->classes_fixed = true;
    return true;
}

static bool list(DataSet *set, SplitName name, Split *split, LoomError *error)
{
    Sequences sequences = {0};
    bool listed =
        find_sequences(set, name, &sequences, error) &&
        (set->recordings || !sequences.count || assume_dsec(set, sequences.items->path, error)) &&
        add_labelled_recordings(set, name, sequences.items, sequences.count, split, error);
    free(sequences.items);
    return listed;
}

const Layout dsec_layout = {
    .recognises = recognises, .list = list, .read = read_window, .close = close_window_reader};
