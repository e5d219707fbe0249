/* PEDRo's layout: one window in numpy/SPLIT/NAME.npy, and its boxes in yolo/SPLIT/NAME.txt. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "data/class_names.h"
#include "data/event_room.h"
#include "datasets/labelled_recordings.h"
#include "datasets/lines.h"
#include "datasets/moments.h"
#include "datasets/split.h"
#include "datasets/voc.h"
#include "datasets/window_reader.h"

enum {
    FIELDS = 5,
    WINDOWS_MEASURED = 16,
};

typedef struct {
    LoomSensor sensor;
    LIST(LoomBox) boxes;
} LabelFile;

/* The three folders of one split. */
typedef struct {
    Listing windows;
    const char *labels, *voc; /* `voc` has Pascal VOC files, or is NULL */
} Folders;

static bool recognises(const DataSet *set)
{
    return listing_match(&set->root, "numpy") && listing_match(&set->root, "yolo");
}

/* Whether the line is five numbers between any of the separators. */
static bool parse_fields(const char *line, const char *separators, double fields[FIELDS])
{
    for (int i = 0; i < FIELDS; i++) {
        char *end;
        fields[i] = strtod(line, &end);
        if (end == line || (*end && !strchr(separators, *end)))
            return false;
        line = end + strspn(end, separators);
    }
    return !*line;
}

static bool take_label(void *context, char *line, LoomError *error)
{
    LabelFile *file = context;
    double fields[FIELDS];
    if (!line[strspn(line, " \t;,")])
        return true;
    if (!parse_fields(line, " \t;,", fields)) {
        for (char *comma = line; (comma = strchr(comma, ','));)
            *comma = '.';
        if (!parse_fields(line, " \t;", fields))
            return loom_fail(error, "expected five numbers: class, centre x and y, width, height");
    }
    if (!(fields[0] >= 0 && fields[0] <= INT32_MAX && fields[0] == floor(fields[0])))
        return loom_fail(error, "a class must be a whole number from 0 up, not %g", fields[0]);
    for (int i = 1; i < FIELDS; i++)
        if (!(fields[i] >= (i < 3 ? -0.5 : 0) && fields[i] <= 1.5))
            return loom_fail(error, "%g is not a fraction of the sensor's side, from 0 to 1",
                             fields[i]);
    double width = file->sensor.width, height = file->sensor.height;
    LoomBox box = {.x = (float)((fields[1] - fields[3] / 2) * width),
                   .y = (float)((fields[2] - fields[4] / 2) * height),
                   .w = (float)(fields[3] * width),
                   .h = (float)(fields[4] * height),
                   .score = 1,
                   .class_id = (int32_t)fields[0]};
    return LIST_ADD(&file->boxes, box, error);
}

/* Sets `*path` to the folder KIND/SPLIT, or to NULL if there is none. */
static bool find_folder(DataSet *set, const char *kind, SplitName name, const char **path,
                        LoomError *error)
{
    *path = NULL;
    const char *found = listing_match(&set->root, kind);
    if (!found)
        return true;
    Listing splits;
    const char *parent = arena_printf(&set->arena, error, "%s/%s", set->root.path, found);
    if (!parent || !folder_list(parent, &set->arena, &splits, error) ||
        !listing_check_split(&splits, name, false, error) ||
        (listing_split(&splits, name) && !listing_check_loose(&splits, "*.npy", "split", error)))
        return false;
    if (!set->recordings && strcmp(kind, "numpy") == 0 &&
        !remark_beside_splits(&splits, &set->arena, &set->remarks, error))
        return false;
    found = listing_split(&splits, name);
    return !found || (*path = arena_printf(&set->arena, error, "%s/%s", parent, found));
}

/* The file below `folder` that has the place and name of a window, with another extension. */
static const char *companion(Arena *arena, const Folders *folders, const char *folder,
                             const char *window, const char *extension, LoomError *error)
{
    const char *name = window + strlen(folders->windows.path) + 1;
    return arena_printf(arena, error, "%s/%.*s%s", folder, stem_length(name), name, extension);
}

/* YOLO's files give neither the sensor nor names, but a VOC file of the same boxes has both. */
static bool read_voc(Arena *arena, const Folders *folders, const char *window, VocFile *voc,
                     LoomError *error)
{
    *voc = (VocFile){0};
    if (!folders->voc)
        return true;
    const char *path = companion(arena, folders, folders->voc, window, ".xml", error);
    return path && (!is_file(path) || voc_read(path, voc, error));
}

/* Names the next class that has no name yet, for as long as this window shows that one. */
static bool learn_names(DataSet *set, const Folders *folders, const char *window,
                        const LabelFile *file, Arena *scratch, LoomError *error)
{
    for (size_t i = 0; !set->classes_fixed && i < file->boxes.count; i++) {
        if (file->boxes.items[i].class_id != loom_class_count(set->classes))
            continue;
        VocFile voc;
        if (!read_voc(scratch, folders, window, &voc, error))
            return false;
        if ((size_t)loom_class_count(voc.names) != file->boxes.count)
            return true;
        char name[LOOM_CLASS_NAMES_BYTES];
        if (!class_names_add(set->classes, loom_class_spelt(voc.names, (int)i, name), error))
            return false;
    }
    return true;
}

static bool add_window(DataSet *set, SplitName name, const Folders *folders, Clip clip,
                       Split *split, LoomError *error)
{
    const char *window = clip.path;
    Arena scratch = {0};
    LabelFile file = {.sensor = set->settings.reading.sensor};
    const char *path = companion(&scratch, folders, folders->labels, window, ".txt", error);
    bool added = path && read_lines(path, take_label, &file, error) &&
                 learn_names(set, folders, window, &file, &scratch, error);
    /* The time is known only once the events have been read. */
    BoxMoment moment = {.t = INT32_MAX, .count = file.boxes.count};
    BoxList labels = {1, moment.count, &moment, file.boxes.items, .numbered = true};
    if (added && !(moments_from_labels(set, name, &labels, NULL, &clip, error) &&
                   split_add(split, clip, error)))
        added = loom_fail_in(error, "%.400s", path);
    free(file.boxes.items);
    arena_free(&scratch);
    return added;
}

static bool read_whole(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error)
{
    window->t_start = INT64_MIN;
    window->t_end = INT64_MAX;
    if (!read_window(set, clip, window, error))
        return false;
    span_of(&window->events, &window->t_start, &window->t_end);
    return true;
}

/* The files say how long a window is, to the nearest millisecond. */
static bool measure_windows(DataSet *set, const Split *split, LoomError *error)
{
    int64_t longest = 0;
    for (size_t i = 0; i < MIN(split->clips.count, WINDOWS_MEASURED); i++) {
        LabelledWindow window = {0};
        if (!read_whole(set, &split->clips.items[i], &window, error))
            return false;
        longest = MAX(longest, window.t_end - window.t_start);
    }
    set->settings.window_us = MAX((longest + 500) / 1000, 1) * 1000;
    return true;
}

/* Turns the listing's names into the paths of its windows, and takes the sensor from the notes. */
static bool list_windows(DataSet *set, SplitName name, const char *folder, Folders *folders,
                         LoomError *error)
{
    Listing *windows = &folders->windows;
    if (!folder_find(folder, "*.npy", name, &set->arena, windows, error))
        return false;
    size_t count = windows->count;
    for (const char **path = windows->names; path < windows->names + count; path++)
        if (!(*path = arena_printf(&set->arena, error, "%s/%s", folder, *path)))
            return false;
    if (!count)
        return loom_fail(error, "%.800s has no .npy files", folder);
    VocFile voc;
    if (!read_voc(&set->arena, folders, windows->names[0], &voc, error))
        return false;
    if (!set->sensor_known && voc.size.width) {
        set->settings.reading.sensor = voc.size;
        set->sensor_known = true;
    }
    return true;
}

/* Boxes are fractions of the sensor, so that must be found first. */
static bool add_windows(DataSet *set, SplitName name, const Folders *folders, Split *split,
                        LoomError *error)
{
    const Listing *windows = &folders->windows;
    uint64_t *contents = arena_alloc(&set->arena, windows->count * sizeof *contents, error);
    for (size_t i = 0; contents && i < windows->count; i++) {
        Survey survey;
        if (!data_set_survey(set, windows->names[i], &survey, error))
            return false;
        contents[i] = survey.content;
    }
    for (size_t i = 0; contents && i < windows->count; i++)
        if (!add_window(set, name, folders,
                        (Clip){.path = windows->names[i], .content = contents[i]}, split, error))
            return false;
    return contents;
}

static bool remark_lone_labels(DataSet *set, SplitName name, const Folders *folders,
                               LoomError *error)
{
    Arena scratch = {0};
    Listing labels;
    bool listed = folder_find(folders->labels, "!(classes).txt", name, &scratch, &labels, error);
    for (size_t i = 0; listed && labels.count > folders->windows.count && i < labels.count; i++) {
        const char *window =
            arena_printf(&scratch, error, "%s/%.*snpy", folders->windows.path,
                         (int)(strlen(labels.names[i]) - strlen("txt")), labels.names[i]);
        if (window && is_file(window))
            continue;
        const char *path = listing_path(&labels, i, &set->arena, error);
        listed = window && path;
        remark(&set->remarks, REMARK_STRANGER, path);
    }
    arena_free(&scratch);
    return listed;
}

static bool list(DataSet *set, SplitName name, Split *split, LoomError *error)
{
    Folders folders;
    const char *windows;
    if (!find_folder(set, "numpy", name, &windows, error) ||
        !find_folder(set, "yolo", name, &folders.labels, error) ||
        !find_folder(set, "xml", name, &folders.voc, error))
        return false;
    if (!windows)
        return true;
    if (!folders.labels)
        return loom_fail(error, "%.400s has no labels: %.400s/yolo/%s is missing", windows,
                         set->root.path, split_name(name));
    bool first = !set->recordings;
    return list_windows(set, name, windows, &folders, error) &&
           remark_lone_labels(set, name, &folders, error) &&
           add_windows(set, name, &folders, split, error) &&
           (!first || measure_windows(set, split, error));
}

const Layout yolo_layout = {recognises, list, read_whole, close_window_reader, true};
