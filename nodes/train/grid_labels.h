/* Labels as a detector's loss needs them: in the pixels of the network's input. */
#ifndef TRAIN_GRID_LABELS_H
#define TRAIN_GRID_LABELS_H

#include "base/list.h"

typedef LIST(LoomBox) GridLabels;

/* Replaces the list. It refuses an unlabelled window, and a class that the detector lacks. */
bool labels_on_grid(GridLabels *list, const LoomMessage *labels, LoomMapping to_sensor,
                    const LoomView *view, int classes, LoomError *error);

#endif
