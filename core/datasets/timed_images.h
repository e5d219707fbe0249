/* A folder of images, or one that has them in `images` or `imgs`, each with a time. */
#ifndef DATASETS_TIMED_IMAGES_H
#define DATASETS_TIMED_IMAGES_H

#include "base/list.h"
#include "base/memory.h"

typedef struct {
    int64_t t;
    const char *path;
} TimedImage;

typedef LIST(TimedImage) TimedImages;

/*
 * The times come from images.txt or timestamps.txt, in the folder or beside it: on each line a time
 * and perhaps the image's name. Without such a file the names are the times. A time is in seconds
 * if any has a decimal point, and else in microseconds. They come out in order, and are not empty.
 * With `untimed`, they are in the order of their names, and their times are 0.
 */
bool timed_images_list(const char *folder, bool untimed, Arena *arena, TimedImages *images,
                       LoomError *error);

#endif
