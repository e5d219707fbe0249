#include "sweep/sweep.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void leave_to_arena(void *item)
{
    (void)item;
}

void sweep_free(Sweep *sweep)
{
    if (!sweep)
        return;
    for (size_t i = 0; i < sweep->runs.count; i++) {
        cJSON_Delete(sweep->runs.items[i].result);
        free(sweep->runs.items[i].inputs.items);
    }
    free(sweep->runs.items);
    free(sweep->variants.items);
    free(sweep->inputs.items);
    free(sweep->parameters.items);
    tdestroy(sweep->known_files, leave_to_arena);
    cJSON_Delete(sweep->documents);
    arena_free(&sweep->arena);
    free(sweep);
}

Plan *sweep_load_stage(const Sweep *sweep, size_t stage, TextList settings, bool *used,
                       LoomError *error)
{
    PlanRequest request = {.settings = settings,
                           .plugins = sweep->plugins,
                           .plugin_policy = {.only_read = true, .runs_python = sweep->runs_python},
                           .used = used};
    return plan_load(sweep->stages[stage].graph, &request, error);
}

Assignment *assignments_find(Assignments assignments, const char *name)
{
    for (size_t i = 0; i < assignments.count; i++)
        if (strcmp(assignments.items[i].name, name) == 0)
            return &assignments.items[i];
    return NULL;
}

Run *sweep_run_in_turn(const Sweep *sweep, size_t turn)
{
    size_t cases = sweep->runs.count / sweep->seeds;
    return &sweep->runs.items[turn % cases * sweep->seeds + turn / cases];
}

RunName run_name(const Sweep *sweep, const Run *run)
{
    const char *variant = sweep->variants.items[run->variant].name;
    RunName name;
    snprintf(name.text, sizeof name.text, "%.250s%s%s%.80s%sseed %" PRIu64, variant,
             *variant ? ", " : "", run->level ? "level " : "", run->level ? run->level : "",
             run->level ? ", " : "", run->seed);
    return name;
}
