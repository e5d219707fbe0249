/*
 * Labels are a message of boxes, in order of `sample`. A sample without boxes shows no object; one
 * that nobody has labelled has a single box of the class UNLABELLED.
 */
#ifndef DATA_LABELS_H
#define DATA_LABELS_H

#include <evloom/boxes.h>

enum {
    UNLABELLED = LOOM_NO_CLASS
};

typedef struct {
    const LoomBox *boxes;
    size_t count;
} BoxSpan;

/* All the boxes of a message; none for a blank or a loose input. */
BoxSpan boxes_of(const LoomMessage *message);

/* Takes one sample's boxes off the front of `rest`. Ask for the samples in order. */
BoxSpan boxes_take_sample(BoxSpan *rest, int32_t sample);

/* Copies boxes as those of another sample, and returns the end of the copy. */
LoomBox *boxes_copy(LoomBox *to, BoxSpan boxes, int32_t sample);

/* The boxes of a sample that nobody has labelled. */
BoxSpan no_labels(void);

/* Whether one sample's boxes are labels. */
bool is_labelled(BoxSpan sample);

#endif
