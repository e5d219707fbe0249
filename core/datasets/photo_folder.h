/* Finding the COCO files of a folder, their photos, and the videos and recordings beside them. */
#ifndef DATASETS_PHOTO_FOLDER_H
#define DATASETS_PHOTO_FOLDER_H

#include "base/list.h"
#include "datasets/folder.h"
#include "scene/photo.h"

typedef enum {
    PHOTO_FILE_COCO,
    PHOTO_FILE_VIDEO,
    PHOTO_FILE_EMPTY_RECORDING,
} PhotoFileKind;

typedef struct {
    PhotoFileKind kind;
    const char *path;
    const char *labels; /* of a video */
    SplitName split;    /* that it or its folder is named for, or SPLITS */
} PhotoFile;

typedef LIST(PhotoFile) PhotoFiles;

/* Whether the folder or one of its subfolders has COCO labels, perhaps in `annotations`. */
bool has_coco_files(const Listing *root);

/* Lists what the folder and its subfolders hold. Give the items to free(). */
bool photo_files_list(const Listing *root, Arena *arena, PhotoFiles *files, LoomError *error);

/* Replaces each photo's file_name by its path. They are all looked for where the first is. */
bool photos_locate(const char *labels, Photo *photos, size_t count, Arena *arena, LoomError *error);

#endif
