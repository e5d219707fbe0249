/* The labelled frames of a video as photos, each with the frame before it. */
#ifndef DATASETS_VIDEO_PHOTOS_H
#define DATASETS_VIDEO_PHOTOS_H

#include "datasets/coco.h"

enum {
    VIDEO_MOST_PHOTOS = 500, /* of more labelled frames, so many are taken at even steps */
    VIDEO_PHOTO_SIDE = 640,  /* the most; frames are held in memory */
};

/*
 * Reads the boxes of `labels`, a box file. The photos are in the arena; give them and their
 * `earlier` ones to photo_free_pixels(), even if this fails.
 */
bool video_photos_read(const char *path, const char *labels, ClassFinder *find_class, void *context,
                       Arena *arena, CocoPhotos *found, LoomError *error);

#endif
