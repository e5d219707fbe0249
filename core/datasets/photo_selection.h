/* Keeps the photos that trained a model out of its validation and its scores. */
#ifndef DATASETS_PHOTO_SELECTION_H
#define DATASETS_PHOTO_SELECTION_H

#include "datasets/data_set.h"
#include "scene/photo.h"

typedef struct {
    Photo *photo;
    SplitName split;  /* SPLITS if it is left out */
    uint64_t content; /* of its file, which a video's frames share */
} SplitPhoto;

typedef LIST(SplitPhoto) SplitPhotos;

/* In training, the set's provenance gains the photos. Otherwise `scored` is what will be scored. */
bool select_photos(DataSet *set, SplitPhotos photos, SplitName scored, LoomError *error);

#endif
