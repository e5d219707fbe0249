/* Labels of photos in COCO's JSON. */
#ifndef DATASETS_COCO_H
#define DATASETS_COCO_H

#include "base/memory.h"
#include "scene/photo.h"

enum {
    COCO_MAX_BYTES = 1 << 29,
    COCO_MAX_CATEGORIES = 10000,
};

/* Gives the class of a category, or OTHER_THING. */
typedef bool ClassFinder(void *context, const char *category, int *class_id, LoomError *error);

typedef struct {
    Photo *photos; /* without pixels; each path is the file_name as it stands */
    size_t count;
    size_t repeats; /* labels that were left out, since their photo has them already */
} CocoPhotos;

/* Whether a file begins as such labels do. */
bool is_coco_file(const char *path);

/* Asks only for the classes of categories that are used, in their order. All is in the arena. */
bool coco_read(const char *path, ClassFinder *find_class, void *context, Arena *arena,
               CocoPhotos *found, LoomError *error);

#endif
