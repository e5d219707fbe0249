/* Labelled photos as a data set: each window is a new scene, filmed by a new simulated sensor. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/class_names.h"
#include "datasets/class_list.h"
#include "datasets/empty_recordings.h"
#include "datasets/photo_folder.h"
#include "datasets/photo_selection.h"
#include "datasets/split.h"
#include "datasets/video_photos.h"
#include "scene/photo_camera.h"

enum {
    CLIP_WINDOWS = 2000,
    TRAINING_CLIPS = 10000,
    ONE_HELD_OUT_IN = 16,
    FEWEST_TO_HOLD_OUT = 5,
    ONE_UNDERLAID_IN = 8,
    MOST_PHOTOS_CHECKED = 4096, /* of a split, before training */
};

#define DEFAULT_SENSOR ((LoomSensor){256, 224})

typedef struct {
    SplitPhotos photos;
    Album albums[SPLITS];
    LIST(CocoPhotos) videos;
    EmptyRecordings empty;
    PhotoCamera *camera;
} PhotoSource;

static bool recognises(const DataSet *set)
{
    return has_coco_files(&set->root);
}

static bool find_class(void *context, const char *category, int *class_id, LoomError *error)
{
    DataSet *set = context;
    char name[LOOM_CLASS_NAMES_BYTES];
    if (!class_renamed(set, category, name, error))
        return false;
    *class_id = *name ? loom_class_number(set->classes, name) : OTHER_THING;
    if (*class_id >= 0 || !*name || set->classes_fixed)
        return true;
    *class_id = set->class_count++;
    return class_names_add(set->classes, name, error);
}

/* It goes by the labels, so that it stays when files are renamed or added. */
static uint64_t lot_of(const Photo *photo)
{
    uint64_t lot = UINT64_MAX;
    for (size_t i = 0; i < photo->object_count; i++) {
        LoomBox box = photo->objects[i].box;
        if (box.class_id != OTHER_THING)
            lot = loom_random(lot, (uint64_t)box.x << 48 | (uint64_t)box.y << 32 |
                                       (uint64_t)box.w << 16 | (uint64_t)box.h);
    }
    return lot;
}

/* Photos with a lot up to this are held out. Of a few, that is at least one. */
static uint64_t last_lot_held_out(CocoPhotos found)
{
    uint64_t least = UINT64_MAX - 1;
    for (size_t i = 0; i < found.count; i++)
        least = MIN(least, lot_of(&found.photos[i]));
    return MAX(found.count >= FEWEST_TO_HOLD_OUT ? least : 0, UINT64_MAX / ONE_HELD_OUT_IN);
}

static bool add_photos(DataSet *set, const PhotoFile *file, bool holds_out, LoomError *error)
{
    PhotoSource *photo_source = set->reader;
    CocoPhotos found = {0};
    if (file->kind == PHOTO_FILE_VIDEO) {
        if (!LIST_RESERVE(&photo_source->videos, 1, error))
            return false;
        bool read = video_photos_read(file->path, file->labels, find_class, set, &set->arena,
                                      &found, error);
        photo_source->videos.items[photo_source->videos.count++] = found;
        if (!read)
            return false;
    } else if (!coco_read(file->path, find_class, set, &set->arena, &found, error) ||
               !photos_locate(file->path, found.photos, found.count, &set->arena, error)) {
        return false;
    }
    remark_many(&set->remarks, REMARK_REPEATED_LABEL, file->path, found.repeats);
    uint64_t last_lot = last_lot_held_out(found);
    size_t room = 2 + 2 * found.count / ONE_HELD_OUT_IN; /* many may have the same labels */
    for (Photo *photo = found.photos; photo < found.photos + found.count; photo++) {
        SplitName split = file->split < SPLITS ? file->split : SPLIT_TRAIN;
        if (split == SPLIT_TRAIN && holds_out && !photo->earlier && lot_of(photo) <= last_lot &&
            room) {
            split = SPLIT_VAL;
            room--;
        }
        SplitPhoto item = {.photo = photo, .split = split, .assigned = file->split < SPLITS};
        if (!LIST_ADD(&photo_source->photos, item, error))
            return false;
    }
    return true;
}

static bool add_files(DataSet *set, PhotoFiles files, LoomError *error)
{
    PhotoSource *photo_source = set->reader;
    bool holds_out = true;
    for (size_t i = 0; i < files.count; i++)
        holds_out &= files.items[i].split != SPLIT_VAL;
    for (const PhotoFile *file = files.items; file < files.items + files.count; file++)
        if (!(file->kind == PHOTO_FILE_EMPTY_RECORDING
                  ? empty_recordings_add(&photo_source->empty, file->path, set->settings.reading,
                                         error)
                  : add_photos(set, file, holds_out, error)))
            return false;
    return true;
}

/* Photos that are not divided into splits may all be scored. */
static bool fill_albums(DataSet *set, PhotoFiles files, SplitName wanted, LoomError *error)
{
    PhotoSource *photo_source = set->reader;
    SplitPhotos photos = photo_source->photos;
    bool all_test = wanted == SPLIT_TEST;
    for (size_t i = 0; i < files.count; i++)
        all_test &= files.items[i].split == SPLITS;
    for (size_t i = 0; all_test && i < photos.count; i++)
        photos.items[i].split = SPLIT_TEST;
    if (!drop_repeated_photos(set, photos, error) || !select_photos(set, photos, wanted, error))
        return false;
    for (size_t i = 0; i < photos.count; i++)
        if (photos.items[i].split < SPLITS &&
            !album_add(&photo_source->albums[photos.items[i].split], photos.items[i].photo, error))
            return false;
    return true;
}

static bool check_photos(Album *album, LoomError *error)
{
    for (size_t i = 0; i < MIN(album->photos.count, MOST_PHOTOS_CHECKED); i++) {
        if (!album_load(album, album->photos.items[i].photo, error))
            return false;
        album_trim(album);
    }
    return true;
}

static bool check_classes(const DataSet *set, const Album *album, LoomError *error)
{
    if (album->photos.count && !set->class_count)
        return loom_fail(error, "no photo in %.800s has a label", set->settings.path);
    for (int id = 0; album->photos.count && id < set->class_count; id++) {
        char name[LOOM_CLASS_NAMES_BYTES];
        if ((size_t)id >= album->classes.count ||
            (set->classes_fixed && !album->classes.items[id].in_place.count))
            return loom_fail(
                error,
                "no photo to train on in %.500s shows an object of the class \"%.100s\"; "
                "rename=CATEGORY:CLASS makes a class of a category",
                set->settings.path, loom_class_spelt(set->classes, id, name));
    }
    return true;
}

static bool open_photos(DataSet *set, SplitName wanted, LoomError *error)
{
    PhotoSource *photo_source = set->reader = arena_alloc(&set->arena, sizeof *photo_source, error);
    LoomSensor *sensor = &set->settings.reading.sensor;
    *sensor = sensor->width ? *sensor : DEFAULT_SENSOR;
    PhotoFiles files = {0};
    bool opened = photo_source && (photo_source->camera = photo_camera_new(*sensor, error)) &&
                  photo_files_list(&set->root, &set->arena, &files, error) &&
                  add_files(set, files, error) && fill_albums(set, files, wanted, error) &&
                  check_classes(set, &photo_source->albums[SPLIT_TRAIN], error);
    free(files.items);
    return opened;
}

static bool list(DataSet *set, SplitName name, Split *split, LoomError *error)
{
    if (!set->reader && !open_photos(set, name, error))
        return false;
    PhotoSource *photo_source = set->reader;
    if (set->settings.trains && !check_photos(&photo_source->albums[name], error))
        return false;
    if (!photo_source->albums[name].populated.count)
        return name != SPLIT_VAL ||
               loom_fail(error,
                         "%.800s has too few photos to hold some out for validation; add more, or "
                         "put labels of their own in a folder val",
                         set->settings.path);
    Moment *moments = arena_alloc(&set->arena, CLIP_WINDOWS * sizeof *moments, error);
    if (!moments)
        return false;
    for (int64_t i = 0; i < CLIP_WINDOWS; i++)
        moments[i] = (Moment){.t = (i + 1) * set->settings.window_us, .position = i};
    bool scored = set->settings.has_weights && !set->settings.trains;
    uint64_t clips = name == SPLIT_TRAIN && !scored ? TRAINING_CLIPS : 1;
    for (uint64_t number = 0; number < clips; number++) {
        Clip clip = {.path = set->settings.path,
                     .recording = number * SPLITS + name,
                     .moments = moments,
                     .count = CLIP_WINDOWS};
        if (!split_add(split, clip, error))
            return false;
    }
    return true;
}

static bool read_scene(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error)
{
    PhotoSource *photo_source = set->reader;
    SplitName split = clip->recording % SPLITS;
    uint64_t key = loom_random(loom_random(0, clip->recording),
                               (uint64_t)(window->t_end / set->settings.window_us));
    /* Drawn people help training, but must not flatter a score. */
    Shot shot = {.album = &photo_source->albums[split],
                 .figure_class =
                     split == SPLIT_TRAIN ? loom_class_number(set->classes, "person") : NO_FIGURES,
                 .key = key,
                 .t_start = window->t_start,
                 .t_end = window->t_end};
    if (!photo_camera_shoot(photo_source->camera, shot, &window->events, &window->labels, error))
        return false;
    uint64_t lot = loom_random(key, 2);
    if (!photo_source->empty.recordings.count || split != SPLIT_TRAIN || lot % ONE_UNDERLAID_IN)
        return true;
    /* A real scene would drown the objects, so it lies only under scenes with none, or alone. */
    if (window->labels.count)
        window->events.count = window->labels.count = 0;
    Underlay underlay = {lot, set->settings.reading.sensor, window->t_start, window->t_end};
    return empty_recordings_lay_under(&photo_source->empty, underlay, &window->events, error);
}

static void close_photos(DataSet *set)
{
    PhotoSource *photo_source = set->reader;
    for (int split = 0; split < SPLITS; split++)
        album_free(&photo_source->albums[split]);
    for (size_t i = 0; i < photo_source->videos.count; i++) {
        CocoPhotos video = photo_source->videos.items[i];
        for (Photo *frame = video.photos; frame < video.photos + video.count; frame++) {
            photo_free_pixels(frame->earlier);
            photo_free_pixels(frame);
        }
    }
    free(photo_source->videos.items);
    free(photo_source->photos.items);
    empty_recordings_free(&photo_source->empty);
    photo_camera_free(photo_source->camera);
}

const Layout photo_layout = {.recognises = recognises,
                             .list = list,
                             .read = read_scene,
                             .close = close_photos,
                             .lone_windows = true};
