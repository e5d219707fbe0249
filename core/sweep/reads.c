#include "sweep/reads.h"

#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/output_file.h"
#include "base/text_file.h"
#include "sweep/results.h"

#define BEGAN ".began" /* its time is that of reads_begin(), by the file system's own clock */

typedef struct {
    const char *path;
    bool written;
} Use;

typedef struct {
    char *text;
    LIST(Use) uses;
} Reads;

static void reads_free(Reads *reads)
{
    free(reads->text);
    free(reads->uses.items);
}

/* A path from inside a folder, or the folder's own end; NULL if it lies elsewhere. */
static const char *within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + strspn(path + length, "/");
}

/* Hosts that share a sweep may differ in these. Python's packages always count. */
static bool is_the_systems(const char *path)
{
    static const char *const folders[] = {"/dev",  "/etc", "/lib", "/lib64",
                                          "/proc", "/sys", "/usr"};
    bool inside = false;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        inside |= within(path, folders[i]) != NULL;
    return inside && !within(path, "/usr/local") && !within(path, "/dev/shm") &&
           !strstr(path, "-packages/");
}

static bool is_covered(const Sweep *sweep, const Run *run, const char *path)
{
    bool covered = within(path, sweep->folder);
    for (size_t i = 0; !covered && i < run->inputs.count; i++)
        covered = within(path, sweep->inputs.items[run->inputs.items[i]].path);
    return covered;
}

static bool read_list(const Sweep *sweep, const Run *run, Reads *reads, LoomError *error)
{
    RunPath path = run_path(sweep, run, READS_FILE);
    struct stat status;
    size_t bytes = stat(path.text, &status) == 0 ? (size_t)status.st_size : 0;
    *reads = (Reads){.text = whole_file_read(path.text, bytes, &bytes, error)};
    bool good = reads->text;
    for (const char *at = reads->text; good && at < reads->text + bytes; at += strlen(at) + 1)
        good = !*at || LIST_ADD(&reads->uses, ((Use){at + 1, *at == READS_WRITTEN}), error);
    return good;
}

static int by_path(const void *first, const void *second)
{
    const Use *a = first, *b = second;
    int order = strcmp(a->path, b->path);
    return order ? order : b->written - a->written;
}

/* Paths in the working directory become relative, so that a project may move as a whole. */
static bool read_what_counts(const Sweep *sweep, const Run *run, Reads *reads, LoomError *error)
{
    char here[PATH_MAX];
    if (!read_list(sweep, run, reads, error))
        return false;
    if (!getcwd(here, sizeof here))
        return fail_errno(error, "cannot find the working directory");
    Use *uses = reads->uses.items;
    size_t count = 0;
    for (size_t i = 0; i < reads->uses.count; i++) {
        const char *path = uses[i].path, *relative = within(path, here);
        relative = relative ? relative : path;
        if ((relative != path || !is_the_systems(path)) && !is_covered(sweep, run, path) &&
            !is_covered(sweep, run, relative))
            uses[count++] = (Use){relative, uses[i].written};
    }
    if (count)
        qsort(uses, count, sizeof *uses, by_path);
    reads->uses.count = 0;
    const char *previous = "";
    for (size_t i = 0; i < count; i++) {
        Use use = uses[i];
        if (!use.written && strcmp(use.path, previous) != 0)
            uses[reads->uses.count++] = use;
        previous = use.path;
    }
    return true;
}

static bool touch(const char *path, LoomError *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    bool done =
        (file >= 0 && futimens(file, NULL) == 0) || fail_errno(error, "cannot write %.800s", path);
    if (file >= 0)
        close(file);
    return done;
}

bool reads_begin(const Sweep *sweep, const Run *run, LoomError *error)
{
    return touch(run_path(sweep, run, READS_FILE).text, error) &&
           touch(run_path(sweep, run, BEGAN).text, error);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

bool reads_check(const Sweep *sweep, const Run *run, LoomError *error)
{
    struct stat began, status;
    if (stat(run_path(sweep, run, BEGAN).text, &began) != 0)
        return fail_errno(error, "its folder has lost the file " BEGAN);
    Reads reads;
    bool good = read_what_counts(sweep, run, &reads, error);
    for (size_t i = 0; good && i < reads.uses.count; i++) {
        const char *path = reads.uses.items[i].path;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            is_later(status.st_ctim, began.st_mtim))
            good = loom_fail(error, "%.800s has changed since the run began; start it again", path);
    }
    reads_free(&reads);
    return good;
}

bool reads_end(const Sweep *sweep, const Run *run, LoomError *error)
{
    Reads reads;
    OutputFile *file = NULL;
    bool good = read_what_counts(sweep, run, &reads, error) &&
                (file = output_file_open(run_path(sweep, run, READS_FILE).text, error));
    for (size_t i = 0; good && i < reads.uses.count; i++)
        good = output_file_printf(file, error, "%c%s%c", READS_READ, reads.uses.items[i].path, 0);
    good = good && output_file_commit(file, error);
    unlink(run_path(sweep, run, BEGAN).text);
    output_file_close(file);
    reads_free(&reads);
    return good;
}

/* Many runs read the same files, so each version of a file is read once. */
typedef struct {
    int64_t version[5];
    Digest digest;
} KnownFile;

static int by_version(const void *first, const void *second)
{
    return memcmp(first, second, sizeof((KnownFile *)NULL)->version);
}

/* That a file is missing counts too, since a script may look for one. */
static const char *contents_of(Sweep *sweep, const char *path, LoomError *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, R_OK) != 0)
        return "none";
    KnownFile wanted = {.version = {(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                                    status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
    KnownFile **known = (KnownFile **)tfind(&wanted, &sweep->known_files, by_version);
    if (known)
        return (*known)->digest.text;
    KnownFile *file = arena_alloc(&sweep->arena, sizeof *file, error);
    if (!file || !digest_of_file(path, &wanted.digest, error))
        return NULL;
    *file = wanted;
    tsearch(file, &sweep->known_files, by_version);
    return file->digest.text;
}

bool reads_digest(Sweep *sweep, const Run *run, Digest *digest, LoomError *error)
{
    Reads reads;
    bool good = read_list(sweep, run, &reads, error);
    *digest = digest_of_text("");
    for (size_t i = 0; good && i < reads.uses.count; i++) {
        const char *path = reads.uses.items[i].path, *contents = contents_of(sweep, path, error);
        char chain[PATH_MAX + 2 * sizeof(Digest)];
        if ((good = contents)) {
            snprintf(chain, sizeof chain, "%s%s%s", digest->text, contents, path);
            *digest = digest_of_text(chain);
        }
    }
    reads_free(&reads);
    return good;
}
