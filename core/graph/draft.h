/* A graph while it is being put together, with the place where each piece was written. */
#ifndef GRAPH_DRAFT_H
#define GRAPH_DRAFT_H

#include "graph/plan.h"
#include "graph/source.h"

typedef struct {
    const char *text; /* NULL if not given */
    bool pending;     /* it waits for a parameter, and so cannot be checked */
    Place place;
    const char *replaces; /* what the graph spelt out, where a setting took its place */
    const char *setting;  /* the NAME=VALUE whose text it is, by way of a parameter */
} Value;

/* Whether a graph file spells it out, rather than a parameter or a setting. */
bool value_is_literal(Value value);

typedef struct {
    const char *name, *process;
    const LoomNodeType *type;
    Place place;
    Value *values; /* one for each option */
    Value replicas;
    const char
        *stage; /* the node or include that gave them, after which their processes are named */
    int input_edges[LOOM_MAX_PORTS];
    unsigned open_inputs; /* bits for those that a part leaves to whoever includes it */
    bool recorded;
} DraftNode;

/* A file that the run reads or writes. */
typedef struct FileUse {
    const char *path;
    bool written;
    Place place;
    struct FileUse *next;
} FileUse;

/* Its texts and places must last until it is finished; the plan keeps copies. */
typedef struct {
    Plan *plan;
    DraftNode nodes[PLAN_MAX_NODES]; /* as written, which is how the edges index them */
    PlanEdge edges[PLAN_MAX_EDGES];
    Place edge_places[PLAN_MAX_EDGES];
    int node_count, edge_count;
    DraftNode train; /* without a type unless the graph trains */
    Value weights, seed, unused, picojoules;
    cJSON *recalled; /* from recall_read(), or NULL */
    FileUse *files;
    PluginPolicy plugin_policy;
    Arena arena;
} Draft;

/* Loads the request's plugins. */
Draft *draft_new(const PlanRequest *request, LoomError *error);

/* Frees the plan too, unless draft_finish() has returned it. NULL is harmless. */
void draft_free(Draft *draft);

/* Adds to the plan's warnings. */
__attribute__((format(printf, 2, 3))) void draft_warn(Draft *draft, const char *format, ...);

/* Passes if the name may be a node's, a process's, a port's or a parameter's. */
bool check_name(const char *name, Place place, LoomError *error);

DraftNode *draft_add_node(Draft *draft, const char *name, const LoomNodeType *type, Place place,
                          LoomError *error);

/* NULL if there is none. */
DraftNode *draft_find_node(Draft *draft, const char *name);

/* Makes the graph one that trains. */
DraftNode *draft_add_training(Draft *draft, Place place, LoomError *error);

/* A later value replaces an earlier one. */
bool draft_set_option(DraftNode *node, const char *name, Value value, LoomError *error);

/* Saying the same edge twice is harmless. */
bool draft_connect(Draft *draft, PlanEdge edge, Place place, LoomError *error);

bool draft_use_file(Draft *draft, const char *path, bool written, Place place, LoomError *error);

bool draft_add_plugin(Draft *draft, const char *path, Place place, LoomError *error);

/* One NAME=VALUE argument, where the name may be NODE.OPTION. */
typedef struct {
    const char *node; /* NULL without one */
    const char *name;
    Value value;
} Setting;

/* One for each text, with no name twice. */
Setting *draft_parse_settings(Draft *draft, TextList texts, LoomError *error);

/* Whether a setting may name it: a node, or "train" if the graph trains. */
bool draft_has_node(Draft *draft, const char *name);

/* The value of the whole run that a setting without a node may name, such as `seed`; or NULL. */
Value *draft_run_value(Draft *draft, const char *name);

/* Applies a setting that names a node. */
bool draft_apply_setting(Draft *draft, const Setting *setting, LoomError *error);

/* Adds the request's taps and outputs, checks the whole, and hands over the plan. */
Plan *draft_finish(Draft *draft, const PlanRequest *request, LoomError *error);

#endif
