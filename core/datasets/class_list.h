/* The names of a data set's classes: where they come from, and what `rename` makes of them. */
#ifndef DATASETS_CLASS_LIST_H
#define DATASETS_CLASS_LIST_H

#include "datasets/data_set.h"

/* Takes the names that are given, published, or in classes.txt. Without any, labels add theirs. */
bool class_list_open(DataSet *set, LoomError *error);

/*
 * What the set's `rename`, such as "car:vehicle,bus:vehicle,bird:-", makes of a class. `name` is
 * left empty for one that is dropped.
 */
bool class_renamed(DataSet *set, const char *class, char name[LOOM_CLASS_NAMES_BYTES],
                   LoomError *error);

/*
 * After the last listing. Classes without a name are called by their numbers, and then renamed in
 * the splits, whose list ends with NULL.
 */
bool class_list_finish(DataSet *set, Split *const *splits, LoomError *error);

#endif
