/* Keeps the photos that trained a model out of its validation and its scores. */
#ifndef DATASETS_PHOTO_SELECTION_H
#define DATASETS_PHOTO_SELECTION_H

#include "datasets/data_set.h"
#include "scene/photo.h"

typedef struct {
    Photo *photo;
    SplitName split;  /* SPLITS if it is left out */
    bool assigned;    /* its labels are named for a split */
    uint64_t content; /* of its file, which a video's frames share */
} SplitPhoto;

typedef LIST(SplitPhoto) SplitPhotos;

/* Leaves out a photo of no stated split if a split has it too, as with all.json beside val.json. */
bool drop_repeated_photos(DataSet *set, SplitPhotos photos, LoomError *error);

/* In training, the set's provenance gains the photos. Otherwise `scored` is what will be scored. */
bool select_photos(DataSet *set, SplitPhotos photos, SplitName scored, LoomError *error);

#endif
