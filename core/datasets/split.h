/* The clips of a split: making them from labels, finding a moment, and taking slices. */
#ifndef DATASETS_SPLIT_H
#define DATASETS_SPLIT_H

#include "datasets/data_set.h"
#include "formats/box_file.h"

/* Sets the clip's `before`. */
bool split_add(Split *split, Clip clip, LoomError *error);

/*
 * Adds a recording with the labels that the data set's rule keeps, unless it keeps none. They are
 * clipped to the sensor, and a class that the data set does not have is refused.
 */
bool split_add_recording(DataSet *set, SplitName name, Split *split, const char *path,
                         const BoxList *labels, LoomError *error);

/* The clip that has the split's `index`th moment. */
const Clip *split_clip(const Split *split, size_t index);

/* The first moment at or after a position, which is not past the clip's last. */
const Moment *clip_next_moment(const Clip *clip, int64_t position);

/* Moves the last `count` moments to `held`. */
bool split_hold_out(Split *split, size_t count, Split *held, LoomError *error);

/* Leaves at most `count` moments, in short runs that are spread evenly. */
bool split_thin(Split *split, size_t count, LoomError *error);

void split_free(Split *split);

#endif
