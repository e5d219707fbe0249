/* DVS-Gesture as tonic downloads it: ibmGestureTrain/USER_LIGHT/CLASS.npy, and ibmGestureTest. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text_key.h"
#include "datasets/class_set.h"
#include "formats/npy.h"

#define TRAIN "ibmGestureTrain"
#define TEST "ibmGestureTest"
#define SESSION "user[0-9][0-9]_!(*.*)"

enum {
    SIDE = 128,
    LAST_TRAINING_USER = 23,
};

bool has_tonic_gestures(const Listing *root)
{
    if (listing_match(root, "@(" TRAIN "|" TEST ")"))
        return true;
    for (size_t i = 0; i < root->count; i++)
        if (!name_matches(root->names[i], SESSION))
            return false;
    return root->count;
}

static bool list_session(ClassSet *set, const char *folder, SplitName split, LoomError *error)
{
    Listing files;
    if (!folder_list(folder, &set->arena, &files, error))
        return false;
    for (size_t i = 0; i < files.count; i++) {
        const char *name = files.names[i], *path = listing_path(&files, i, &set->arena, error);
        if (!path)
            return false;
        if (!name_matches(name, RECORDING_NAMES)) {
            remark(&set->remarks, REMARK_STRANGER, path);
            continue;
        }
        if (!name_matches(name, "@([0-9]|10).*"))
            return loom_fail(error, "%.800s is not named for one of DVS-Gesture's classes, 0 to 10",
                             path);
        ClassSample sample = {.path = path,
                              .class_name = gesture_names[strtol(name, NULL, 10)],
                              .key = key_from_name(key_from_name(0, basename(folder)), name),
                              .session = folder,
                              .split = split};
        if (!LIST_ADD(&set->samples, sample, error))
            return false;
    }
    return true;
}

/* Outside the two folders, the published split by user decides. */
static bool list_sessions(ClassSet *set, const Listing *sessions, SplitName split, bool by_user,
                          LoomError *error)
{
    for (size_t i = 0; i < sessions->count; i++) {
        const char *path = listing_path(sessions, i, &set->arena, error);
        if (!path)
            return false;
        if (by_user && (strtol(sessions->names[i] + strlen("user"), NULL, 10) >
                        LAST_TRAINING_USER) != (split == SPLIT_TEST))
            continue;
        if (!is_folder(path))
            remark(&set->remarks, REMARK_STRANGER, path);
        else if (!list_session(set, path, split, error))
            return false;
    }
    return true;
}

static bool list_split(ClassSet *set, const Listing *root, SplitName split, LoomError *error)
{
    if (!listing_match(root, "@(" TRAIN "|" TEST ")"))
        return list_sessions(set, root, split, true, error);
    const char *name = listing_match(root, split == SPLIT_TRAIN ? TRAIN : TEST);
    if (!name)
        return true;
    const char *path = arena_printf(&set->arena, error, "%s/%s", root->path, name);
    Listing sessions;
    return path && folder_list(path, &set->arena, &sessions, error) &&
           list_sessions(set, &sessions, split, false, error);
}

/* tonic's arrays have neither titles nor a unit. One with named fields was made by someone else. */
static bool is_bare_table(const char *path)
{
    char head[NPY_MAX_HEADER_BYTES];
    FILE *file = fopen(path, "rbe");
    size_t bytes = file ? fread(head, 1, sizeof head, file) : 0;
    if (file)
        fclose(file);
    NpyHeader header;
    return npy_parse_header(head, bytes, &header, &(LoomError){0}) && !header.structured;
}

static void choose_reading(ClassSet *set)
{
    RecordingOptions *reading = &set->settings.reading;
    if (!set->samples.count || !is_bare_table(set->samples.items->path))
        return;
    if (!reading->columns || !*reading->columns)
        reading->columns = "xypt";
    if (!reading->time_unit || strcmp(reading->time_unit, "auto") == 0)
        reading->time_unit = "ms";
    if (!reading->sensor.width)
        reading->sensor = (LoomSensor){SIDE, SIDE};
}

bool list_tonic_gestures(ClassSet *set, const Listing *root, LoomError *error)
{
    if (!list_split(set, root, SPLIT_TRAIN, error))
        return false;
    hold_out_sessions(set);
    if (!list_split(set, root, SPLIT_TEST, error))
        return false;
    choose_reading(set);
    return name_gestures(set, error);
}
