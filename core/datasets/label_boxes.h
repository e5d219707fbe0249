/* Mends a file of labels, and refuses boxes that cannot be right. */
#ifndef DATASETS_LABEL_BOXES_H
#define DATASETS_LABEL_BOXES_H

#include "formats/box_file.h"

enum {
    MOST_COMPARED = 1000 /* boxes of one time; a data set refuses more */
};

/* No detector can find both of two such labels. */
bool is_same_label(const LoomBox *a, const LoomBox *b);

/* Keeps one of the same labels of a time, and gives the count of the others. */
size_t labels_drop_repeats(BoxList *labels);

/*
 * Joins label times that lie within a millisecond, and a quarter of a window, of the first of them.
 * An object that several of them have is kept once.
 */
void labels_join_frames(BoxList *labels, int64_t window_us);

/* Continues a fingerprint with a box's place, size and class. */
uint64_t fingerprint_box(uint64_t fingerprint, LoomBox box);

/* Zeroed, it has seen no box. */
typedef struct {
    size_t all;
    size_t fractions;  /* that are under a pixel, or end within two of the origin */
    size_t protruding; /* that reach far past the picture */
    size_t unseen;     /* that cover none of it */
} BoxCounts;

void box_counts_add(BoxCounts *counts, LoomBox box, LoomSensor picture);

/* Refuses boxes that are fractions of the picture, or made for a larger one. */
bool box_counts_check(const BoxCounts *counts, LoomSensor picture, LoomError *error);

/* The same for one file. */
bool labels_check_boxes(const BoxList *labels, LoomSensor picture, LoomError *error);

#endif
