#include "sweep/report.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "sweep/inputs.h"
#include "sweep/metrics.h"

static bool write_file(Sweep *sweep, const char *name,
                       bool (*fill)(Sweep *, OutputFile *, LoomError *), LoomError *error)
{
    const char *path = arena_printf(&sweep->arena, error, "%s/%s", sweep->folder, name);
    OutputFile *file = path ? output_file_open(path, error) : NULL;
    bool written = file && fill(sweep, file, error);
    output_file_close(file);
    return written;
}

static bool move_report(Sweep *sweep, const char **earlier, LoomError *error)
{
    static const char *const names[] = {SWEEP_TABLE, SWEEP_PAGE};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *from = arena_printf(&sweep->arena, error, "%s/%s", sweep->folder, names[i]);
        struct stat status;
        if (!from || stat(from, &status) != 0)
            continue;
        if (!*earlier) {
            char date[32];
            strftime(date, sizeof date, "%F", localtime_r(&status.st_mtime, &(struct tm){0}));
            int number = 0;
            do
                *earlier = arena_printf(&sweep->arena, error, "%s/earlier-%s-%d", sweep->folder,
                                        date, ++number);
            while (*earlier && mkdir(*earlier, 0777) != 0 && errno == EEXIST);
        }
        const char *to =
            *earlier ? arena_printf(&sweep->arena, error, "%s/%s", *earlier, names[i]) : NULL;
        if (!to || rename(from, to) != 0)
            return to && fail_errno(error, "cannot move %.800s", from);
    }
    return true;
}

/* The folder's mark holds the digest of the program that wrote the report. */
static bool keep_earlier_report(Sweep *sweep, int mark, const char **earlier, LoomError *error)
{
    const Digest *program = &sweep->inputs.items[inputs_find(sweep, own_program())].digest;
    Digest writer = {0};
    size_t bytes = sizeof writer.text - 1;
    if (pread(mark, writer.text, bytes, 0) < 0 || strcmp(writer.text, program->text) == 0)
        return true;
    return move_report(sweep, earlier, error) &&
           (pwrite(mark, program->text, bytes, 0) > 0 ||
            fail_errno(error, "cannot write in %.800s", sweep->folder));
}

/* Shards take turns, so that the last report to be written has every result. */
bool sweep_report(Sweep *sweep, const char **earlier, LoomError *error)
{
    *earlier = NULL;
    const char *mark = arena_printf(&sweep->arena, error, "%s/" SWEEP_MARK, sweep->folder);
    if (!mark)
        return false;
    int turn = open(mark, O_RDWR | O_CLOEXEC);
    if (turn >= 0)
        flock(turn, LOCK_EX);
    /* A misspelt metric still leaves the table, which has them all. */
    bool named = metrics_gather(sweep, error);
    bool written = keep_earlier_report(sweep, turn, earlier, error) &&
                   write_file(sweep, SWEEP_TABLE, sweep_write_table, error) &&
                   write_file(sweep, SWEEP_PAGE, sweep_write_page, error);
    if (turn >= 0)
        close(turn);
    return written && named;
}
