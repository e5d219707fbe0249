/*
 * Tells a sweep which files a run really opens; sweep/reads.h has the format. The program's own
 * open() and fopen() come before the C library's, for plugins and other libraries too.
 */
#undef _FORTIFY_SOURCE /* or the headers define an open() of their own */

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <xxhash.h>

#include "command.h"
#include "sweep/reads.h"

/* Those functions have no place for a context. */
static _Atomic int log_file = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *logged; /* a tree of hashes, since a training opens each sample in every epoch */

static int by_hash(const void *first, const void *second)
{
    return ((uintptr_t)first > (uintptr_t)second) - ((uintptr_t)first < (uintptr_t)second);
}

static void log_path(const char *path, bool written)
{
    if (log_file < 0 || !path || !*path)
        return;
    char use = written ? READS_WRITTEN : READS_READ;
    struct iovec entry[] = {{&use, 1}, {(void *)path, strlen(path) + 1}};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *hash = (void *)(uintptr_t)XXH3_64bits_withSeed(path, entry[1].iov_len, written);
    pthread_mutex_lock(&lock);
    if (!tfind(hash, &logged, by_hash)) {
        tsearch(hash, &logged, by_hash);
        (void)!writev(log_file, entry, 2);
    }
    pthread_mutex_unlock(&lock);
}

static int log_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    (void)context;
    if (strchr(library->dlpi_name, '/'))
        log_path(library->dlpi_name, false);
    return 0;
}

void log_reads(void)
{
    const char *path = secure_getenv(READS_VARIABLE);
    if (path && log_file < 0)
        log_file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (log_file >= 0)
        dl_iterate_phdr(log_library, NULL);
}

/* They have other names in C, where the headers may redirect the true ones. */
#define STANDS_FOR(symbol) __asm__(symbol) __attribute__((visibility("default")))
int logged_open(const char *path, int flags, ...) STANDS_FOR("open");
FILE *logged_fopen(const char *path, const char *mode) STANDS_FOR("fopen");

static void *next_definition(void *_Atomic *found, const char *symbol)
{
    if (!*found)
        *found = dlsym(RTLD_NEXT, symbol);
    return *found;
}

int logged_open(const char *path, int flags, ...)
{
    static void *_Atomic next;
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    log_path(path, flags & (O_WRONLY | O_CREAT | O_TRUNC));
    return ((int (*)(const char *, int, ...))next_definition(&next, "open"))(path, flags, mode);
}

FILE *logged_fopen(const char *path, const char *mode)
{
    static void *_Atomic next;
    log_path(path, *mode != 'r');
    return ((FILE * (*)(const char *, const char *)) next_definition(&next, "fopen"))(path, mode);
}

/* On 64-bit systems they are the same functions. C++'s streams call these. */
int logged_open64(const char *path, int flags, ...) STANDS_FOR("open64")
    __attribute__((alias("open")));
FILE *logged_fopen64(const char *path, const char *mode) STANDS_FOR("fopen64")
    __attribute__((alias("fopen")));
