#include "sweep/report.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "sweep/figures.h"
#include "sweep/inputs.h"

static bool write_file(Sweep *sweep, const char *name,
                       bool (*fill)(Sweep *, OutputFile *, LoomError *), LoomError *error)
{
    const char *path = arena_printf(&sweep->arena, error, "%s/%s", sweep->folder, name);
    OutputFile *file = path ? output_file_open(path, error) : NULL;
    bool written = file && fill(sweep, file, error);
    output_file_close(file);
    return written;
}

/* Shards take turns, so that the last report to be written has every result. */
bool sweep_report(Sweep *sweep, LoomError *error)
{
    const char *mark = arena_printf(&sweep->arena, error, "%s/" SWEEP_MARK, sweep->folder);
    if (!mark)
        return false;
    int turn = open(mark, O_WRONLY | O_CLOEXEC);
    if (turn >= 0)
        flock(turn, LOCK_EX);
    /* A misspelt metric still leaves the table, which has them all. */
    bool named = figures_gather(sweep, error);
    bool written = write_file(sweep, SWEEP_TABLE, sweep_write_table, error) &&
                   write_file(sweep, SWEEP_PAGE, sweep_write_page, error);
    if (turn >= 0)
        close(turn);
    return written && named;
}
