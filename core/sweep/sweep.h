/* A sweep file, worked out into its runs. */
#ifndef SWEEP_SWEEP_H
#define SWEEP_SWEEP_H

#include "base/list.h"
#include "base/python.h"
#include "datasets/digest.h"
#include "graph/plan.h"
#include "graph/source.h"

enum {
    SWEEP_MAX_RUNS = 20000,
    SWEEP_MAX_STAGES = 8,
    SWEEP_MAX_SETTINGS = 64, /* in one "with", and in a method together with its grids */
    SWEEP_MAX_METRICS = 8,   /* on the page */
    SWEEP_KEY_BYTES = sizeof(Digest),
};

/* Stands for a run's own folder until it starts, since the folder's name depends on the rest. */
#define RUN_FOLDER "${run}"

/* A NAME=VALUE for the graphs. */
typedef struct {
    const char *name, *text;
    Place place;
    bool used; /* by some graph */
} Assignment;

typedef struct {
    Assignment *items;
    size_t count;
} Assignments;

/* One of the graphs that a run goes through. */
typedef struct {
    const char *name, *graph;
    Place place;
    Assignments with;
} Stage;

typedef struct {
    Assignments varied; /* by its method, level and grids */
    const char *level;  /* NULL without one */
    size_t variant;
    uint64_t seed;
    TextList settings[SWEEP_MAX_STAGES]; /* all that each stage gets */
    bool trains[SWEEP_MAX_STAGES];
    LIST(size_t) inputs;       /* indexes into the sweep's */
    char key[SWEEP_KEY_BYTES]; /* a digest of all that decides its result */
    cJSON *result;             /* NULL until something is known */
} Run;

/* A method at one point of the grids. Its runs are adjacent: by level, then by seed. */
typedef struct {
    const char *name;
    size_t first_run;
    size_t levels; /* 0 if it runs once for each seed */
    bool baseline;
} Variant;

/* A file or folder that runs read. */
typedef struct {
    const char *path;
    Digest digest; /* of the contents */
    Digest stamp;  /* of sizes and times, which is quick to take again */
} Input;

/* What the page shows. Any text may be NULL. */
typedef struct {
    const char *title, *about;
    const char *metrics[SWEEP_MAX_METRICS];
    size_t metric_count;
    const char *against, *axis; /* the curves' metric across, and its caption */
    const char *cost;           /* the subsampler's node */
    const char *cases;          /* the heading over what has no curve */
    const char *baselines;      /* methods' names or shell patterns, between commas */
    const char *reference;      /* the method that is a level line on the chart */
} ReportSettings;

typedef struct {
    const char *name; /* as the caller wrote it */
    const char *path, *folder;
    TextList given, plugins, depends;
    bool runs_python; /* as a PluginPolicy does */
    Stage stages[SWEEP_MAX_STAGES];
    size_t stage_count;
    Assignments with;
    size_t seeds;
    LIST(Variant) variants;
    LIST(Run) runs;
    LIST(Input) inputs;
    void *known_files; /* a tree of tsearch(), with the digests of what runs turned out to read */
    LIST(PlanParameter) parameters;
    ReportSettings report;
    cJSON *documents; /* places point into them */
    Arena arena;
} Sweep;

/*
 * Reads the file and lists its runs. Of the request it takes the settings and plugins. All must
 * outlast the sweep; under `allow_unset` it stops at the parameters. A failure says where.
 */
Sweep *sweep_load(const char *path, const PlanRequest *request, LoomError *error);

/* NULL is harmless. */
void sweep_free(Sweep *sweep);

/* A stage's graph with these settings, for plan_free(). `used` is as in a PlanRequest. */
Plan *sweep_load_stage(const Sweep *sweep, size_t stage, TextList settings, bool *used,
                       LoomError *error);

Assignment *assignments_find(Assignments assignments, const char *name);

/* The runs in the order in which they are made: seed by seed, so that early results cover all. */
Run *sweep_run_in_turn(const Sweep *sweep, size_t turn);

typedef struct {
    char text[400];
} RunName;

/* "density, level 0.25, seed 1" */
RunName run_name(const Sweep *sweep, const Run *run);

#endif
