#include "datasets/data_set.h"

#include <libgen.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "data/class_names.h"
#include "datasets/lines.h"
#include "datasets/split.h"

static const Layout *const layouts[] = {&simulated_layout, &rvt_layout, &yolo_layout, &photo_layout,
                                        &recordings_layout};

static bool add_class(void *context, char *name, LoomError *error)
{
    DataSet *set = context;
    if (class_number(set->classes, name) >= 0)
        return loom_fail(error, "the class \"%.100s\" is named twice", name);
    set->class_count++;
    return class_names_add(set->classes, name, error);
}

/* A spreadsheet adds separators, and may add quotes. A title would shift every class's number. */
static bool add_class_line(void *context, char *line, LoomError *error)
{
    const DataSet *set = context;
    line += strspn(line, ",;\"");
    for (size_t length = strlen(line); length && strchr(",;\" \t", line[length - 1]);)
        line[--length] = 0;
    if (!*line || *line == '#')
        return true;
    if (strpbrk(line, ",;\t"))
        return loom_fail(error, "give one name on each line, not \"%.100s\"", line);
    if (!set->class_count && name_matches(line, "@(class?(es)|?(class[ _])@(name|label)?(s))?(:)"))
        return loom_fail(error, "\"%s\" may be a title: remove it, or give classes=NAME,NAME",
                         line);
    return add_class(context, line, error);
}

static bool add_classes(DataSet *set, const char *names, LoomError *error)
{
    char *rest = arena_printf(&set->arena, error, "%s", names);
    if (!rest)
        return false;
    for (char *name; (name = strsep(&rest, ","));)
        if (!add_class(set, trimmed(name), error))
            return false;
    return true;
}

/* The data set's own folder, or the one that its single recording is in. */
static bool list_home(DataSet *set, Listing *home, LoomError *error)
{
    *home = set->root;
    if (set->layout != &recordings_layout || home->path)
        return true;
    char *path = arena_printf(&set->arena, error, "%s", set->settings.path);
    return path && folder_list(dirname(path), &set->arena, home, error);
}

static bool find_classes(DataSet *set, LoomError *error)
{
    static const char *const published[] = {
        [LABELS_GEN1] = "car,pedestrian", [LABELS_GEN4] = "pedestrian,two-wheeler,car"};
    const char *given = set->settings.classes;
    const char *names = given && *given ? given : published[set->settings.label_rule];
    Listing home = {0};
    if (!names && !list_home(set, &home, error))
        return false;
    const char *file = listing_match(&home, "classes.txt");
    set->classes_fixed = names || file;
    if (names)
        return add_classes(set, names, error);
    if (!file)
        return true;
    const char *path = arena_printf(&set->arena, error, "%s/%s", home.path, file);
    return path && read_lines(path, add_class_line, set, error) &&
           (set->class_count || loom_fail(error, "%.800s names no class", path));
}

bool data_set_open(DataSet *set, const DataSettings *settings, LoomError *error)
{
    static const LoomSensor published[] = {[LABELS_GEN1] = {304, 240}, [LABELS_GEN4] = {1280, 720}};
    *set = (DataSet){.settings = *settings};
    if (!settings->reading.sensor.width)
        set->settings.reading.sensor = published[settings->label_rule];
    if (is_folder(settings->path) && !folder_list(settings->path, &set->arena, &set->root, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(layouts) && !set->layout; i++)
        if (layouts[i]->recognises(set))
            set->layout = layouts[i];
    if (!set->layout)
        return loom_fail(error, "there is no folder or recording %.800s", settings->path);
    return remark_beside_splits(&set->root, &set->arena, &set->remarks, error) &&
           find_classes(set, error);
}

bool data_set_list(DataSet *set, SplitName name, Split *split, LoomError *error)
{
    return set->layout->list(set, name, split, error);
}

bool data_set_name_classes(DataSet *set, LoomError *error)
{
    for (int id = class_names_count(set->classes); id < MAX(set->class_count, 1); id++) {
        char number[16];
        snprintf(number, sizeof number, "%d", id);
        if (!class_names_add(set->classes, number, error))
            return false;
    }
    return true;
}

bool data_set_read(DataSet *set, const Clip *clip, int64_t position, LabelledWindow *window,
                   LoomError *error)
{
    static const LoomBox unlabelled = {.class_id = UNLABELLED};
    const Moment *next = clip_next_moment(clip, position);
    double pitch = (double)set->settings.window_us;
    if (next > clip->moments)
        pitch = (double)(next->t - next[-1].t) / (double)(next->position - next[-1].position);
    int64_t last = next->t - (int64_t)(pitch * (double)(next->position - position));
    *window = (LabelledWindow){.t_start = last - set->settings.window_us,
                               .t_end = last + 1,
                               .labels = next->position == position ? next->boxes
                                                                    : (BoxSpan){&unlabelled, 1}};
    return set->layout->read(set, clip, window, error);
}

void data_set_close(DataSet *set)
{
    if (set->reader)
        set->layout->close(set);
    arena_free(&set->arena);
    *set = (DataSet){0};
}
