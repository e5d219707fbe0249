/* From a recording's labels to the moments of a clip: which are used, and where their windows lie.
 */
#ifndef DATASETS_MOMENTS_H
#define DATASETS_MOMENTS_H

#include "datasets/data_set.h"
#include "formats/box_file.h"

typedef struct {
    const int64_t *times;
    size_t count;
} WindowEnds;

/*
 * Gives the clip the labels that the data set's rule keeps, which may be none. They are clipped to
 * the sensor, and a class that the data set does not have is refused. The list is changed.
 *
 * `ends` is NULL, or has the ends of the only windows that the recording can give. Positions then
 * count those, and a label at another time is refused.
 */
bool moments_from_labels(DataSet *set, SplitName name, BoxList *labels, const WindowEnds *ends,
                         Clip *clip, LoomError *error);

#endif
