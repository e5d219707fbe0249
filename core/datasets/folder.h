/* The folders of a data set on disk, and which of them are its splits. */
#ifndef DATASETS_FOLDER_H
#define DATASETS_FOLDER_H

#include "base/listing.h"
#include "datasets/remarks.h"

typedef enum {
    SPLIT_TRAIN,
    SPLIT_VAL,
    SPLIT_TEST,
    SPLITS,
} SplitName;

#define SPLIT_CHOICES "train|val|test"

const char *split_name(SplitName split);

/*
 * The files at any depth whose names match, as paths from `path` on. A subfolder with some that is
 * named for another split is refused; `split` is SPLITS for data that is not divided. The folder
 * of a ROS 2 bag is found in place of its files.
 */
bool folder_find(const char *path, const char *pattern, SplitName split, Arena *arena,
                 Listing *found, LoomError *error);

/* Likewise every file, of any split. */
bool folder_find_all(const char *path, Arena *arena, Listing *found, LoomError *error);

/* Refuses a file that matches, where only `folders`, such as "split", are read. */
bool listing_check_loose(const Listing *listing, const char *pattern, const char *folders,
                         LoomError *error);
bool fail_loose(const char *path, const char *folders, LoomError *error);

/* Whether it is a name for that split, such as "Train", "val_a" or "n-cars_test". */
bool names_split(const char *name, SplitName split);

/* The first split that it is a name for, or SPLITS. */
SplitName split_named(const char *name);

/* Whether it has a word such as "test" or "val", as "myTestSet/a.dat" has. */
bool hints_at_scoring(const char *text);

/* For data that is to be used whole: refuses names which suggest that it has splits after all. */
bool check_undivided(const Listing *listing, LoomError *error);

/* Whether an entry is a folder that is named for that split. */
bool listing_has_split_at(const Listing *listing, size_t index, SplitName split);

/* The name of the split's first folder, or NULL. */
const char *listing_split(const Listing *listing, SplitName split);

/* Whether any split has a folder. */
bool listing_is_divided(const Listing *listing);

/* If so, notes the folders that belong to no split. */
bool remark_beside_splits(const Listing *listing, Arena *arena, Remarks *remarks, LoomError *error);

/* Refuses a second folder for the split, unless they are its parts and `in_parts` is set. */
bool listing_check_split(const Listing *listing, SplitName split, bool in_parts, LoomError *error);

#endif
