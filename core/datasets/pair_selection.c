#include "datasets/pair_selection.h"

#include <math.h>

#include "base/numbers.h"

/* Of the pairs from `first` on. */
static bool screen(PairSet *set, size_t first, SplitName split, Provenance *provenance,
                   LoomError *error)
{
    Pair *pairs = set->pairs.items;
    UseCounts counts = {0};
    for (size_t i = first; i < set->pairs.count; i++)
        use_count(&counts, provenance_use(provenance, pairs[i].excerpt), set->settings.path);
    Use limit;
    if (!use_limit(&counts, split, &set->remarks, &limit, error))
        return false;
    size_t kept = first;
    for (size_t i = first; i < set->pairs.count; i++)
        if (provenance_use(provenance, pairs[i].excerpt) <= limit)
            pairs[kept++] = pairs[i];
    set->pairs.count = kept;
    return true;
}

static bool note_use(const Pair *pairs, size_t count, Use use, Provenance *provenance,
                     LoomError *error)
{
    for (size_t i = 0; i < count; i++)
        if (!provenance_add(provenance, use, pairs[i].excerpt, error))
            return false;
    return true;
}

bool pairs_for_training(PairSet *set, double holdout, Provenance *provenance, uint64_t *contents,
                        LoomError *error)
{
    size_t count = set->pairs.count;
    *contents = 0;
    for (const Pair *pair = set->pairs.items; pair < set->pairs.items + count; pair++)
        *contents =
            loom_random(loom_random(*contents, pair->excerpt.content), (uint64_t)pair->count);
    size_t trained =
        count -
        (set->validation ? set->validation : MIN((size_t)ceil(holdout * (double)count), count - 1));
    if (!note_use(set->pairs.items, trained, USE_TRAINING, provenance, error) ||
        !screen(set, trained, SPLIT_VAL, provenance, error))
        return false;
    set->validation = set->pairs.count - trained;
    if (!set->validation)
        remark(&set->remarks, REMARK_NOTHING_HELD_OUT, set->settings.path);
    return note_use(set->pairs.items + trained, set->validation, USE_VALIDATION, provenance, error);
}

bool pairs_for_scoring(PairSet *set, Provenance *provenance, LoomError *error)
{
    return screen(set, 0, set->settings.split, provenance, error) &&
           (set->pairs.count ||
            loom_fail(error, "all of %.800s trained the weights", set->settings.path));
}
