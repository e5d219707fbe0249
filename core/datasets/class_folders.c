/* A folder for each class, as N-Caltech101 has; perhaps in splits, as N-Cars and N-MNIST have. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text_key.h"
#include "datasets/class_set.h"

static bool list_class(ClassSet *set, const char *path, const char *name, SplitName split,
                       LoomError *error)
{
    Listing files;
    if (!folder_find(path, "*", set->unsplit ? SPLITS : split, &set->arena, &files, error))
        return false;
    if (!files.count)
        remark(&set->remarks, REMARK_STRANGER, path);
    uint64_t key = key_from_name(key_from_name(0, name), "/");
    for (size_t i = 0; i < files.count; i++) {
        ClassSample sample = {listing_path(&files, i, &set->arena, error), name,
                              .key = key_from_name(key, files.names[i]), .split = split};
        if (!sample.path)
            return false;
        if (!name_matches(basename(sample.path), POSSIBLE_RECORDING_NAMES) &&
            !is_folder(sample.path))
            remark(&set->remarks, REMARK_STRANGER, sample.path);
        else if (!LIST_ADD(&set->samples, sample, error))
            return false;
    }
    return true;
}

/* USER/CLASS/NAME looks just like CLASS/USER/NAME. */
static void remark_shared_subfolder(ClassSet *set, const Listing *classes, const char *sample)
{
    const char *inner = strchr(sample + strlen(classes->path) + 1, '/') + 1;
    const char *end = strchr(inner, '/');
    size_t sharing = 0;
    for (size_t i = 0; end && i < classes->count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s/%.*s", classes->path, classes->names[i],
                 (int)(end - inner), inner);
        sharing += is_folder(path);
    }
    if (sharing > 1)
        remark(&set->remarks, REMARK_SHARED_SUBFOLDERS, classes->path);
}

static bool list_classes(ClassSet *set, const Listing *classes, SplitName split, LoomError *error)
{
    size_t first = set->samples.count;
    for (size_t i = 0; i < classes->count; i++) {
        const char *path = listing_path(classes, i, &set->arena, error);
        if (!path)
            return false;
        if (!is_folder(path))
            remark(&set->remarks, REMARK_STRANGER, path);
        else if (!list_class(set, path, classes->names[i], split, error))
            return false;
    }
    if (first < set->samples.count)
        remark_shared_subfolder(set, classes, set->samples.items[first].path);
    return listing_check_loose(classes, RECORDING_NAMES, "class", error);
}

static bool has_folder(ClassSet *set, const Listing *listing, LoomError *error)
{
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing_path(listing, i, &set->arena, error);
        if (path && is_folder(path))
            return true;
    }
    return false;
}

/* A lone folder of recordings that is called "train" is the class of trains. */
static bool find_whether_split(ClassSet *set, const Listing *root, LoomError *error)
{
    int named = 0;
    for (SplitName split = 0; split < SPLITS; split++) {
        const char *name = listing_split(root, split);
        if (!name)
            continue;
        const char *path = arena_printf(&set->arena, error, "%s/%s", root->path, name);
        Listing within;
        if (!path || !folder_list(path, &set->arena, &within, error))
            return false;
        if (has_folder(set, &within, error))
            return true;
        named++;
    }
    set->unsplit = true;
    return named < 2 ||
           loom_fail(error, "the splits of %.800s need a folder for each class", root->path);
}

static bool list_splits(ClassSet *set, const Listing *root, LoomError *error)
{
    for (size_t i = 0; i < root->count; i++) {
        SplitName split = split_named(root->names[i]);
        const char *path = listing_path(root, i, &set->arena, error);
        Listing classes;
        if (!path)
            return false;
        if (split == SPLITS || !is_folder(path))
            remark(&set->remarks, REMARK_STRANGER, path);
        else if (!listing_check_split(root, split, true, error) ||
                 !folder_list(path, &set->arena, &classes, error) ||
                 !list_classes(set, &classes, split, error))
            return false;
    }
    return listing_check_loose(root, RECORDING_NAMES, "split", error);
}

static int compare_groups(const ClassSample *a, const ClassSample *b)
{
    return a->split != b->split ? (int)a->split - (int)b->split
                                : strcmp(a->class_name, b->class_name);
}

static int by_lot(const void *first, const void *second)
{
    const ClassSample *a = first, *b = second;
    int order = compare_groups(a, b);
    return order ? order : a->key != b->key ? (a->key > b->key ? 1 : -1) : strcmp(a->path, b->path);
}

/* Takes the fractions from each class's training samples. Their names decide, and no seed. */
static void hold_out(ClassSet *set, double val_fraction, double test_share)
{
    ClassSample *first = set->samples.items, *all_end = first + set->samples.count;
    qsort(first, set->samples.count, sizeof *first, by_lot);
    for (ClassSample *end = first; first < all_end && first->split == SPLIT_TRAIN; first = end) {
        while (end < all_end && compare_groups(first, end) == 0)
            end++;
        long count = end - first, test = lround(test_share * (double)count);
        long held = test + lround(val_fraction * (double)count);
        for (long i = 0; i < MIN(held, count - 1); i++)
            first[i].split = i < test ? SPLIT_TEST : SPLIT_VAL;
    }
}

static bool check_unsplit(ClassSet *set, const Listing *root, LoomError *error)
{
    Listing files = {.path = root->path, .count = set->samples.count};
    if (!(files.names = arena_alloc(&set->arena, files.count * sizeof *files.names, error)))
        return false;
    for (size_t i = 0; i < files.count; i++)
        files.names[i] = set->samples.items[i].path + strlen(root->path) + 1;
    return check_undivided(&files, error);
}

bool list_class_folders(ClassSet *set, const Listing *root, LoomError *error)
{
    if (!find_whether_split(set, root, error) ||
        !(set->unsplit
              ? list_classes(set, root, SPLIT_TRAIN, error) && check_unsplit(set, root, error)
              : list_splits(set, root, error)))
        return false;
    if (set->samples.count && (set->unsplit || !listing_split(root, SPLIT_VAL)))
        hold_out(set, set->settings.holdout, set->unsplit ? set->settings.test_share : 0);
    return true;
}
