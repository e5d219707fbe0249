#include "sweep/prepare.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "graph/options.h"
#include "graph/train_settings.h"
#include "sweep/inputs.h"

#define OWN_PROGRAM "/proc/self/exe"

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

static bool is_in_run(const char *path)
{
    return strncmp(path, RUN_FOLDER "/", strlen(RUN_FOLDER "/")) == 0;
}

static bool check_outputs(const char *node, const LoomNodeType *type, const char *const *values,
                          LoomError *error)
{
    for (int i = 0; values && i < option_count(type); i++) {
        const LoomOption *option = &type->options[i];
        const char *path = values[i] ? values[i] : option->fallback;
        if (option->type == LOOM_OPTION_OUTPUT && path && *path && !is_in_run(path) &&
            strcmp(path, "/dev/null") != 0)
            return loom_fail(error,
                             "every run would write %.300s (%s.%s); give it a place in the run's "
                             "own folder, such as \"" RUN_FOLDER "/%.200s\"",
                             path, node, option->name, basename(path));
    }
    return true;
}

static bool check_plan(const Plan *plan, LoomError *error)
{
    for (const PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++)
        if (!check_outputs(node->name, node->type, node->values, error))
            return false;
    return check_outputs(train_type.name, &train_type, plan->train, error);
}

/* Puts what an input holds in place of where it is. */
static bool describe_input(Sweep *sweep, Run *run, cJSON *object, const char *key, const char *path,
                           LoomError *error)
{
    if (!path || !*path || is_in_run(path))
        return true;
    const char *digest = inputs_add(sweep, run, path, error);
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    return digest &&
           (cJSON_AddStringToObject(object, key, digest) || loom_fail(error, "out of memory"));
}

/* The path of the plugin that a type comes from, or NULL. */
static const char *plugin_of(const Catalog *catalog, const LoomNodeType *type)
{
    Dl_info of_type, of_plugin;
    for (int i = 0; dladdr(type, &of_type) && i < catalog->plugin_count; i++)
        if (dladdr(dlsym(catalog->plugins[i].handle, "loom_catalog"), &of_plugin) &&
            of_plugin.dli_fbase == of_type.dli_fbase)
            return catalog->plugins[i].path;
    return NULL;
}

/* Only the plugins that it uses count, so that a new method leaves the others' results good. */
static bool describe_plan(Sweep *sweep, Run *run, const Plan *plan, cJSON *all, LoomError *error)
{
    char *text = plan_to_text(plan, error);
    cJSON *root = text ? cJSON_Parse(text) : NULL;
    free(text);
    if (!cJSON_AddItemToArray(all, root))
        return loom_fail(error, "out of memory");
    cJSON_DeleteItemFromObjectCaseSensitive(root, "plugins");
    bool good = describe_input(sweep, run, root, "weights", plan->weights, error);
    for (const PlanNode *node = plan->nodes; good && node < plan->nodes + plan->node_count;
         node++) {
        cJSON *object =
            cJSON_GetObjectItemCaseSensitive(cJSON_GetObjectItem(root, "nodes"), node->name);
        good = describe_input(sweep, run, object, "its plugin",
                              plugin_of(&plan->catalog, node->type), error);
        for (int i = 0; good && i < option_count(node->type); i++) {
            const LoomOption *option = &node->type->options[i];
            if (option->type == LOOM_OPTION_INPUT)
                good = describe_input(sweep, run, object, option->name,
                                      node->values[i] ? node->values[i] : option->fallback, error);
        }
    }
    return good;
}

static Plan *load_stage(const Sweep *sweep, size_t stage, TextList settings, bool *used,
                        LoomError *error)
{
    PlanRequest request = {.settings = settings, .plugins = sweep->plugins, .used = used};
    return plan_load(sweep->stages[stage].graph, &request, error);
}

static bool describe_stage(Sweep *sweep, Run *run, size_t stage, cJSON *all, LoomError *error)
{
    Plan *plan = load_stage(sweep, stage, run->settings[stage], NULL, error);
    bool good = plan && check_plan(plan, error) && describe_plan(sweep, run, plan, all, error);
    run->trains[stage] = plan && plan->train;
    plan_free(plan);
    cJSON_AddItemToArray(all, cJSON_CreateString(sweep->stages[stage].name));
    return good || place_blame(sweep->stages[stage].place, error);
}

static bool add_dependency(Sweep *sweep, Run *run, const char *path, cJSON *all, LoomError *error)
{
    if (access(path, R_OK) != 0)
        return fail_errno(error, "cannot read %.800s, which the sweep depends on", path);
    const char *digest = inputs_add(sweep, run, path, error);
    return digest && (cJSON_AddItemToArray(all, cJSON_CreateString(digest)) ||
                      loom_fail(error, "out of memory"));
}

static bool find_key(Sweep *sweep, Run *run, char key[SWEEP_KEY_BYTES], LoomError *error)
{
    cJSON *all = cJSON_CreateArray();
    bool good = add_dependency(sweep, run, OWN_PROGRAM, all, error);
    for (size_t i = 0; good && i < sweep->depends.count; i++)
        good = add_dependency(sweep, run, sweep->depends.items[i], all, error);
    for (size_t stage = 0; good && stage < sweep->stage_count; stage++)
        good = describe_stage(sweep, run, stage, all, error);
    char *text = good ? cJSON_PrintUnformatted(all) : NULL;
    cJSON_Delete(all);
    if (text)
        digest_of_text(text, key);
    free(text);
    return good && (text || loom_fail(error, "out of memory"));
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
    Plan *plan = load_stage(sweep, stage, (TextList){offer.words, offer.count}, offer.used, error);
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
            plan_free(load_stage(sweep, stage, (TextList){words, count + 1}, NULL, error));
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
        good = find_key(sweep, run, run->key, error);
    return good;
}

bool run_check_key(Sweep *sweep, Run *run, LoomError *error)
{
    char key[SWEEP_KEY_BYTES];
    return inputs_check(sweep, run, error) && find_key(sweep, run, key, error) &&
           (strcmp(key, run->key) == 0 ||
            loom_fail(error, "a graph has changed since the sweep began; start it again"));
}
