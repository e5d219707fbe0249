/* A run as a person sees it: messages, the progress line and Ctrl-C. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/output_file.h"
#include "base/python.h"
#include "base/stop_signals.h"
#include "command.h"
#include "data/confusion.h"
#include "graph/replacing.h"

/* A signal handler has no other way to reach the run. */
static LoomRun *_Atomic signalled_run;
static _Atomic double first_signal_at;
static char last_words[sizeof(LoomError) + 16];
static _Atomic int last_status;

typedef struct {
    bool line_shown;
} Screen;

static void on_signal(int number)
{
    static const char notice[] =
        "\nevloom: finishing what is under way; Ctrl-C again abandons it\n";
    LoomRun *run = signalled_run;
    double now = clock_seconds();
    if (run && first_signal_at == 0) {
        first_signal_at = now;
        loom_run_signal(run, number);
        (void)!write(STDERR_FILENO, notice, sizeof notice - 1);
    } else if (run && now - first_signal_at > 0.05) {
        /* Sooner than that it is the same request: timeout(1) and make pass each one on twice. */
        loom_run_abort(run);
    }
}

static void handle_signals(LoomRun *run)
{
    signalled_run = run;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigset_t heeded = stop_signals_heeded();
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&heeded, number))
            sigaction(number, &action, NULL);
}

static void clear_line(Screen *screen)
{
    if (screen->line_shown)
        fputs("\r\033[K", stderr);
    screen->line_shown = false;
}

static void on_warning(void *context, const char *text)
{
    clear_line(context);
    fprintf(stderr, "evloom: warning: %s\n", text);
}

static void on_news(void *context, const char *text)
{
    clear_line(context);
    fprintf(stderr, "%s\n", text);
}

static Exit status_of_failure(const LoomRun *run)
{
    int number = run ? loom_run_signal_number(run) : 0;
    return number ? EXIT_SIGNALLED + number : EXIT_FAILED;
}

static void on_alarm(int number)
{
    (void)number;
    (void)!write(STDERR_FILENO, last_words, strlen(last_words));
    _exit(last_status);
}

/* A node that is deep in its work must not keep a failed run from ending. */
static void on_failure(void *context, const char *cause)
{
    const unsigned seconds = 3;
    clear_line(context);
    snprintf(last_words, sizeof last_words, "evloom: %s\n", cause);
    last_status = (int)status_of_failure(signalled_run);
    signal(SIGALRM, on_alarm);
    alarm(seconds);
}

static void on_metric(void *context, const char *name, double value)
{
    if (strncmp(name, CONFUSION_FAMILY, strlen(CONFUSION_FAMILY)) == 0)
        return; /* hundreds of cells would push the metrics off the screen */
    clear_line(context);
    /* A count keeps all its digits. */
    fprintf(stderr, "%s: %.*g\n", name, value == floor(value) ? 15 : 6, value);
}

static void put_clock(FILE *line, double seconds)
{
    long whole = (long)MIN(seconds, 1e9);
    if (whole >= 3600)
        fprintf(line, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
    else
        fprintf(line, "%ld:%02ld", whole / 60, whole % 60);
}

static void put_progress(FILE *line, const LoomProgress *progress)
{
    if (progress->share >= 0)
        fprintf(line, "%3.0f%% [%-16.*s] ", 100 * progress->share, (int)(16 * progress->share),
                "================");
    put_clock(line, progress->seconds);
    if (progress->seconds_left >= 0) {
        fputs(", ", line);
        put_clock(line, progress->seconds_left);
        fputs(" left", line);
    }
    if (progress->steps)
        fprintf(line, "  step %lld/%lld loss %.4g rate %.2g", (long long)progress->step,
                (long long)progress->steps, progress->loss, progress->rate);
}

static void on_progress(void *context, const LoomProgress *progress)
{
    Screen *screen = context;
    char text[200] = "";
    FILE *line = progress->seconds < 0.3 ? NULL : fmemopen(text, sizeof text - 1, "w");
    if (!line)
        return;
    put_progress(line, progress);
    fclose(line);
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    fprintf(stderr, "\r%.*s\033[K", size.ws_col ? size.ws_col - 1 : (int)sizeof text, text);
    screen->line_shown = true;
}

static LoomPlacement placement_of(const Call *call)
{
    if (!(call->flags & FLAG_PLACE))
        return LOOM_PLACE_AS_DRAWN;
    return call->place ? LOOM_PLACE_PROCESSES : LOOM_PLACE_THREADS;
}

void divert_printing(const char *plugin)
{
    (void)plugin;
    const int beyond_shells = 10; /* which number their redirections up to 9 */
    int moved = output_files_standard() == STDOUT_FILENO
                    ? fcntl(STDOUT_FILENO, F_DUPFD, beyond_shells)
                    : -1;
    if (moved < 0)
        return;
    output_files_set_standard(moved);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setlinebuf(stdout);
}

Plan *place_plan(Plan *plan, const Call *call, bool alone, LoomError *error)
{
    LoomPlacing placing = {call->placement, call->process, placement_of(call), alone};
    if (plan && loom_graph_place(plan, &placing, error))
        return plan;
    plan_free(plan);
    return NULL;
}

Exit launch(Plan *plan, const Call *call, bool only_start, LoomError *error)
{
    if (!plan || (call->stats && !check_report_replacing(call->stats, error)) ||
        (call->trace && !check_report_replacing(call->trace, error))) {
        plan_free(plan);
        return fail_with(EXIT_WRONG_CALL, error);
    }
    Screen screen = {0};
    for (int i = 0; i < plan->warning_count; i++)
        on_warning(&screen, plan->warnings[i]);
    char results[16];
    snprintf(results, sizeof results, "%d", output_files_standard());
    LoomRunSettings settings = {
        .threads = (int)call->threads,
        .placement = placement_of(call),
        .stats = call->stats,
        .trace = call->trace,
        .patience = (double)call->patience_us * 1e-6,
        .worker_command = (const char *const[]){own_program(), "worker", results, NULL},
        .context = &screen,
        .on_warning = on_warning,
        .on_news = on_news,
        .on_progress = isatty(STDERR_FILENO) ? on_progress : NULL,
        .on_metric = on_metric,
        .on_failure = on_failure,
    };
    log_reads();
    LoomRun *run = loom_run_new(plan, &settings, error);
    if (run)
        handle_signals(run);
    bool done = run && (only_start ? loom_run_check(run, error) : loom_run_execute(run, error));
    alarm(0);
    log_reads();
    signalled_run = NULL;
    clear_line(&screen);
    Exit failure = status_of_failure(run);
    loom_run_free(run);
    plan_free(plan);
    return done ? EXIT_DONE : fail_with(failure, error);
}
