#include "sweep/prepare.h"

#include <inttypes.h>
#include <string.h>

#include "sweep/key.h"

enum {
    MOST_WORDS = 3 * SWEEP_MAX_SETTINGS + 1
};

/* The settings that are offered to one graph. */
typedef struct {
    const char *words[MOST_WORDS];
    Assignment *origins[MOST_WORDS]; /* NULL for the seed */
    bool used[MOST_WORDS];
    size_t count;
} Offer;

/* An earlier setting wins over a later one of its name. */
static bool offer_all(Offer *offer, Assignments assignments, Arena *arena, LoomError *error)
{
    for (Assignment *next = assignments.items; next < assignments.items + assignments.count;
         next++) {
        size_t i = 1;
        while (i < offer->count && strcmp(offer->origins[i]->name, next->name) != 0)
            i++;
        if (i < offer->count)
            continue;
        offer->origins[i] = next;
        if (!(offer->words[offer->count++] =
                  arena_printf(arena, error, "%s=%s", next->name, next->text)))
            return false;
    }
    return true;
}

/* A plan's complaint begins with the setting at fault, if one is. */
static bool blame(const Offer *offer, const Stage *stage, LoomError *error)
{
    for (size_t i = 1; i < offer->count; i++) {
        size_t length = strlen(offer->words[i]);
        if (strncmp(error->text, offer->words[i], length) == 0 && error->text[length] == ':')
            return offer->origins[i]->place.item && place_blame(offer->origins[i]->place, error);
    }
    return place_blame(stage->place, error);
}

/* A stage gets those of the settings that its graph has a parameter or a node for. */
static bool choose_settings(Sweep *sweep, Run *run, size_t stage, LoomError *error)
{
    Arena *arena = &sweep->arena;
    Offer offer = {.words = {arena_printf(arena, error, "seed=%" PRIu64, run->seed)}, .count = 1};
    if (!offer.words[0] || !offer_all(&offer, sweep->stages[stage].with, arena, error) ||
        !offer_all(&offer, run->varied, arena, error) ||
        !offer_all(&offer, sweep->with, arena, error))
        return false;
    Plan *plan =
        sweep_load_stage(sweep, stage, (TextList){offer.words, offer.count}, offer.used, error);
    if (!plan)
        return blame(&offer, &sweep->stages[stage], error);
    plan_free(plan);
    const char **words = arena_alloc(arena, offer.count * sizeof *words, error);
    size_t count = 0;
    for (size_t i = 0; words && i < offer.count; i++) {
        if (offer.used[i])
            words[count++] = offer.words[i];
        if (offer.used[i] && offer.origins[i])
            offer.origins[i]->used = true;
    }
    run->settings[stage] = (TextList){words, count};
    return words;
}

/* A setting that no graph took is pressed on one of them, which then says what it has. */
static bool check_used(Sweep *sweep, const Run *run, size_t stage, Assignments assignments,
                       LoomError *error)
{
    for (const Assignment *next = assignments.items; next < assignments.items + assignments.count;
         next++) {
        if (next->used ||
            (assignments.items == sweep->with.items && assignments_find(run->varied, next->name)))
            continue;
        const char *words[MOST_WORDS + 1];
        size_t count = run->settings[stage].count;
        memcpy(words, run->settings[stage].items, count * sizeof *words);
        if ((words[count] = arena_printf(&sweep->arena, error, "%s=%s", next->name, next->text)))
            plan_free(sweep_load_stage(sweep, stage, (TextList){words, count + 1}, NULL, error));
        return next->place.item && place_blame(next->place, error);
    }
    return true;
}

bool sweep_prepare(Sweep *sweep, LoomError *error)
{
    Run *first = sweep->runs.items, *end = first + sweep->runs.count;
    bool good = true;
    for (Run *run = first; good && run < end; run++) {
        for (size_t stage = 0; good && stage < sweep->stage_count; stage++)
            good = choose_settings(sweep, run, stage, error);
        good = good && check_used(sweep, run, 0, run->varied, error);
    }
    good = good && check_used(sweep, first, 0, sweep->with, error);
    for (size_t stage = 0; good && stage < sweep->stage_count; stage++)
        good = check_used(sweep, first, stage, sweep->stages[stage].with, error);
    for (Run *run = first; good && run < end; run++)
        good = run_set_key(sweep, run, error);
    return good;
}
