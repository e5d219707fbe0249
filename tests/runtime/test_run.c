/* The public header, as a program that embeds a graph uses it. */
#include <evloom/run.h>

#include <dirent.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/program.h"
#include "base/text_file.h"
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

static LoomGraph *load_camera(const char *setting)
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
    LoomGraph *graph = loom_graph_load(scratch_path("graph.json"), &setting, 1, &error);
    MUST(graph);
    return graph;
}

/* Ten hours of a simulated camera, which `stop` cuts short. */
static bool run_until(void (*stop)(LoomRun *), LoomError *cause)
{
    LoomError error;
    LoomGraph *graph = load_camera("camera.duration=36000s");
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

static void abort_when_stuck(void *run, const LoomProgress *progress)
{
    if (progress->seconds > 0.3)
        loom_run_abort(*(LoomRun **)run);
}

TEST(a_run_whose_output_nobody_reads_can_be_aborted_and_leaves_the_signals_alone)
{
    struct sigaction before[NSIG] = {0}, after;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    LoomError error;
    LoomGraph *graph = load_camera("camera.duration=36000s");
    REQUIRE(mkfifo(scratch_path("boxes.jsonl"), 0600) == 0);
    int unread = open(scratch_path("boxes.jsonl"), O_RDONLY | O_NONBLOCK);
    REQUIRE(unread >= 0 && fcntl(unread, F_SETPIPE_SZ, 4096) > 0);
    LoomRun *run = NULL;
    LoomRunSettings how = {.context = &run, .on_progress = abort_when_stuck};
    MUST(run = loom_run_new(graph, &how, &error));
    MUST_FAIL(loom_run_execute(run, &error), "aborted");
    loom_run_free(run);
    loom_graph_free(graph);
    close(unread);
    for (int number = 1; number < NSIG; number++)
        CU_ASSERT(sigaction(number, NULL, &after) || after.sa_handler == before[number].sa_handler);
}

static void write_decimals_with_commas(void)
{
    LoomError error;
    const char *arguments[] = {"localedef", "-i", "de_DE", scratch_path("commas"), NULL};
    Program *program = program_start(arguments, &error);
    MUST(program && program_finish(program, &error));
    program_close(program);
    setenv("LOCPATH", scratch_path(""), true);
    REQUIRE(setlocale(LC_NUMERIC, "commas"));
    unsetenv("LOCPATH");
}

TEST(the_locale_of_the_program_changes_no_file_and_is_left_as_it_was)
{
    write_decimals_with_commas();
    LoomError error;
    LoomGraph *graph = load_camera("camera.duration=0.05s");
    LoomRunSettings how = {.trace = scratch_path("trace.json")};
    LoomRun *run = loom_run_new(graph, &how, &error);
    bool done = run && loom_run_execute(run, &error);
    loom_run_free(run);
    loom_graph_free(graph);
    CU_ASSERT_STRING_EQUAL(localeconv()->decimal_point, ",");
    setlocale(LC_NUMERIC, "C");
    MUST(done);
    char *trace = text_file_read(how.trace, 1 << 20, &error);
    MUST(trace);
    const char *time = strstr(trace, "\"dur\":");
    CU_ASSERT(time && time[strcspn(time, ".,")] == '.');
    free(trace);
}
