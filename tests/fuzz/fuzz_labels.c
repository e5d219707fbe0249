/*
 * The small files that go with data sets and models. The first byte chooses the parser, and form
 * feeds part a YOLO label file from its VOC file and from classes.txt.
 */
#include <evloom/classes.h>

#include "base/numbers.h"
#include "datasets/class_set.h"
#include "datasets/coco.h"
#include "datasets/selection.h"
#include "datasets/split.h"
#include "datasets/timed_images.h"
#include "formats/bytes.h"
#include "formats/npy_file.h"
#include "fuzz_folder.h"
#include "model/names.h"

static void check_boxes(const DataSet *set, BoxSpan span)
{
    for (const LoomBox *box = span.boxes; box < span.boxes + span.count; box++)
        if (!(box->x >= 0 && box->y >= 0 && box->w >= 0 && box->h >= 0) || box->class_id < 0 ||
            box->class_id >= loom_class_count(set->classes))
            abort();
}

static void fuzz_yolo(Bytes input)
{
    static const char *const names[] = {"set/yolo/test/a.txt", "set/xml/test/a.xml", "classes.txt"};
    static const char events[] = "t,x,y,p\n0,0,0,1\n";
    fill_file("set/numpy/test/a.npy", events, strlen(events));
    size_t parts = 0;
    for (; parts < COUNT_OF(names) && (parts < 2 || input.at); parts++) {
        const uint8_t *end = input.at ? memchr(input.at, '\f', input.count) : NULL;
        Bytes part = bytes_take(&input, end ? (size_t)(end - input.at) : input.count);
        bytes_take(&input, 1);
        fill_file(names[parts], part.at, part.count);
    }
    Path folder = path_of("set"), classes = path_of("set/classes.txt");
    unlink(classes.text);
    if (parts == COUNT_OF(names) && symlink("../classes.txt", classes.text) != 0)
        abort();
    LoomError error;
    DataSet set;
    Split split = {0};
    if (data_set_open(&set, &(DataSettings){folder.text, .window_us = 50000}, &error) &&
        select_for_scoring(&set, SPLIT_TEST, &split, &error))
        check_boxes(&set, split.clips.items->moments->boxes);
    split_free(&split);
    data_set_close(&set);
}

static void fuzz_timed_images(Bytes input)
{
    fill_file("frames/images.txt", input.at, input.count);
    fill_file("frames/1.png", "", 0);
    fill_file("frames/2.png", "", 0);
    Path folder = path_of("frames");
    LoomError error;
    Arena arena = {0};
    TimedImages images = {0};
    if (timed_images_list(folder.text, false, &arena, &images, &error) &&
        (images.count != 2 || images.items[0].t > images.items[1].t))
        abort();
    free(images.items);
    arena_free(&arena);
}

static void fuzz_gestures(Bytes input)
{
    fill_file("gestures/trials_to_train.txt", "a.aedat", strlen("a.aedat"));
    fill_file("gestures/a.aedat", "", 0);
    fill_file("gestures/a_labels.csv", input.at, input.count);
    Path folder = path_of("gestures");
    ClassSet set = {0};
    /* Clips this long stay few, whatever the times. */
    ClassSettings settings = {folder.text, .reading.sensor = {2, 2}, .clip_us = INT64_C(1) << 52,
                              .scored = SPLIT_TEST};
    if (class_set_open(&set, &settings, &(LoomError){0}))
        for (size_t i = 0; i < set.samples.count; i++)
            if (set.samples.items[i].from < 0 ||
                set.samples.items[i].class_id >= loom_class_count(set.classes))
                abort();
    class_set_close(&set);
}

static void fuzz_names(const char *path)
{
    char names[LOOM_CLASS_NAMES_BYTES];
    if (names_read(path, 2, names, &(LoomError){0}) && loom_class_count(names) != 2)
        abort();
}

static void fuzz_npz(const char *path)
{
    LoomError error;
    size_t bytes = 0;
    void *array = npz_read(path, "labels", &bytes, &error);
    BoxList labels = {0};
    if (array)
        box_list_from_npy(array, bytes, &labels, &error);
    box_list_free(&labels);
    free(array);
}

static bool class_by_letter(void *context, const char *category, int *class_id, LoomError *error)
{
    (void)context;
    (void)error;
    *class_id = *category % 2 ? 0 : OTHER_THING;
    return true;
}

static void fuzz_coco(const char *path)
{
    Arena arena = {0};
    CocoPhotos found = {0};
    if (is_coco_file(path) &&
        coco_read(path, class_by_letter, NULL, &arena, &found, &(LoomError){0}))
        for (const Photo *photo = found.photos; photo != found.photos + found.count; photo++)
            for (size_t i = 0; i < photo->object_count; i++)
                if (!(photo->objects[i].box.w > 0 && photo->objects[i].box.h > 0))
                    abort();
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    Bytes input = {data, bytes};
    uint64_t parser = bytes_take_number(&input, 1);
    if (!input.at)
        return 0;
    InputFile file = input_file(input.at, input.count);
    if (parser == 'y')
        fuzz_yolo(input);
    else if (parser == 't')
        fuzz_timed_images(input);
    else if (parser == 'g')
        fuzz_gestures(input);
    else if (parser == 'c')
        fuzz_coco(file.path);
    else if (parser == 'n')
        fuzz_names(file.path);
    else if (parser == 'z')
        fuzz_npz(file.path);
    else if (parser == 'i')
        free(npy_read_integers(file.path, &(size_t){0}, &(LoomError){0}));
    close(file.descriptor);
    return 0;
}
