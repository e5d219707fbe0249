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

static bool is_labels(const char *name, const char *path)
{
    return name_matches(name, COCO_NAMES) && is_coco_file(path);
}

static bool holds_labels(const Listing *folder, int depth, Arena *arena)
{
    LoomError ignored;
    for (size_t i = 0; i < folder->count; i++) {
        const char *name = folder->names[i];
        if (!depth && !name_matches(name, COCO_NAMES))
            continue;
        const char *path = listing_path(folder, i, arena, &ignored);
        Listing inner;
        if (path && (is_labels(name, path) ||
                     (depth && is_folder(path) && folder_list(path, arena, &inner, &ignored) &&
                      holds_labels(&inner, depth - 1, arena))))
            return true;
    }
    return false;
}

bool has_coco_files(const Listing *root)
{
    Arena arena = {0};
    bool found = holds_labels(root, 1, &arena);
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

bool photo_files_list(const Listing *root, Arena *arena, PhotoFiles *files, LoomError *error)
{
    for (size_t i = 0; i < root->count; i++) {
        const char *path = listing_path(root, i, arena, error);
        Listing inner = {0};
        if (!path || !(is_folder(path) ? folder_list(path, arena, &inner, error)
                                       : add_file(root, i, "", arena, files, error)))
            return false;
        for (size_t j = 0; j < inner.count; j++)
            if (!add_file(&inner, j, root->names[i], arena, files, error))
                return false;
    }
    return true;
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

bool photos_locate(const char *labels, Photo *photos, size_t count, Arena *arena, LoomError *error)
{
    const char *home = NULL;
    for (Photo *photo = photos; photo < photos + count; photo++) {
        if (*photo->path != '/' &&
            !((home || (home = find_home(labels, photo->path, arena, error))) &&
              (photo->path = arena_printf(arena, error, "%s/%s", home, photo->path))))
            return false;
        if (!is_file(photo->path))
            return loom_fail(error, "%.400s: there is no photo %.500s", labels, photo->path);
    }
    return true;
}
