#include "graph/placement.h"

#include <string.h>

#include "graph/draft.h"
#include "graph/nearest.h"
#include "graph/options.h"
#include "graph/patterns.h"

static const LoomOption run_options[] = {
    LOOM_TEXT(Placement, key, "key", "", "the file that `evloom keys` made"),
    LOOM_INTEGER(Placement, port, "port", "", "at which the first process is found", .min = 1,
                 .max = 65535),
    LOOM_INTEGER(Placement, min_port, "min_port", "", "the lowest for edges", .min = 1,
                 .max = 65535),
    LOOM_INTEGER(Placement, max_port, "max_port", "", "the highest", .min = 1, .max = 65535),
    LOOM_DURATION(Placement, wait_us, "wait", "60s", "how long a process waits for the others",
                  .min = 1e3, .max = 86400e6),
    {0},
};

static const LoomOption process_options[] = {
    LOOM_TEXT(PlacedProcess, host, "host", "", "the name or address at which it listens"),
    LOOM_TEXT(PlacedProcess, nodes, "nodes", "", "names or shell patterns"),
    {0},
};

static const LoomNodeType run_type = {.name = "a placement", .options = run_options};
static const LoomNodeType process_type = {.name = "a process", .options = process_options};

/* ---- The file ---- */

/* A list becomes its items between commas. */
static const char *copy_text(Plan *plan, Place value, LoomError *error)
{
    const char *all = "";
    FOR_ONE_OR_MANY (item, value) {
        const char *text = place_text(item, error);
        all = text ? arena_printf(&plan->arena, error, "%s%s%s", all, *all ? "," : "", text) : NULL;
        if (!all)
            return NULL;
        if (strlen(all) > PLAN_MAX_TEXT) {
            PLACE_FAIL(value, error, "it is longer than the limit of %d bytes", PLAN_MAX_TEXT);
            return NULL;
        }
    }
    return all;
}

static bool read_option(Plan *plan, const LoomNodeType *type, Place member, void *state,
                        LoomError *error)
{
    int row = option_find(type, member.item->string, error);
    if (row < 0)
        return place_blame(member, error);
    const char *text = copy_text(plan, member, error);
    return text &&
           (option_parse(&type->options[row], text, state, error) || place_blame(member, error));
}

static bool read_process(Plan *plan, Placement *placement, Place place, LoomError *error)
{
    if (placement->process_count == PLACEMENT_MAX_PROCESSES)
        return PLACE_FAIL(place, error, "more than %d processes", PLACEMENT_MAX_PROCESSES);
    PlacedProcess *process = &placement->processes[placement->process_count++];
    if (!check_name(place.item->string, place, error) ||
        !place_expect(place, cJSON_Object, "an object", error) ||
        !(process->name = arena_printf(&plan->arena, error, "%s", place.item->string)))
        return false;
    FOR_MEMBERS (member, place)
        if (!read_option(plan, &process_type, member, process, error))
            return false;
    if (process->host && strchr(process->host, ':'))
        return PLACE_FAIL(place_member(place, "host"), error,
                          "expected a name or an IPv4 address; the port has a key of its own");
    return patterns_check(process->nodes, plan, error) ||
           place_blame(place_member(place, "nodes"), error);
}

static bool read_placement(Plan *plan, Placement *placement, Place file, LoomError *error)
{
    Place processes = place_member(file, "processes");
    if (!place_expect(file, cJSON_Object, "an object", error) ||
        !place_expect(processes, cJSON_Object, "an object", error))
        return false;
    FOR_MEMBERS (member, file)
        if (member.item != processes.item && strcmp(member.item->string, "about") != 0 &&
            !read_option(plan, &run_type, member, placement, error))
            return false;
    FOR_MEMBERS (member, processes)
        if (!read_process(plan, placement, member, error))
            return false;
    return (placement->min_port <= placement->max_port &&
            !placement->min_port == !placement->max_port) ||
           PLACE_FAIL(file, error, "min_port and max_port go together, the lower first");
}

/* ---- The nodes ---- */

int placement_find(const Placement *placement, const char *name, LoomError *error)
{
    Nearest nearest = {.wanted = name};
    for (int index = 0; index < placement->process_count; index++) {
        if (strcmp(placement->processes[index].name, name) == 0)
            return index;
        nearest_offer(&nearest, placement->processes[index].name);
    }
    nearest_fail(&nearest, error, "there is no process \"%.100s\"", name);
    return -1;
}

static void list_processes(const Plan *plan, Placement *placement)
{
    for (int node = 0; !placement->process_count && node < plan->node_count; node++)
        if (!*plan->nodes[node].process)
            placement->processes[placement->process_count++].name = "main";
    for (int node = 0; node < plan->node_count; node++) {
        const char *name = plan->nodes[node].process;
        LoomError unknown;
        if (*name && placement_find(placement, name, &unknown) < 0)
            placement->processes[placement->process_count++].name = name;
    }
}

/* The process that claims the node, else the one that the graph names, else the first. */
static int process_of(const Placement *placement, const PlanNode *node, LoomError *error)
{
    const PlacedProcess *processes = placement->processes;
    int found = -1;
    for (int index = 0; index < placement->process_count; index++) {
        if (!patterns_match(processes[index].nodes, node->name))
            continue;
        if (found >= 0) {
            loom_fail(error, "both \"%s\" and \"%s\" claim it", processes[found].name,
                      processes[index].name);
            return -1;
        }
        found = index;
    }
    return found >= 0       ? found
           : *node->process ? placement_find(placement, node->process, error)
                            : 0;
}

static bool move_nodes(Plan *plan, const Placement *placement, LoomError *error)
{
    bool used[PLACEMENT_MAX_PROCESSES] = {true};
    for (PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
        int index = process_of(placement, node, error);
        if (index < 0)
            return loom_fail_in(error, "node %s", node->name);
        node->process = index ? placement->processes[index].name : "";
        used[index] = true;
    }
    plan->placed = true;
    for (int index = 0; index < placement->process_count; index++)
        if (!used[index])
            return loom_fail(error, "the process \"%s\" has no nodes, which only the first may",
                             placement->processes[index].name);
    return true;
}

static bool read_file(Plan *plan, Placement *placement, const char *path, LoomError *error)
{
    size_t budget = SOURCE_MAX_BYTES;
    cJSON *root = source_read(path, &budget, error);
    bool read = root && read_placement(plan, placement, (Place){path, root, root}, error);
    cJSON_Delete(root);
    return read;
}

Placement *placement_apply(Plan *plan, const char *path, LoomPlacement rule, LoomError *error)
{
    const char *const unset[sizeof run_options / sizeof *run_options] = {0};
    Placement *placement = arena_alloc(&plan->arena, sizeof *placement, error);
    if (!placement || !options_apply(&run_type, unset, placement, error) ||
        (path && !read_file(plan, placement, path, error)))
        return NULL;
    if (rule != LOOM_PLACE_AS_DRAWN && placement->process_count) {
        loom_fail(error, "%s lists the processes, so --place cannot be given too", path);
        return NULL;
    }
    for (PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++)
        if (rule != LOOM_PLACE_AS_DRAWN)
            node->process = rule == LOOM_PLACE_PROCESSES ? node->name : "";
    if (!placement->process_count)
        list_processes(plan, placement);
    if (move_nodes(plan, placement, error))
        return placement;
    loom_fail_in(error, "%s", path ? path : "the placement");
    return NULL;
}
