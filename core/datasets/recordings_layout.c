/* Recordings with their boxes beside them: NAME_td.dat with NAME_bbox.npy, or any with .jsonl. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "datasets/labelled_recordings.h"
#include "datasets/window_reader.h"

#define LABELS "*@(.jsonl|_bbox.npy)"
#define MEMBERS "@(" POSSIBLE_RECORDING_NAMES "|" LABELS ")"

/* A recording or a label file, and the part of its name that the two share. */
typedef struct {
    const char *path, *stem;
    bool is_labels;
} Member;

typedef LIST(Member) Members;

static bool recognises(const DataSet *set)
{
    return set->root.path || is_file(set->settings.path);
}

static bool add_member(DataSet *set, Members *members, const char *path, LoomError *error)
{
    char *stem = arena_printf(&set->arena, error, "%s", path);
    if (!stem)
        return false;
    if (is_folder(path))
        return LIST_ADD(members, ((Member){path, stem, false}), error);
    char *extension = strrchr(basename(stem), '.');
    if (extension)
        *extension = 0;
    /* RVT's download has NAME_td.dat.h5. */
    if (name_matches(stem, "*_td.dat") || (name_matches(path, "*." ARCHIVE_ENDINGS) &&
                                           name_matches(basename(stem), POSSIBLE_RECORDING_NAMES)))
        *strrchr(stem, '.') = 0;
    if (name_matches(stem, "*_@(td|bbox)"))
        *strrchr(stem, '_') = 0;
    Member member = {path, stem, name_matches(path, LABELS)};
    return LIST_ADD(members, member, error);
}

/* A folder among them is taken for a bag. */
static bool add_files(DataSet *set, const Listing *listing, Members *members, LoomError *error)
{
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing_path(listing, i, &set->arena, error);
        if (!path || ((name_matches(basename(path), MEMBERS) || is_folder(path)) &&
                      !add_member(set, members, path, error)))
            return false;
    }
    return true;
}

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

static int by_folder(const void *first, const void *second)
{
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    int order = folder_length(a) - folder_length(b);
    return order ? order : strncmp(a, b, (size_t)folder_length(a));
}

/* Below the top, a folder without any labels is no part of the data. */
static bool add_folder(DataSet *set, const Listing *files, Members *members, LoomError *error)
{
    if (!folder_length(*files->names) || listing_match(files, LABELS))
        return add_files(set, files, members, error);
    const char *folder = arena_printf(&set->arena, error, "%s/%.*s", files->path,
                                      folder_length(*files->names) - 1, *files->names);
    if (folder)
        remark(&set->remarks, REMARK_STRANGER, folder);
    return folder;
}

static bool list_folders(DataSet *set, const char *top, SplitName split, Members *members,
                         LoomError *error)
{
    size_t before = members->count;
    Listing all;
    if (!folder_find(top, MEMBERS, split, &set->arena, &all, error) ||
        (split == SPLITS && !check_undivided(&all, error)))
        return false;
    qsort(all.names, all.count, sizeof *all.names, by_folder);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && by_folder(&all.names[first], &all.names[end]) == 0)
            end++;
        if (!add_folder(set, &(Listing){top, all.names + first, end - first}, members, error))
            return false;
    }
    return members->count > before ||
           loom_fail(error, "%.800s has no %srecordings", top, all.count ? "labelled " : "");
}

static bool list_one_recording(DataSet *set, Members *members, LoomError *error)
{
    static const char *const endings[] = {".jsonl", "_td.jsonl", "_bbox.npy"};
    if (!add_member(set, members, set->settings.path, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings) && !members->items->is_labels; i++) {
        char *path = arena_printf(&set->arena, error, "%s%s", members->items->stem, endings[i]);
        if (!path || (is_file(path) && !add_member(set, members, path, error)))
            return false;
    }
    return true;
}

static int by_stem_then_role(const void *first, const void *second)
{
    const Member *a = first, *b = second;
    int order = strcmp(a->stem, b->stem);
    order = order ? order : a->is_labels - b->is_labels;
    return order ? order : strcmp(a->path, b->path);
}

/* Beside the splits, a recording alone may be a demonstration, and boxes alone a result. */
static bool check_loose(DataSet *set, LoomError *error)
{
    Members loose = {0};
    bool tidy = add_files(set, &set->root, &loose, error);
    if (loose.count)
        qsort(loose.items, loose.count, sizeof(Member), by_stem_then_role);
    for (size_t i = 1; tidy && i < loose.count; i++) {
        const Member *pair = &loose.items[i - 1];
        if (is_file(pair->path) && !pair[0].is_labels && pair[1].is_labels &&
            strcmp(pair[0].stem, pair[1].stem) == 0)
            tidy = fail_loose(pair->path, "split", error);
    }
    free(loose.items);
    return tidy;
}

/* Data that is not divided into splits is all for training, or all for scoring. */
static bool list_members(DataSet *set, SplitName name, Members *members, LoomError *error)
{
    bool divided = listing_is_divided(&set->root);
    if (!divided && name != SPLIT_VAL)
        return set->root.path ? list_folders(set, set->root.path, SPLITS, members, error)
                              : list_one_recording(set, members, error);
    if (!listing_check_split(&set->root, name, true, error) ||
        (divided && !check_loose(set, error)))
        return false;
    for (size_t i = 0; i < set->root.count; i++) {
        if (!listing_has_split_at(&set->root, i, name))
            continue;
        const char *path = listing_path(&set->root, i, &set->arena, error);
        if (!path || !list_folders(set, path, name, members, error))
            return false;
    }
    return true;
}

/* An archive or a file of arrays is a recording only if it alone goes with some labels. */
static void drop_bystanders(Members *members)
{
    size_t kept = 0;
    const char *earlier = "";
    const Member *end = members->items + members->count;
    for (const Member *member = members->items; member < end; member++) {
        bool alone = strcmp(earlier, member->stem) != 0 && member + 1 < end &&
                     member[1].is_labels && strcmp(member[1].stem, member->stem) == 0;
        earlier = member->stem;
        if (alone || member->is_labels || name_matches(basename(member->path), RECORDING_NAMES) ||
            is_folder(member->path))
            members->items[kept++] = *member;
    }
    members->count = kept ? kept : members->count;
}

/* Sorts them into pairs of a recording and its labels. */
static bool pair_up(Members *members, LoomError *error)
{
    qsort(members->items, members->count, sizeof(Member), by_stem_then_role);
    drop_bystanders(members);
    const Member *end = members->items + members->count;
    for (const Member *member = members->items; member < end; member += 2) {
        size_t count = 1;
        while (member + count < end && strcmp(member[count].stem, member->stem) == 0)
            count++;
        if (member->is_labels)
            return loom_fail(error, "%.800s has no recording beside it", member->path);
        if (count == 1)
            return loom_fail(error,
                             "%.300s has no labels: %.300s_bbox.npy or %.300s.jsonl is missing",
                             member->path, member->stem, member->stem);
        if (count > 2 || !member[1].is_labels)
            return loom_fail(error, "%.400s and %.400s have one name and one role; remove one",
                             member[member[1].is_labels].path,
                             member[member[1].is_labels + 1].path);
    }
    return true;
}

static bool add_pairs(DataSet *set, SplitName name, const Members *members, Split *split,
                      LoomError *error)
{
    size_t count = members->count / 2;
    LabelledRecording *pairs = arena_alloc(&set->arena, count * sizeof *pairs, error);
    for (size_t i = 0; pairs && i < count; i++)
        pairs[i] = (LabelledRecording){.path = members->items[2 * i].path,
                                       .labels = members->items[2 * i + 1].path};
    return pairs && add_labelled_recordings(set, name, pairs, count, split, error);
}

static bool list(DataSet *set, SplitName name, Split *split, LoomError *error)
{
    Members members = {0};
    bool listed = list_members(set, name, &members, error);
    if (listed && members.count)
        listed = pair_up(&members, error) && add_pairs(set, name, &members, split, error);
    free(members.items);
    return listed;
}

const Layout recordings_layout = {recognises, list, read_window, close_window_reader, false};
