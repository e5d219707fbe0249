/* Which of a loaded PairSet's pairs train, validate or score a graft. */
#ifndef DATASETS_PAIR_SELECTION_H
#define DATASETS_PAIR_SELECTION_H

#include "datasets/pair_set.h"

/*
 * Unless a folder has val, makes `validation` of the last fraction of the pairs. The provenance
 * gains them all, and `*contents` becomes their fingerprint.
 */
bool pairs_for_training(PairSet *set, double holdout, Provenance *provenance, uint64_t *contents,
                        LoomError *error);

/* Leaves out what the provenance forbids for the set's split. */
bool pairs_for_scoring(PairSet *set, Provenance *provenance, LoomError *error);

#endif
