/* A temporary folder, for parsers that go by the names of files. It is removed at exit. */
#ifndef FUZZ_FOLDER_H
#define FUZZ_FOLDER_H

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "fuzz_input.h"

static char fuzz_folder[] = P_tmpdir "/evloom-fuzz-XXXXXX";

typedef struct {
    char text[PATH_MAX];
} Path;

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static inline void remove_folder(void)
{
    nftw(fuzz_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline Path path_of(const char *name)
{
    if (strstr(fuzz_folder, "XXXXXX") && (!mkdtemp(fuzz_folder) || atexit(remove_folder) != 0))
        abort();
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%s", fuzz_folder, name);
    return path;
}

/* Makes a file, and its folders. Its bytes stay in memory. */
static inline void make_file(Path path)
{
    for (char *slash = path.text + strlen(fuzz_folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path.text, 0700);
        *slash = '/';
    }
    InputFile file = input_file((const uint8_t *)"", 0);
    if (symlink(file.path, path.text) != 0)
        abort();
}

static inline Path fill_file(const char *name, const void *data, size_t bytes)
{
    Path path = path_of(name);
    if (access(path.text, F_OK) != 0)
        make_file(path);
    int descriptor = open(path.text, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (descriptor < 0 || (bytes && write(descriptor, data, bytes) != (ssize_t)bytes))
        abort();
    close(descriptor);
    return path;
}

#endif
