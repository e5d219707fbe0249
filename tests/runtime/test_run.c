/* The public header, as a program that embeds a graph uses it. */
#include <evloom/run.h>

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "support/suite.h"

typedef struct {
    LoomRun *run;
    void (*stop)(LoomRun *run);
    LoomProgress progress;
} Watcher;

static void stop_once_under_way(void *context, const LoomProgress *progress)
{
    Watcher *watcher = context;
    watcher->progress = *progress;
    if (progress->share > 0)
        watcher->stop(watcher->run);
}

static int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* Ten hours of a simulated camera, which `stop` cuts short. */
static bool run_until(void (*stop)(LoomRun *), LoomError *cause)
{
    FILE *file = fopen(scratch_path("graph.json"), "w");
    REQUIRE(file);
    fprintf(file,
            "{\"nodes\": {\"camera\": {\"type\": \"simulated_camera\"},"
            " \"save\": {\"type\": \"box_writer\", \"path\": \"%s\"}},"
            " \"edges\": [\"camera -> save\"]}",
            scratch_path("boxes.jsonl"));
    fclose(file);
    LoomError error;
    const char *settings[] = {"camera.duration=36000s"};
    LoomGraph *graph = loom_graph_load(scratch_path("graph.json"), settings, 1, &error);
    MUST(graph);
    int descriptors = open_descriptors();
    Watcher watcher = {.stop = stop};
    LoomRunSettings how = {.context = &watcher, .on_progress = stop_once_under_way};
    MUST(watcher.run = loom_run_new(graph, &how, &error));
    bool done = loom_run_execute(watcher.run, cause);
    loom_run_free(watcher.run);
    loom_graph_free(graph);
    CU_ASSERT(watcher.progress.share > 0 && watcher.progress.seconds_left > 0);
    CU_ASSERT_EQUAL(open_descriptors(), descriptors);
    return done;
}

TEST(an_aborted_run_leaves_nothing_and_an_interrupted_one_its_output)
{
    LoomError error;
    MUST_FAIL(run_until(loom_run_abort, &error), "aborted");
    CU_ASSERT(access(scratch_path("boxes.jsonl"), F_OK) != 0);
    MUST(run_until(loom_run_interrupt, &error));
    CU_ASSERT(access(scratch_path("boxes.jsonl"), F_OK) == 0);
}
