/*
 * Which data trained or validated a model. Weights store it, and scoring leaves that data out. Data
 * goes by a fingerprint of its content, so it may be renamed, moved or converted.
 */
#ifndef DATASETS_PROVENANCE_H
#define DATASETS_PROVENANCE_H

#include "base/list.h"
#include "datasets/folder.h"

/* The metadata whose keys begin so may grow when a run is resumed. */
#define PROVENANCE_PREFIX "train.provenance."

enum {
    NO_CONTENT = 0, /* the fingerprint of what is simulated, or too small to be recognised */
    PROVENANCE_MAX_ITEMS = 1000000,
};

typedef enum {
    USE_NONE,
    USE_VALIDATION,
    USE_TRAINING,
    USES,
} Use;

/* A photo, a sample, or a part of a recording. Its times count from the first event. */
typedef struct {
    uint64_t content;
    int64_t from, to; /* half-open; both 0 for the whole */
} Excerpt;

/* From one instant to another, which may be the same. */
static inline Excerpt excerpt_between(uint64_t content, int64_t first, int64_t last)
{
    return (Excerpt){.content = content, .from = first, .to = last + 1};
}

/* Zeroed, it is empty. */
typedef struct {
    LIST(Excerpt) used[USES];
    bool unsorted;
} Provenance;

#define PRETRAINED_OPTION(State)                                                                   \
    LOOM_INPUT(State, pretrained, "pretrained", "",                                                \
               "other weights that the model learns from; what trained them is not scored either", \
               .unbound = true)

/* Adds what the node's checkpoint, or else its weights, have stored, and that option's file. */
bool provenance_load(Provenance *self, const LoomNode *node, const char *pretrained,
                     LoomError *error);

/* Two parts of one recording that have the same use stand for all between them too. */
bool provenance_add(Provenance *self, Use use, Excerpt excerpt, LoomError *error);

bool provenance_is_empty(const Provenance *self);

/* The highest use of anything that overlaps the excerpt. */
Use provenance_use(Provenance *self, Excerpt excerpt);

/* Stores it with the weights. A resumed run must have the same `contents`, its data's fingerprint.
 */
bool provenance_record(Provenance *self, LoomNode *node, uint64_t contents, LoomError *error);

void provenance_free(Provenance *self);

/* How many of a split's items have each use. Zeroed, it has counted none. */
typedef struct {
    size_t count[USES];
    const char *example[USES];
} UseCounts;

/* The path must last as long as the remarks that use_limit() makes. */
void use_count(UseCounts *counts, Use use, const char *path);

/*
 * The highest use that a score of this split may include, with remarks on what is left out. A test
 * has the unseen data. Without any it has the validation's, and without that it fails.
 */
bool use_limit(const UseCounts *counts, SplitName split, Remarks *remarks, Use *limit,
               LoomError *error);

#endif
