#include "datasets/photo_folder.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "datasets/coco.h"
#include "datasets/set_recording.h"
#include "picture/video_path.h"

/* COCO's download has labels of other kinds for the same photos. */
#define COCO_NAMES "!(captions_*|person_keypoints_*|stuff_*|panoptic_*|image_info_*).json"

enum {
    MOST_DEPTH = 16
};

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

static char *stem_of(const char *name, Arena *arena, LoomError *error)
{
    const char *dot = strrchr(name, '.');
    return arena_printf(arena, error, "%.*s", (int)(dot ? dot - name : (ptrdiff_t)strlen(name)),
                        name);
}

static bool add_file(const Listing *folder, size_t index, const char *folder_name, Arena *arena,
                     PhotoFiles *files, LoomError *error)
{
    const char *name = folder->names[index], *path = listing_path(folder, index, arena, error);
    const char *stem = path ? stem_of(name, arena, error) : NULL;
    if (!stem)
        return false;
    PhotoFile file = {.path = path, .split = split_named(folder_name)};
    if (is_labels(name, path)) {
        file.kind = PHOTO_FILE_COCO;
        file.split = file.split < SPLITS ? file.split : split_named(stem);
    } else if (!name_matches(name, "*.@(json?(l)|txt|md)") && is_file(path) &&
               is_video_path(path)) {
        file.kind = PHOTO_FILE_VIDEO;
        if (!(file.labels = arena_printf(arena, error, "%s/%s.jsonl", folder->path, stem)))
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

/* `kind` is the name of the nearest folder that says what its files are for. */
static bool add_folder(const Listing *folder, const char *kind, int depth, Arena *arena,
                       PhotoFiles *files, LoomError *error)
{
    for (size_t i = 0; i < folder->count; i++) {
        const char *name = folder->names[i], *path = listing_path(folder, i, arena, error);
        if (!path)
            return false;
        if (!is_folder(path)) {
            if (!add_file(folder, i, kind, arena, files, error))
                return false;
            continue;
        }
        if (depth == MOST_DEPTH)
            return loom_fail(error, "%.800s is more than %d folders deep", path, MOST_DEPTH);
        bool tells =
            split_named(name) < SPLITS || hints_at_scoring(name) || name_matches(name, "empty");
        Listing inner;
        if (!folder_list(path, arena, &inner, error) ||
            !add_folder(&inner, tells ? name : kind, depth + 1, arena, files, error))
            return false;
    }
    return true;
}

bool photo_files_list(const Listing *root, Arena *arena, PhotoFiles *files, LoomError *error)
{
    return add_folder(root, "", 0, arena, files, error);
}

/* Where COCO itself, Roboflow, CVAT, FiftyOne and Label Studio put the photos. */
static const char *find_home(const char *labels, const char *name, Arena *arena, LoomError *error)
{
    const char *slash = strrchr(labels, '/'),
               *stem = stem_of(slash ? slash + 1 : labels, arena, error);
    if (!stem)
        return NULL;
    const char *part = strrchr(stem, '_') ? strrchr(stem, '_') + 1 : stem;
    const char *const ways[][2] = {{".", ""},         {"images", ""},       {"data", ""},
                                   {"", part},        {"../", part},        {"images/", part},
                                   {"../images", ""}, {"../images/", part}, {"..", ""}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const char *way = arena_printf(arena, error, "%s%s", ways[i][0], ways[i][1]);
        const char *home = way ? path_beside(labels, way, arena, error) : NULL;
        const char *path = home ? arena_printf(arena, error, "%s/%s", home, name) : NULL;
        if (!path || is_file(path))
            return path ? home : NULL;
    }
    loom_fail(error, "%.500s: its photo %.300s is neither beside it nor in a folder images", labels,
              name);
    return NULL;
}

/* Tools write names with backslashes, or with the folders of the machine that labelled. */
static const char *local_name(const char *written, bool whole, Arena *arena, LoomError *error)
{
    char *name = arena_printf(arena, error, "%s", written);
    for (char *at = name; at && (at = strchr(at, '\\'));)
        *at = '/';
    return name && !whole && strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
}

bool photos_locate(const char *labels, Photo *photos, size_t count, Arena *arena, LoomError *error)
{
    const char *home = NULL, *name;
    bool whole = true;
    for (Photo *photo = photos; photo < photos + count; photo++) {
        if (*photo->path == '/' && is_file(photo->path))
            continue;
        while ((name = local_name(photo->path, whole, arena, error)) && !home &&
               !(home = find_home(labels, name, arena, error)) && whole)
            whole = false;
        if (!name || !home || !(photo->path = arena_printf(arena, error, "%s/%s", home, name)))
            return false;
        if (!is_file(photo->path))
            return loom_fail(error, "%.400s: there is no photo %.500s", labels, photo->path);
    }
    return true;
}
