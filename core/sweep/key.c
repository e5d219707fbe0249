#include "sweep/key.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/safetensors.h"
#include "graph/options.h"
#include "graph/train_settings.h"
#include "sweep/inputs.h"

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

/* The file that an option names: as given, else as the weights record it, else by default. */
static const char *path_of(const PlanNode *node, int row, const Safetensors *weights)
{
    const LoomOption *option = &node->type->options[row];
    const char *path = node->values[row];
    if (!path && option->recorded && weights) {
        char key[2 * PLAN_MAX_NAME + 2];
        snprintf(key, sizeof key, "%s.%s", node->origin, option->name);
        path = safetensors_metadata(weights, key);
    }
    return path ? path : option->fallback;
}

static void describe_variable(cJSON *object, const char *name)
{
    const char *value = getenv(name);
    if (value && *value)
        cJSON_AddStringToObject(object, name, value);
}

/* Another Python, or another search path, has other files for the same imports. */
static void describe_python(const PlanNode *node, cJSON *object)
{
    int row = option_index(node->type, "interpreter");
    if (row < 0)
        return;
    describe_variable(object, "PYTHONPATH");
    const char *name = node->values[row] ? node->values[row] : python_interpreter();
    const char *folders = name && !strchr(name, '/') ? getenv("PATH") : NULL;
    for (const char *folder = folders; folder && *folder; folder += strspn(folder, ":")) {
        char path[PATH_MAX];
        int length = (int)strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s/%s", length, folder, name);
        if (access(path, X_OK) == 0) {
            cJSON_AddStringToObject(object, "its interpreter", path);
            return;
        }
        folder += length;
    }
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
    describe_variable(root, "EVLOOM_ISA");
    /* What is wrong with the weights is left for the run to say. */
    Safetensors *weights = plan->weights ? safetensors_open(plan->weights, &(LoomError){0}) : NULL;
    bool good = describe_input(sweep, run, root, "weights", plan->weights, error);
    for (const PlanNode *node = plan->nodes; good && node < plan->nodes + plan->node_count;
         node++) {
        cJSON *object =
            cJSON_GetObjectItemCaseSensitive(cJSON_GetObjectItem(root, "nodes"), node->origin);
        describe_python(node, object);
        good = describe_input(sweep, run, object, "its plugin",
                              catalog_plugin_of(&plan->catalog, node->type), error);
        for (int i = 0; good && i < option_count(node->type); i++) {
            const LoomOption *option = &node->type->options[i];
            if (option->type == LOOM_OPTION_INPUT)
                good = describe_input(sweep, run, object, option->name, path_of(node, i, weights),
                                      error);
        }
    }
    safetensors_close(weights);
    return good;
}

static bool describe_stage(Sweep *sweep, Run *run, size_t stage, cJSON *all, LoomError *error)
{
    Plan *plan = sweep_load_stage(sweep, stage, run->settings[stage], NULL, error);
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
    bool good = add_dependency(sweep, run, own_program(), all, error);
    for (size_t i = 0; good && i < sweep->depends.count; i++)
        good = add_dependency(sweep, run, sweep->depends.items[i], all, error);
    for (size_t stage = 0; good && stage < sweep->stage_count; stage++)
        good = describe_stage(sweep, run, stage, all, error);
    char *text = good ? cJSON_PrintUnformatted(all) : NULL;
    cJSON_Delete(all);
    if (text)
        memcpy(key, digest_of_text(text).text, SWEEP_KEY_BYTES);
    free(text);
    return good && (text || loom_fail(error, "out of memory"));
}

bool run_set_key(Sweep *sweep, Run *run, LoomError *error)
{
    return find_key(sweep, run, run->key, error);
}

bool run_check_key(Sweep *sweep, Run *run, LoomError *error)
{
    char key[SWEEP_KEY_BYTES];
    return inputs_check(sweep, run, error) && find_key(sweep, run, key, error) &&
           (strcmp(key, run->key) == 0 ||
            loom_fail(error, "a graph has changed since the sweep began; start it again"));
}
