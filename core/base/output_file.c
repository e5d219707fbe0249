#include "base/output_file.h"

#include <errno.h>
#include <evloom/output.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/pipe_stream.h"

enum {
    MAX_LINKS = 40, /* as the kernel has it */
    WORKING_BYTES = PATH_MAX + 32,
    LARGE_BYTES = 4 << 20,
    RESERVED_BYTES = 32 << 20,
};

struct OutputFile {
    FILE *stream;
    bool direct;   /* a pipe or a device, which may block and has nothing to replace */
    bool nameless; /* `working` is then its descriptor's link in /proc */
    bool discarded;
    bool committed;
    off_t reserved; /* where the room that was set aside ends */
    char path[PATH_MAX];
    char target[PATH_MAX]; /* the path with its links followed */
    char working[WORKING_BYTES];
    char buffer[1 << 18];
};

/* Keeping it with the thread lets writers know nothing of the runtime. */
static _Thread_local bool discarding, withholding, keeping_parts;

void output_files_discard(void)
{
    discarding = true;
}

void output_files_withhold(bool kept)
{
    withholding = true;
    keeping_parts = kept;
}

/* Set before any thread begins, and by the evloom program alone. */
static int standard_output = STDOUT_FILENO;

int output_files_standard(void)
{
    return standard_output;
}

void output_files_set_standard(int descriptor)
{
    standard_output = descriptor;
}

/* The descriptor that a path spells out, or -1. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0)
        return STDOUT_FILENO;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        char *end;
        long number = strtol(path + strlen(folders[i]), &end, 10);
        return *end || end[-1] == '/' || number > INT_MAX ? -1 : (int)number;
    }
    return -1;
}

bool output_file_target(const char *path, char target[PATH_MAX])
{
    char link[PATH_MAX];
    size_t kept = 0;
    for (int hops = 0; hops < MAX_LINKS; hops++) {
        if (snprintf(target + kept, PATH_MAX - kept, "%s", path) >= (int)(PATH_MAX - kept)) {
            errno = ENAMETOOLONG;
            return false;
        }
        ssize_t length = descriptor_named(target) < 0 ? readlink(target, link, PATH_MAX - 1) : -1;
        if (length < 0)
            return true;
        link[length] = '\0';
        const char *slash = strrchr(target, '/');
        kept = slash && *link != '/' ? (size_t)(slash + 1 - target) : 0;
        path = link;
    }
    errno = ELOOP;
    return false;
}

int output_file_descriptor(const char *path)
{
    char target[PATH_MAX];
    int named = output_file_target(path, target) ? descriptor_named(target) : -1;
    return named == STDOUT_FILENO ? standard_output : named;
}

/* Renaming over a file asks nothing of the file itself, and root may write to any. */
bool output_file_check(const char *path, LoomError *error)
{
    struct stat status;
    if (output_file_descriptor(path) >= 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    return (status.st_mode & 0222 && (access(path, W_OK) == 0 || errno != EACCES)) ||
           loom_fail(error, "cannot write %.800s: it is write-protected", path);
}

/* Only one that we were given will do: our own all close on exec. */
static int copy_inherited(int descriptor)
{
    if (fcntl(descriptor, F_GETFD) == 0)
        return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    errno = EBADF;
    return -1;
}

static const char *target_name(const OutputFile *file)
{
    const char *slash = strrchr(file->target, '/');
    return slash ? slash + 1 : file->target;
}

static bool name_hidden(const OutputFile *file, char hidden[WORKING_BYTES])
{
    const char *name = target_name(file);
    unsigned tag = 0;
    return getrandom(&tag, sizeof tag, 0) >= 0 &&
           snprintf(hidden, WORKING_BYTES, "%.*s.%.200s.%08x.part", (int)(name - file->target),
                    file->target, name, tag) > 0;
}

/* Its link holds our number and not "self", since other programs write through it too. */
static int open_nameless(OutputFile *file, mode_t mode)
{
    char folder[PATH_MAX + 1], self[32] = "";
    if (readlink("/proc/self", self, sizeof self - 1) <= 0)
        return -1;
    snprintf(folder, sizeof folder, "%.*s.", (int)(target_name(file) - file->target), file->target);
    int descriptor = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    snprintf(file->working, sizeof file->working, "/proc/%s/fd/%d", self, descriptor);
    file->nameless = descriptor >= 0;
    return descriptor;
}

static int open_hidden(OutputFile *file, const struct stat *existing)
{
    mode_t mode = existing ? existing->st_mode & 0777 : 0666;
    int descriptor = open_nameless(file, mode);
    return descriptor >= 0 || !name_hidden(file, file->working)
               ? descriptor
               : open(file->working, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int open_descriptor(OutputFile *file)
{
    file->discarded = discarding;
    if (discarding) {
        snprintf(file->target, sizeof file->target, P_tmpdir "/evloom");
        return open_hidden(file, &(struct stat){.st_mode = 0600});
    }
    if (!output_file_target(file->path, file->target))
        return -1;
    struct stat existing;
    bool exists = stat(file->path, &existing) == 0;
    int given = output_file_descriptor(file->target);
    file->direct = given >= 0 || (exists && !S_ISREG(existing.st_mode));
    if (!file->direct)
        return open_hidden(file, exists ? &existing : NULL);
    if (given >= 0)
        snprintf(file->working, sizeof file->working, "/dev/fd/%d", given);
    else
        snprintf(file->working, sizeof file->working, "%s", file->path);
    Cores *paused = cores_pause();
    int descriptor = given >= 0 ? copy_inherited(given) : pipe_open(file->path);
    cores_resume(paused);
    return descriptor;
}

OutputFile *output_file_open(const char *path, LoomError *error)
{
    if (!output_file_check(path, error))
        return NULL;
    OutputFile *file = calloc(1, sizeof *file);
    int descriptor = -1;
    if (file && snprintf(file->path, sizeof file->path, "%s", path) >= PATH_MAX)
        errno = ENAMETOOLONG;
    else if (file)
        descriptor = open_descriptor(file);
    if (descriptor < 0) {
        fail_errno(error, "cannot write %.800s", path);
        free(file);
        return NULL;
    }
    file->stream = pipe_stream_new(descriptor);
    if (!file->stream) {
        fail_errno(error, "cannot write %s", path);
        close(descriptor);
        output_file_close(file);
        return NULL;
    }
    setvbuf(file->stream, file->buffer, _IOFBF, sizeof file->buffer);
    return file;
}

static Cores *begin_writing(const OutputFile *file)
{
    return file->direct ? cores_pause() : NULL;
}

static bool end_writing(const OutputFile *file, Cores *paused, bool written, LoomError *error)
{
    cores_resume(paused);
    return written || fail_errno(error, "cannot write %s", file->path);
}

bool output_file_write(OutputFile *file, const void *bytes, size_t count, LoomError *error)
{
    Cores *paused = begin_writing(file);
    return end_writing(file, paused, !count || fwrite(bytes, count, 1, file->stream) == 1, error);
}

bool output_file_printf(OutputFile *file, LoomError *error, const char *format, ...)
{
    Cores *paused = begin_writing(file);
    va_list arguments;
    va_start(arguments, format);
    bool written = vfprintf(file->stream, format, arguments) >= 0;
    va_end(arguments);
    return end_writing(file, paused, written, error);
}

static bool flush(OutputFile *file, LoomError *error)
{
    Cores *paused = begin_writing(file);
    return end_writing(file, paused, fflush(file->stream) == 0, error);
}

void output_file_expect_more(OutputFile *file)
{
    int descriptor = fileno(file->stream);
    struct stat status;
    if (file->direct || fstat(descriptor, &status) != 0 || status.st_size < LARGE_BYTES ||
        status.st_size + LARGE_BYTES < file->reserved)
        return;
    /* If this fails, writing is only slower. */
    fallocate(descriptor, FALLOC_FL_KEEP_SIZE, status.st_size, RESERVED_BYTES);
    file->reserved = status.st_size + RESERVED_BYTES;
}

static bool return_spare_room(OutputFile *file)
{
    int descriptor = fileno(file->stream);
    struct stat status;
    return !file->reserved || (fflush(file->stream) == 0 && fstat(descriptor, &status) == 0 &&
                               ftruncate(descriptor, status.st_size) == 0);
}

bool output_file_skip(OutputFile *file, int64_t count, LoomError *error)
{
    /* The last is written, so that the file has its length even if nothing follows. */
    return !count || (flush(file, error) &&
                      (fseeko(file->stream, count - 1, SEEK_CUR) == 0 ||
                       fail_errno(error, "cannot write %s", file->path)) &&
                      output_file_write(file, "", 1, error));
}

bool output_file_patch(OutputFile *file, size_t offset, const void *bytes, size_t count,
                       LoomError *error)
{
    return flush(file, error) &&
           ((ftello(file->stream) >= 0 &&
             pwrite(fileno(file->stream), bytes, count, (off_t)offset) == (ssize_t)count) ||
            fail_errno(error, "cannot complete the header of %s", file->path));
}

bool output_file_is_direct(const OutputFile *file)
{
    return file->direct;
}

bool output_file_pass_on(OutputFile *file, LoomError *error)
{
    return !file->direct || flush(file, error);
}

const char *output_file_working_path(const OutputFile *file)
{
    return file->working;
}

const char *output_file_named_path(OutputFile *file, LoomError *error)
{
    char hidden[sizeof file->working];
    if (!file->nameless)
        return file->working;
    if (!name_hidden(file, hidden) ||
        linkat(AT_FDCWD, file->working, AT_FDCWD, hidden, AT_SYMLINK_FOLLOW) != 0) {
        fail_errno(error, "cannot write %s", file->path);
        return NULL;
    }
    file->nameless = false;
    return memcpy(file->working, hidden, sizeof hidden);
}

bool output_file_sync(OutputFile *file, LoomError *error)
{
    if (!flush(file, error))
        return false;
    Cores *paused = cores_pause();
    return end_writing(file, paused, file->direct || fsync(fileno(file->stream)) == 0, error);
}

bool output_file_commit(OutputFile *file, LoomError *error)
{
    bool part = withholding && !file->direct;
    if (file->discarded || (part && !keeping_parts))
        return true;
    size_t length = strlen(file->target);
    if (part &&
        snprintf(file->target + length, PATH_MAX - length, ".partial") >= (int)(PATH_MAX - length))
        return loom_fail(error, "cannot write %.800s: the path is too long", file->path);
    if (!flush(file, error) || !output_file_named_path(file, error))
        return false;
    Cores *paused = begin_writing(file);
    bool trimmed = return_spare_room(file), closed = fclose(file->stream) == 0 && trimmed;
    file->stream = NULL;
    file->committed = closed && (file->direct || rename(file->working, file->target) == 0);
    return end_writing(file, paused, file->committed, error);
}

void output_file_close(OutputFile *file)
{
    if (!file)
        return;
    if (file->stream) {
        __fpurge(file->stream); /* a pipe that nobody reads must not hold up a failed run */
        fclose(file->stream);
    }
    if (!file->direct && !file->nameless && !file->committed)
        unlink(file->working);
    free(file);
}

/* The same functions, as plugins know them. */
__typeof__(output_file_open) loom_output_open __attribute__((alias("output_file_open")));
__typeof__(output_file_write) loom_output_write __attribute__((alias("output_file_write")));
__typeof__(output_file_printf) loom_output_printf __attribute__((alias("output_file_printf")));
__typeof__(output_file_commit) loom_output_commit __attribute__((alias("output_file_commit")));
__typeof__(output_file_close) loom_output_close __attribute__((alias("output_file_close")));
