#include "datasets/photo_folder.h"

#include <stdlib.h>
#include <string.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "base/path.h"
#include "datasets/coco.h"
#include "datasets/set_recording.h"
#include "picture/image.h"
#include "picture/video_path.h"

/* COCO's download has labels of other kinds for the same photos. */
#define COCO_NAMES "!(captions_*|person_keypoints_*|stuff_*|panoptic_*|image_info_*).json"

static bool is_labels(const char *name, const char *path)
{
    return name_matches(name, COCO_NAMES) && is_coco_file(path);
}

static bool holds_labels(const Listing *folder, int depth, Arena *arena)
{
    LoomError ignored;
    for (size_t i = 0; i < folder->count; i++) {
        const char *name = folder->names[i];
        bool searched = !depth || (depth == 1 && name_matches(name, "annotation?(s)"));
        if (!searched && !name_matches(name, COCO_NAMES))
            continue;
        const char *path = listing_path(folder, i, arena, &ignored);
        Listing inner;
        if (path && (is_labels(name, path) ||
                     (searched && is_folder(path) && folder_list(path, arena, &inner, &ignored) &&
                      holds_labels(&inner, depth + 1, arena))))
            return true;
    }
    return false;
}

bool has_coco_files(const Listing *root)
{
    Arena arena = {0};
    bool found = holds_labels(root, 0, &arena);
    arena_free(&arena);
    return found;
}

static char *stem_of(const char *path, Arena *arena, LoomError *error)
{
    const char *name = basename(path);
    return arena_printf(arena, error, "%.*s", stem_length(name), name);
}

/* The name of the nearest folder on the way to a file that says what it is for, or "". */
static const char *telling_folder(const char *way, Arena *arena, LoomError *error)
{
    char *rest = arena_printf(arena, error, "%s", way);
    const char *found = rest ? "" : NULL;
    for (const char *name; (name = strsep(&rest, "/")) && rest;)
        if (split_named(name) < SPLITS || hints_at_scoring(name) || name_matches(name, "empty"))
            found = name;
    return found;
}

static bool add_file(const Listing *all, size_t index, Arena *arena, PhotoFiles *files,
                     LoomError *error)
{
    const char *name = basename(all->names[index]);
    if (is_image_path(name))
        return true;
    const char *path = listing_path(all, index, arena, error), *stem = stem_of(name, arena, error);
    const char *folder_name = telling_folder(all->names[index], arena, error);
    if (!path || !stem || !folder_name)
        return false;
    PhotoFile file = {.path = path, .split = split_named(folder_name)};
    if (is_labels(name, path)) {
        file.kind = PHOTO_FILE_COCO;
        file.split = file.split < SPLITS ? file.split : split_named(stem);
    } else if (!name_matches(name, "*.@(json?(l)|txt|md)") && is_file(path) &&
               is_video_path(path)) {
        file.kind = PHOTO_FILE_VIDEO;
        if (!(file.labels = arena_printf(arena, error, "%.*s.jsonl", stem_length(path), path)))
            return false;
        if (!is_file(file.labels))
            return loom_fail(error, "%.800s has no labels %.100s.jsonl beside it", path, stem);
    } else if (name_matches(folder_name, "empty") && name_matches(name, RECORDING_NAMES)) {
        file.kind = PHOTO_FILE_EMPTY_RECORDING;
    } else {
        return true;
    }
    if (file.split == SPLITS &&
        (hints_at_scoring(folder_name) || (file.kind == PHOTO_FILE_COCO && hints_at_scoring(stem))))
        return loom_fail(error,
                         "%.700s seems to be meant for scoring, and would be trained on; put it in "
                         "a folder named train, val or test",
                         path);
    return LIST_ADD(files, file, error);
}

bool photo_files_list(const Listing *root, Arena *arena, PhotoFiles *files, LoomError *error)
{
    Listing all;
    bool listed = folder_find_all(root->path, arena, &all, error);
    for (size_t i = 0; listed && i < all.count; i++)
        listed = add_file(&all, i, arena, files, error);
    return listed;
}

/* Where the photos of one COCO file are. */
typedef struct {
    const char *folder;
    bool flat; /* their names have the folders of the machine that labelled, which do not count */
} Home;

/* Some tools write backslashes. */
static const char *path_in(Home home, const char *written, Arena *arena, LoomError *error)
{
    char *name = arena_printf(arena, error, "%s", written);
    for (char *at = name; at && (at = strchr(at, '\\'));)
        *at = '/';
    return name && home.folder
               ? arena_printf(arena, error, "%s/%s", home.folder, home.flat ? basename(name) : name)
               : NULL;
}

/* Where COCO itself, Roboflow, CVAT, FiftyOne and Label Studio put the photos. */
static bool find_home(const char *labels, const char *name, Arena *arena, Home *home,
                      LoomError *error)
{
    const char *stem = stem_of(labels, arena, error);
    if (!stem)
        return false;
    const char *part = strrchr(stem, '_') ? strrchr(stem, '_') + 1 : stem;
    const char *const ways[][2] = {{".", ""},         {"images", ""},       {"data", ""},
                                   {"", part},        {"../", part},        {"images/", part},
                                   {"../images", ""}, {"../images/", part}, {"..", ""}};
    for (int flat = 0; flat < 2; flat++)
        for (size_t i = 0; i < COUNT_OF(ways); i++) {
            const char *way = arena_printf(arena, error, "%s%s", ways[i][0], ways[i][1]);
            *home = (Home){way ? path_beside(labels, way, arena, error) : NULL, flat};
            const char *path = path_in(*home, name, arena, error);
            if (!path || is_file(path))
                return path;
        }
    return loom_fail(error, "%.500s: its photo %.300s is neither beside it nor in a folder images",
                     labels, name);
}

bool photos_locate(const char *labels, Photo *photos, size_t count, Arena *arena, LoomError *error)
{
    Home home = {0};
    for (Photo *photo = photos; photo < photos + count; photo++) {
        if (*photo->path == '/' && is_file(photo->path))
            continue;
        if ((!home.folder && !find_home(labels, photo->path, arena, &home, error)) ||
            !(photo->path = path_in(home, photo->path, arena, error)))
            return false;
        if (!is_file(photo->path))
            return loom_fail(error, "%.400s: there is no photo %.500s", labels, photo->path);
    }
    return true;
}
