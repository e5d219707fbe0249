/* Where a model can be cut in two, and what has to cross the cut. A cut follows its layer. */
#ifndef MODEL_CUTS_H
#define MODEL_CUTS_H

#include "model/model.h"

enum {
    MODEL_MAX_KEPT = 4
};

/*
 * Counts the layers before `cut` that are read after it, or decoded into boxes, and lists the first
 * MODEL_MAX_KEPT of them in order. A cut through a state's loop counts as too many.
 */
int model_kept(const Model *model, int cut, int kept[MODEL_MAX_KEPT]);

/* Whether a grafted front may end here: it has weights, two parts follow, and nothing crosses. */
bool model_front_can_end(const Model *model, int cut);

/*
 * The last layer of a front, or of the middle part that begins at layer `first`. `wanted` is a
 * layer's number or name; NULL picks a good one.
 */
bool model_front_cut(const Model *model, const char *wanted, int *cut, LoomError *error);
bool model_middle_cut(const Model *model, int first, const char *wanted, int *cut,
                      LoomError *error);

#endif
