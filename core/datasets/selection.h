/* Which labelled windows of a data set train, validate or score a model. */
#ifndef DATASETS_SELECTION_H
#define DATASETS_SELECTION_H

#include "datasets/data_set.h"

typedef struct {
    double holdout;      /* the last fraction of train that validates, where there is no val */
    size_t most_moments; /* of a validation */
} ValidationRule;

/*
 * Lists both, with nothing in `validation` that trains these or the earlier weights. The set's
 * provenance gains them.
 */
bool select_for_training(DataSet *set, ValidationRule rule, Split *training, Split *validation,
                         LoomError *error);

/*
 * Lists a split without what the set's provenance forbids. Where there is no val, it is what
 * validated the weights.
 */
bool select_for_scoring(DataSet *set, SplitName name, Split *scored, LoomError *error);

#endif
