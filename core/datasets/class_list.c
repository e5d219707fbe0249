#include "datasets/class_list.h"

#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "data/class_names.h"
#include "datasets/lines.h"

static bool add_class(void *context, char *name, LoomError *error)
{
    DataSet *set = context;
    if (loom_class_number(set->classes, name) >= 0)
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

bool class_list_open(DataSet *set, LoomError *error)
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

/* Moves to the start of the next CATEGORY:CLASS, if there is one. */
static bool find_pair(const char **pair)
{
    return *pair && *(*pair += strspn(*pair, ", "));
}

bool class_renamed(DataSet *set, const char *class, char name[LOOM_CLASS_NAMES_BYTES],
                   LoomError *error)
{
    snprintf(name, LOOM_CLASS_NAMES_BYTES, "%s", class);
    uint64_t bit = 1;
    for (const char *pair = set->settings.rename; find_pair(&pair); bit <<= 1) {
        size_t from = strcspn(pair, ":,"), all = strcspn(pair, ",");
        if (from + 1 >= all)
            return loom_fail(error, "rename takes CATEGORY:CLASS, and not \"%.*s\"",
                             (int)MIN(all, 100), pair);
        bool dropped = all == from + 2 && pair[from + 1] == '-';
        if (strlen(class) == from && strncasecmp(pair, class, from) == 0) {
            snprintf(name, LOOM_CLASS_NAMES_BYTES, "%.*s", dropped ? 0 : (int)(all - from - 1),
                     pair + from + 1);
            set->renames_used |= bit;
        }
        pair += all;
    }
    return true;
}

/* A misspelt category would leave its objects without their class. */
static bool remark_unused_renames(DataSet *set, LoomError *error)
{
    uint64_t bit = 1;
    for (const char *pair = set->settings.rename; bit && find_pair(&pair); bit <<= 1) {
        if (!(set->renames_used & bit)) {
            char *category =
                arena_printf(&set->arena, error, "%.*s", (int)strcspn(pair, ":"), pair);
            if (!category)
                return false;
            remark(&set->remarks, REMARK_UNUSED_RENAME, category);
        }
        pair += strcspn(pair, ",");
    }
    return true;
}

/* `numbers` gets each class's new number, or -1. */
static bool rename_classes(DataSet *set, int *numbers, LoomError *error)
{
    char before[LOOM_CLASS_NAMES_BYTES];
    memcpy(before, set->classes, sizeof before);
    *set->classes = '\0';
    for (int id = 0; id < loom_class_count(before); id++) {
        char class[LOOM_CLASS_NAMES_BYTES], name[LOOM_CLASS_NAMES_BYTES];
        if (!class_renamed(set, loom_class_spelt(before, id, class), name, error) ||
            (*name && loom_class_number(set->classes, name) < 0 &&
             !class_names_add(set->classes, name, error)))
            return false;
        numbers[id] = *name ? loom_class_number(set->classes, name) : -1;
    }
    set->class_count = loom_class_count(set->classes);
    return set->class_count || loom_fail(error, "rename leaves no class");
}

/* The moments and their boxes are the data set's own, in its arena. */
static void renumber(const Clip *clip, const int *numbers)
{
    for (Moment *moment = (Moment *)clip->moments; moment < clip->moments + clip->count; moment++) {
        LoomBox *boxes = (LoomBox *)moment->boxes.boxes;
        size_t kept = 0;
        for (size_t i = 0; i < moment->boxes.count; i++)
            if ((boxes[i].class_id = numbers[boxes[i].class_id]) >= 0)
                boxes[kept++] = boxes[i];
        moment->boxes.count = kept;
    }
}

bool class_list_finish(DataSet *set, Split *const *splits, LoomError *error)
{
    for (int id = loom_class_count(set->classes); id < MAX(set->class_count, 1); id++) {
        char number[16];
        snprintf(number, sizeof number, "%d", id);
        if (!class_names_add(set->classes, number, error))
            return false;
    }
    /* Photos are renamed as they are read, since their classes decide what their scenes show. */
    if (!set->settings.rename || !*set->settings.rename || set->layout == &photo_layout)
        return remark_unused_renames(set, error);
    if (set->layout == &simulated_layout)
        return loom_fail(error, "the simulated camera's classes cannot be renamed");
    int numbers[LOOM_CLASS_NAMES_BYTES / 2];
    if (!rename_classes(set, numbers, error))
        return false;
    for (; *splits; splits++)
        for (size_t i = 0; i < (*splits)->clips.count; i++)
            renumber(&(*splits)->clips.items[i], numbers);
    return remark_unused_renames(set, error);
}
