/* The little that is needed of a Pascal VOC annotation. */
#ifndef DATASETS_VOC_H
#define DATASETS_VOC_H

#include <evloom/node.h>

typedef struct {
    LoomSensor size;                    /* zero if it has none */
    char names[LOOM_CLASS_NAMES_BYTES]; /* of each object in turn, between commas */
} VocFile;

/* Reads no more than the first 64 KiB. */
bool voc_read(const char *path, VocFile *file, LoomError *error);

#endif
