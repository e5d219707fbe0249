/* A graph, checked and flattened: no parameters, includes or conditions are left in it. */
#ifndef GRAPH_PLAN_H
#define GRAPH_PLAN_H

#include <evloom/node.h>

#include "base/memory.h"
#include "graph/catalog.h"

enum {
    PLAN_MAX_NODES = 256,
    PLAN_MAX_EDGES = 1024,
    PLAN_MAX_PARAMETERS = 128,
    PLAN_MAX_TEXT = 8192, /* bytes in a value */
    PLAN_MAX_NAME = 63,   /* bytes in the name of a node or a process */
    PLAN_MAX_REPLICAS = 64,
    PLAN_MAX_WARNINGS = 8, /* later ones are dropped */
    PLAN_LOOSE = -1,
};

typedef struct {
    const char *name; /* letters, digits, '_' and '-' */
    const LoomNodeType *type;
    const char *process; /* "" for the main one */
    /* For each row of the option table, its checked text; NULL where it was not given. */
    const char **values;
    int input_count, output_count;
    int input_edges[LOOM_MAX_PORTS]; /* for each input, its first edge, or PLAN_LOOSE */
    /* It is copy `replica` of `replicas`, and takes the messages of that remainder. */
    int replica, replicas;
    const char *origin, *origin_process; /* the two names without a copy's number */
} PlanNode;

/*
 * `from` and `to` index the nodes, and from < to. An output has any number of edges. An input has
 * one, or one from each replica that it meets.
 */
typedef struct {
    int from, from_port;
    int to, to_port;
    bool drops; /* in a live stream */
} PlanEdge;

/* Saves one of a node's outputs. */
typedef struct {
    int node, port;
    const char *path;
} PlanTap;

/* One of the graph file's own parameters, for help. */
typedef struct {
    const char *name, *about;
    const char *fallback; /* NULL if required; "" if optional */
} PlanParameter;

/* Read-only once made, so that any thread may use it. */
typedef struct LoomGraph {
    PlanNode nodes[PLAN_MAX_NODES]; /* each comes after all that feed it */
    PlanEdge edges[PLAN_MAX_EDGES];
    PlanTap taps[PLAN_MAX_NODES];
    PlanParameter parameters[PLAN_MAX_PARAMETERS];
    int node_count, edge_count, tap_count, parameter_count;
    const char *about;
    const char *weights; /* a path, or NULL */
    const char *unused;  /* patterns of stored tensors that may go unused, or NULL */
    /* For trained weights: see graph/recall.h. Either may be NULL. */
    const char *recorded, *model;
    uint64_t seed;
    struct {
        double multiply_add, addition;
        const char *text; /* as it was given, or NULL */
    } picojoules;
    /* For each row of train_type's options, as a node's `values`; NULL unless the graph trains. */
    const char **train;
    /* Under `allow_unset`, the parameters and a part's inputs that are lacking; else NULL. */
    const char *unset;
    const char *warnings[PLAN_MAX_WARNINGS]; /* of what is likely to be a mistake in the call */
    int warning_count;
    struct LoomEmbedding *embedding; /* set by loom_embed() before its run begins */
    bool placed;                     /* a placement has moved its nodes */
    /* NULL unless this is one of several processes that were started apart. */
    const struct Placement *placement;
    Catalog catalog;
    Arena arena;
} Plan;

typedef struct {
    const char *const *items;
    size_t count;
} TextList;

/* Whether each is NAME=VALUE, with no name twice. A failure begins with the one at fault. */
bool settings_check(TextList settings, LoomError *error);

/* What a caller adds to a graph. Zeroed, it adds nothing. The plan keeps copies. */
typedef struct {
    TextList settings;          /* NAME=VALUE or NODE.OPTION=VALUE */
    TextList plugins;           /* paths */
    TextList taps;              /* NODE=FILE.npy or NODE.PORT=FILE.npy */
    TextList inputs, outputs;   /* other files of the run, which may not clash with the graph's */
    const LoomCatalog *types;   /* more of them, for a run in one process; they must outlast it */
    PluginPolicy plugin_policy; /* with `only_read`, the plan can be looked at, but not run */
    bool allow_unset; /* parameters may lack values; such a plan can be drawn, but not run */
    /* If not NULL, a setting for a parameter or node that the graph lacks is passed over, and this
     * tells for each setting whether it was used. */
    bool *used;
} PlanRequest;

/*
 * A failure of these two is a mistake in the call or the graph, and says where. A `path` that is
 * not there may name one of the shipped graphs.
 */
Plan *plan_load(const char *path, const PlanRequest *request, LoomError *error);

/* As plan_load(), but with this text in place of the file's own. */
Plan *plan_load_text(const char *path, const char *text, const PlanRequest *request,
                     LoomError *error);

/*
 * Stages in a row, the first a source. If that has boxes on a later port, they pass through each
 * stage that takes boxes. A stage after one without outputs takes only those.
 */
Plan *plan_chain(TextList stages, const PlanRequest *request, LoomError *error);

/* A reader, stages (TYPE or TYPE:OPTION=VALUE,...), and the sink that suits `output`. */
Plan *plan_convert(const char *input, const char *output, TextList stages, int cores,
                   const PlanRequest *request, LoomError *error);

/*
 * The plan as text, to be given to free(). From it another process makes the same plan, with the
 * same indexes and plugins, and without reading any graph file.
 */
char *plan_to_text(const Plan *plan, LoomError *error);
Plan *plan_from_text(const char *text, LoomError *error);

/* Unloads its plugins too. NULL is harmless. */
void plan_free(Plan *plan);

/* The index of the node with this name, or -1. */
int plan_find_node(const Plan *plan, const char *name);

#endif
