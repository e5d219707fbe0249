/* The clips of a split: finding a moment, and taking slices. */
#ifndef DATASETS_SPLIT_H
#define DATASETS_SPLIT_H

#include "datasets/data_set.h"

/* Sets the clip's `before`. A clip without moments is not added. */
bool split_add(Split *split, Clip clip, LoomError *error);

/* Adds the moments of `from` that lie in [first, end). */
bool split_add_slice(Split *to, const Split *from, size_t first, size_t end, LoomError *error);

/* The clip that has the split's `index`th moment. */
const Clip *split_clip(const Split *split, size_t index);

/* The first moment at or after a position, which is not past the clip's last. */
const Moment *clip_next_moment(const Clip *clip, int64_t position);

/* Moves the last `count` moments to `held`. */
bool split_hold_out(Split *split, size_t count, Split *held, LoomError *error);

/* Leaves at most `count` moments, in short runs that are spread evenly. */
bool split_thin(Split *split, size_t count, LoomError *error);

/* Leaves the moments that end a sequence of `length` windows within their recording. */
bool split_keep_sequences(Split *split, int64_t length, LoomError *error);

void split_free(Split *split);

#endif
