#include "datasets/selection.h"

#include <math.h>

#include "base/numbers.h"
#include "datasets/class_list.h"
#include "datasets/split.h"

static Excerpt excerpt_of(const DataSet *set, const Clip *clip, size_t first, size_t last)
{
    if (set->layout->lone_windows)
        return (Excerpt){.content = clip->content};
    return excerpt_between(clip->content, clip->moments[first].t - clip->origin,
                           clip->moments[last].t - clip->origin);
}

static bool note_use(DataSet *set, Provenance *provenance, const Split *split, Use use,
                     LoomError *error)
{
    for (size_t i = 0; i < split->clips.count; i++) {
        const Clip *clip = &split->clips.items[i];
        if (!provenance_add(provenance, use, excerpt_of(set, clip, 0, clip->count - 1), error))
            return false;
    }
    return true;
}

static Use use_of(const DataSet *set, Provenance *provenance, const Clip *clip, size_t moment)
{
    return provenance_use(provenance, excerpt_of(set, clip, moment, moment));
}

static UseCounts count_uses(const DataSet *set, Provenance *provenance, const Split *split)
{
    UseCounts counts = {0};
    for (const Clip *clip = split->clips.items; clip != split->clips.items + split->clips.count;
         clip++)
        for (size_t i = 0; i < clip->count; i++)
            use_count(&counts, use_of(set, provenance, clip, i), clip->path);
    return counts;
}

/* Keeps the moments whose use is from `least` to `most`. */
static bool keep_uses(const DataSet *set, Provenance *provenance, Use least, Use most, Split *split,
                      LoomError *error)
{
    Split whole = *split;
    *split = (Split){0};
    bool kept = true;
    for (size_t c = 0; kept && c < whole.clips.count; c++) {
        const Clip *clip = &whole.clips.items[c];
        for (size_t i = 0, first = 0; kept && i <= clip->count; i++) {
            Use use = i < clip->count ? use_of(set, provenance, clip, i) : USES;
            if (use >= least && use <= most)
                continue;
            kept = split_add_slice(split, &whole, clip->before + first, clip->before + i, error);
            first = i + 1;
        }
    }
    split_free(&whole);
    return kept;
}

static bool screen(DataSet *set, Provenance *provenance, SplitName name, Split *split,
                   LoomError *error)
{
    if (!split->moments)
        return true;
    UseCounts counts = count_uses(set, provenance, split);
    Use limit;
    return use_limit(&counts, name, &set->remarks, &limit, error) &&
           keep_uses(set, provenance, USE_NONE, limit, split, error);
}

static bool check_found(const DataSet *set, SplitName name, const Split *split, LoomError *error)
{
    return split->moments || loom_fail(error, "%.800s has no labelled windows in a split \"%s\"",
                                       set->settings.path, split_name(name));
}

/* What is then held out of `training` must not count as trained on, hence a provenance of its own.
 */
static bool screen_validation(DataSet *set, const Split *training, Split *validation,
                              LoomError *error)
{
    Provenance present = {0};
    bool screened = screen(set, &set->provenance, SPLIT_VAL, validation, error) &&
                    note_use(set, &present, training, USE_TRAINING, error) &&
                    screen(set, &present, SPLIT_VAL, validation, error);
    provenance_free(&present);
    return screened;
}

static bool hold_out(const DataSet *set, ValidationRule rule, Split *training, Split *validation,
                     LoomError *error)
{
    if (training->moments < 2)
        return loom_fail(error, "%.800s has one labelled window, and none to validate on",
                         set->settings.path);
    size_t held = (size_t)ceil(rule.holdout * (double)training->moments);
    return split_hold_out(training, MIN(held, rule.most_moments), validation, error);
}

bool select_for_training(DataSet *set, ValidationRule rule, Split *training, Split *validation,
                         LoomError *error)
{
    if (!data_set_list(set, SPLIT_TRAIN, training, error) ||
        !check_found(set, SPLIT_TRAIN, training, error))
        return false;
    if (set->recordings && !set->boxes_kept)
        remark(&set->remarks, REMARK_NO_BOXES, set->settings.path);
    if (!data_set_list(set, SPLIT_VAL, validation, error) ||
        !class_list_finish(set, (Split *[]){training, validation, NULL}, error) ||
        (training->moments > 1 && !screen_validation(set, training, validation, error)) ||
        (!validation->moments && !hold_out(set, rule, training, validation, error)) ||
        !note_use(set, &set->provenance, training, USE_TRAINING, error))
        return false;
    /* The end of train may be a copy of an earlier part, or have trained the earlier weights. */
    if (count_uses(set, &set->provenance, validation).count[USE_TRAINING] == validation->moments)
        remark(&set->remarks, REMARK_NOTHING_HELD_OUT, set->settings.path);
    else if (!screen(set, &set->provenance, SPLIT_VAL, validation, error))
        return false;
    return note_use(set, &set->provenance, validation, USE_VALIDATION, error) &&
           split_thin(validation, rule.most_moments, error);
}

bool select_for_scoring(DataSet *set, SplitName name, Split *scored, LoomError *error)
{
    Provenance *provenance = &set->provenance;
    if (!data_set_list(set, name, scored, error))
        return false;
    if (name == SPLIT_VAL && !scored->moments && !provenance_is_empty(provenance) &&
        !(data_set_list(set, SPLIT_TRAIN, scored, error) &&
          keep_uses(set, provenance, USE_VALIDATION, USE_VALIDATION, scored, error)))
        return false;
    return check_found(set, name, scored, error) &&
           class_list_finish(set, (Split *[]){scored, NULL}, error) &&
           (name == SPLIT_TRAIN || screen(set, provenance, name, scored, error)) &&
           (scored->moments ||
            loom_fail(error, "all of the split \"%s\" of %.700s trained the weights",
                      split_name(name), set->settings.path));
}
