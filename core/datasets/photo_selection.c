#include "datasets/photo_selection.h"

#include "base/fingerprint.h"

static uint64_t fingerprint_labels(uint64_t fingerprint, const Photo *photo)
{
    for (size_t i = 0; i < photo->object_count; i++)
        fingerprint = fingerprint_box(fingerprint, photo->objects[i].box);
    return fingerprint;
}

static bool find_content(SplitPhotos photos, size_t index, LoomError *error)
{
    SplitPhoto *item = &photos.items[index];
    if (index && item[-1].photo->path == item->photo->path && item[-1].content)
        item->content = item[-1].content;
    return item->content || fingerprint_file(item->photo->path, &item->content, error);
}

static bool find_contents(DataSet *set, SplitPhotos photos, SplitName split, LoomError *error)
{
    for (size_t i = 0; i < photos.count; i++) {
        const SplitPhoto *item = &photos.items[i];
        if (item->split != split)
            continue;
        if (!find_content(photos, i, error))
            return false;
        set->contents = fingerprint_labels(loom_random(set->contents, item->content), item->photo);
    }
    return true;
}

bool drop_repeated_photos(DataSet *set, SplitPhotos photos, LoomError *error)
{
    size_t count = 0;
    for (size_t i = 0; i < photos.count; i++)
        count += photos.items[i].assigned;
    if (count == 0 || count == photos.count)
        return true;
    Provenance assigned = {0};
    bool read = true;
    for (size_t i = 0; read && i < photos.count; i++)
        read = find_content(photos, i, error) &&
               (!photos.items[i].assigned ||
                provenance_add(&assigned, USE_TRAINING,
                               (Excerpt){.content = photos.items[i].content}, error));
    for (SplitPhoto *item = photos.items; read && item < photos.items + photos.count; item++)
        if (!item->assigned && provenance_use(&assigned, (Excerpt){.content = item->content})) {
            item->split = SPLITS;
            remark(&set->remarks, REMARK_REPEATED_PHOTO, item->photo->path);
        }
    provenance_free(&assigned);
    return read;
}

static Use use_of(DataSet *set, const SplitPhoto *item)
{
    return provenance_use(&set->provenance, (Excerpt){.content = item->content});
}

static bool screen(DataSet *set, SplitPhotos photos, SplitName split, LoomError *error)
{
    UseCounts counts = {0};
    for (size_t i = 0; i < photos.count; i++)
        if (photos.items[i].split == split)
            use_count(&counts, use_of(set, &photos.items[i]), photos.items[i].photo->path);
    if (set->settings.trains && !counts.count[USE_NONE] && !counts.count[USE_VALIDATION]) {
        remark(&set->remarks, REMARK_NOTHING_HELD_OUT, set->settings.path);
        return true;
    }
    Use limit;
    if (!use_limit(&counts, split, &set->remarks, &limit, error))
        return false;
    for (size_t i = 0; i < photos.count; i++)
        if (photos.items[i].split == split && use_of(set, &photos.items[i]) > limit)
            photos.items[i].split = SPLITS;
    return true;
}

static bool note_use(DataSet *set, SplitPhotos photos, SplitName split, Use use, LoomError *error)
{
    for (size_t i = 0; i < photos.count; i++)
        if (photos.items[i].split == split &&
            !provenance_add(&set->provenance, use, (Excerpt){.content = photos.items[i].content},
                            error))
            return false;
    return true;
}

bool select_photos(DataSet *set, SplitPhotos photos, SplitName scored, LoomError *error)
{
    if (!set->settings.trains)
        return scored == SPLIT_TRAIN || provenance_is_empty(&set->provenance) ||
               (find_contents(set, photos, scored, error) && screen(set, photos, scored, error));
    return find_contents(set, photos, SPLIT_TRAIN, error) &&
           find_contents(set, photos, SPLIT_VAL, error) &&
           note_use(set, photos, SPLIT_TRAIN, USE_TRAINING, error) &&
           screen(set, photos, SPLIT_VAL, error) &&
           note_use(set, photos, SPLIT_VAL, USE_VALIDATION, error);
}
