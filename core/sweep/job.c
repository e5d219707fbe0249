#include "sweep/job.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "datasets/folder.h"
#include "sweep/inputs.h"
#include "sweep/key.h"
#include "sweep/reads.h"
#include "sweep/results.h"
#include "sweep/shell_line.h"
#include "sweep/warnings.h"

#define STATS ".stats.json"
#define COMPLAINT "\nevloom: "

enum {
    OWN_WORDS = 10 /* of a command, beside its plugins and settings, and with its NULL */
};

static void remove_matching(const Sweep *sweep, const Run *run, const char *pattern)
{
    DIR *folder = opendir(run_path(sweep, run, NULL).text);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (name_matches(entry->d_name, pattern))
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

static const char *with_folder(const char *word, const char *folder, Arena *arena, LoomError *error)
{
    const char *mark = strstr(word, RUN_FOLDER);
    const char *rest = mark ? with_folder(mark + strlen(RUN_FOLDER), folder, arena, error) : NULL;
    if (!mark)
        return word;
    return rest ? arena_printf(arena, error, "%.*s%s%s", (int)(mark - word), word, folder, rest)
                : NULL;
}

/* The words of the next stage's command, which end with NULL. */
static const char **command_of(const Job *job, const Sweep *sweep, Arena *arena, LoomError *error)
{
    const Run *run = job->run;
    size_t stage = result_stages(run), count = 0;
    TextList settings = run->settings[stage];
    const char **words = arena_alloc(
        arena, (settings.count + sweep->plugins.count + OWN_WORDS) * sizeof *words, error);
    if (!words)
        return NULL;
    words[count++] = "evloom";
    words[count++] = "run";
    words[count++] = "--alone";
    words[count++] = arena_printf(arena, error, "--threads=%d", job->threads);
    words[count++] = arena_printf(arena, error, "--stats=%s", run_path(sweep, run, STATS).text);
    for (size_t i = 0; i < sweep->plugins.count; i++)
        if (run_uses_plugin(sweep, run, sweep->plugins.items[i]))
            words[count++] = arena_printf(arena, error, "--plugin=%s", sweep->plugins.items[i]);
    words[count++] = "--";
    words[count++] = sweep->stages[stage].graph;
    for (size_t i = 0; i < settings.count; i++)
        words[count++] =
            with_folder(settings.items[i], run_path(sweep, run, NULL).text, arena, error);
    if (run->trains[stage]) { /* from a checkpoint if there is one, and else afresh */
        words[count++] = "train.resume=true";
        words[count++] = "train.overwrite=true";
    }
    while (count && words[count - 1])
        count--;
    return count ? NULL : words;
}

/* posix_spawn() cannot tie a child's life to its parent's. */
static pid_t spawn(const char *const *words, int log, const char *reads)
{
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(nothing, STDIN_FILENO) >= 0 && dup2(log, STDOUT_FILENO) >= 0 &&
        dup2(log, STDERR_FILENO) >= 0 && setenv(READS_VARIABLE, reads, true) == 0)
        execv(own_program(), (char *const *)words);
    _exit(127);
}

static JobState end(Job *job, JobState state)
{
    close(job->log);
    *job = (Job){0};
    return state;
}

static JobState fail(Job *job, const Sweep *sweep, bool forget, LoomError *error)
{
    if (forget)
        remove_matching(sweep, job->run, "!(log)");
    result_add_failure(sweep, job->run, error->text, forget, &(LoomError){0});
    return end(job, JOB_FAILED);
}

static JobState start_stage(Job *job, const Sweep *sweep, LoomError *error)
{
    if (result_is_whole(sweep, job->run)) {
        remove_matching(sweep, job->run, "*.checkpoint");
        return end(job, JOB_FINISHED);
    }
    remove_matching(sweep, job->run, "@(.*.part|" STATS ")");
    job->stage_offset = lseek(job->log, 0, SEEK_END);
    Arena arena = {0};
    const char **words = command_of(job, sweep, &arena, error);
    const char *line = words ? shell_line(words, &arena, error) : NULL;
    if (line)
        dprintf(job->log, "$ %s\n", line);
    RunPath reads = run_path(sweep, job->run, READS_FILE);
    bool started = line && reads_begin(sweep, job->run, error) &&
                   ((job->child = spawn(words, job->log, reads.text)) > 0 ||
                    fail_errno(error, "cannot start a process"));
    arena_free(&arena);
    return started ? JOB_RUNNING : fail(job, sweep, false, error);
}

JobState job_begin(Job *job, Sweep *sweep, Run *run, int threads, LoomError *error)
{
    RunPath log = run_path(sweep, run, "log");
    mkdir(run_path(sweep, run, NULL).text, 0777);
    int file = open(log.text, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0) {
        fail_errno(error, "cannot write %.800s", log.text);
        return JOB_FAILED;
    }
    *job = (Job){.run = run, .log = file, .threads = threads};
    /* Where a file system has no locks, shards still keep to their own runs. */
    if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return end(job, JOB_ELSEWHERE);
    result_read(sweep, run);
    if (!result_is_whole(sweep, run) && !run_check_key(sweep, run, error))
        return fail(job, sweep, false, error);
    if (!result_is_whole(sweep, run) && !reads_check(sweep, run, &(LoomError){0})) {
        remove_matching(sweep, run, "!(log)"); /* its stages and checkpoints are stale */
        result_read(sweep, run);
    }
    return start_stage(job, sweep, error);
}

static void explain(const Job *job, const Sweep *sweep, int status, LoomError *error)
{
    char tail[2 * sizeof error->text] = "";
    off_t start = lseek(job->log, 0, SEEK_END) - (off_t)sizeof tail + 1;
    ssize_t length = pread(job->log, tail, sizeof tail - 1, MAX(start, 0));
    tail[MAX(length, 1) - 1] = '\0';
    const char *last = NULL;
    for (const char *at = tail; (at = strstr(at, COMPLAINT)); at++)
        last = at + strlen(COMPLAINT);
    if (WIFSIGNALED(status))
        loom_fail(error, "it was ended by signal %d (%s)", WTERMSIG(status),
                  sigdescr_np(WTERMSIG(status)));
    else if (last && !strchr(last, '\n'))
        loom_fail(error, "%s", last);
    else
        loom_fail(error, "it ended with status %d; see %.800s", WEXITSTATUS(status),
                  run_path(sweep, job->run, "log").text);
    if (sweep->stage_count > 1)
        loom_fail_in(error, "%s", sweep->stages[result_stages(job->run)].name);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + 1e-6 * (double)time.tv_usec;
}

JobState job_continue(Job *job, Sweep *sweep, int status, const struct rusage *usage,
                      LoomError *error)
{
    if (!run_check_key(sweep, job->run, error) || !reads_check(sweep, job->run, error))
        return fail(job, sweep, true, error);
    if (status != 0) {
        explain(job, sweep, status, error);
        return fail(job, sweep, false, error);
    }
    cJSON *warnings = warnings_in_log(run_path(sweep, job->run, "log").text, job->stage_offset);
    if (!result_add_stage(sweep, job->run, run_path(sweep, job->run, STATS).text,
                          seconds_of(usage->ru_utime) + seconds_of(usage->ru_stime), warnings,
                          error))
        return fail(job, sweep, false, error);
    return start_stage(job, sweep, error);
}

void job_abandon(Job *job)
{
    kill(job->child, SIGKILL);
    waitpid(job->child, NULL, 0);
    end(job, JOB_FAILED);
}
