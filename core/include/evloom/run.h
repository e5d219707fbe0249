/* Running a graph from a program. Nodes and callbacks run in the C locale. */
#ifndef EVLOOM_RUN_H
#define EVLOOM_RUN_H

#include <evloom/node.h>

#pragma GCC visibility push(default)

#define LOOM_VERSION "0.2.0"

/* A graph that has been loaded and checked. */
typedef struct LoomGraph LoomGraph;

/* As on the command line: a path or a shipped graph's name, and NAME=VALUE or NODE.OPTION=VALUE. */
LoomGraph *loom_graph_load(const char *path, const char *const *settings, size_t count,
                           LoomError *error);

/* NULL is harmless. */
void loom_graph_free(LoomGraph *graph);

typedef enum {
    LOOM_PLACE_AS_DRAWN,  /* by each node's `process` key */
    LOOM_PLACE_THREADS,   /* all nodes in the caller's process */
    LOOM_PLACE_PROCESSES, /* a process for each node */
} LoomPlacement;

/* Zeroed, it places a graph only under srun or mpirun, where each rank takes its process. */
typedef struct {
    const char *file;    /* a placement file, or NULL */
    const char *process; /* the only one to run here, or NULL; the others are started likewise */
    LoomPlacement rule;  /* for a graph whose processes no file lists */
    bool alone;          /* take no notice of srun and mpirun */
} LoomPlacing;

/* Spreads a graph over hosts, as docs/distributing.md describes. Call it once at most. */
bool loom_graph_place(LoomGraph *graph, const LoomPlacing *placing, LoomError *error);

typedef struct {
    double seconds;
    double share;        /* from 0 to 1; negative while unknown */
    double seconds_left; /* negative while unknown */
    int64_t step, steps; /* finished and planned; these and the rest are 0 unless it trains */
    double loss;         /* smoothed over the latest steps */
    double rate;
} LoomProgress;

/* Zeroed, these are the defaults. Callbacks may be NULL, and come on the thread that executes. */
typedef struct {
    int threads; /* 0 for all the cores that the process may use */
    LoomPlacement placement;
    const char *stats, *trace; /* paths, or NULL */
    double patience;           /* seconds for which a process may be stopped or cut off; 0 for 5 */
    /*
     * A program and its arguments, ending with NULL, that calls loom_work(). NULL stands for
     * {"evloom", "worker"}, found on PATH.
     */
    const char *const *worker_command;
    int (*worker_main)(void); /* ignored; workers always run `worker_command` */

    void *context;
    void (*on_warning)(void *context, const char *text);
    void (*on_news)(void *context, const char *text); /* a validation's result, a node's note */
    void (*on_progress)(void *context, const LoomProgress *progress); /* ten a second at most */
    void (*on_metric)(void *context, const char *name, double value); /* each one, at the end */
    /* The run has failed, and will return once its nodes have, which a slow one may delay. */
    void (*on_failure)(void *context, const char *cause);
} LoomRunSettings;

/* One use of a graph: either loom_run_execute() or loom_run_check(), once. */
typedef struct LoomRun LoomRun;

/* The graph, and all that the settings point to, must outlast the run. */
LoomRun *loom_run_new(const LoomGraph *graph, const LoomRunSettings *settings, LoomError *error);

/* Returns once every node has finished, or one has failed: the cause then begins with its name. */
bool loom_run_execute(LoomRun *run, LoomError *error);

/* Starts every node and stops it again. No message flows and no file is left. */
bool loom_run_check(LoomRun *run, LoomError *error);

/*
 * Ends the sources early; the rest drains, outputs are completed and the run succeeds. Training
 * ends with a checkpoint after the step in hand. Safe in a signal handler and on any thread.
 */
void loom_run_interrupt(LoomRun *run);

/*
 * The same, for a handler of this signal, but a part never passes for the whole: unless its sources
 * are live, the run fails once it has drained, and replaces no output. Training keeps its files.
 */
void loom_run_signal(LoomRun *run, int number);

/* The first signal that any process of the run was given, or 0. */
int loom_run_signal_number(const LoomRun *run);

/* Fails the run at once; unfinished outputs are removed. As safe as loom_run_interrupt(). */
void loom_run_abort(LoomRun *run);

/* NULL is harmless. */
void loom_run_free(LoomRun *run);

/*
 * The whole work of a process that a run has started. If the run fails and a node is
 * slow to stop, SIGALRM ends the process.
 */
bool loom_work(LoomError *error);

/* ---- Pushing events into a graph, and receiving what it makes of them ------------------------ */

/* A run on threads of its own, with the nodes program_source and program_sink. */
typedef struct LoomEmbedding LoomEmbedding;

typedef struct {
    LoomRunSettings run;
    LoomSensor sensor; /* of the events that will be pushed */
    /*
     * Gets each message that reaches a program_sink, on that node's thread, with `run.context`. A
     * blank has no data. The message lasts until it returns. It must not push, finish or free.
     */
    void (*on_message)(void *context, const char *node, const LoomStream *stream,
                       const LoomMessage *message);
} LoomEmbeddingSettings;

/* The graph must outlast it, and serve no other run meanwhile. One thread at a time may use it. */
LoomEmbedding *loom_embed(LoomGraph *graph, const LoomEmbeddingSettings *settings,
                          LoomError *error);

/*
 * Returns once the events have been copied, and so waits while the graph is behind. Refuses them
 * all if one is off the sensor, and then the run goes on. Fails with the run's cause if that has.
 */
bool loom_embedding_push(LoomEmbedding *embedding, const LoomEvents *events, LoomError *error);

/* Ends the stream, and returns once its last message has been received. */
bool loom_embedding_finish(LoomEmbedding *embedding, LoomError *error);

/* Abandons the run unless it has finished. NULL is harmless. */
void loom_embedding_free(LoomEmbedding *embedding);

#pragma GCC visibility pop

#endif
