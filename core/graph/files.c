#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/extension.h"
#include "base/output_file.h"
#include "graph/options.h"
#include "graph/structure.h"

/* A file by what it is and not by how it was spelt. One that is yet to be is a name in a folder. */
typedef struct {
    const FileUse *use;
    bool standard; /* "-" */
    struct stat status;
    const char *name; /* NULL if `status` is the file's own */
    char target[PATH_MAX];
} Identity;

static void identify(Identity *file, const FileUse *use)
{
    *file = (Identity){.use = use, .standard = strcmp(use->path, "-") == 0};
    int given = file->standard && !use->written ? STDIN_FILENO : output_file_descriptor(use->path);
    if ((given >= 0 ? fstat(given, &file->status) : stat(use->path, &file->status)) == 0)
        return;
    const char *path = output_file_target(use->path, file->target) ? file->target : use->path;
    const char *slash = strrchr(path, '/');
    file->name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(file->name - path), path);
    if (stat(folder, &file->status) != 0)
        *file = (Identity){.use = use, .name = use->path};
}

static bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool same_identity(const Identity *a, const Identity *b)
{
    if (a->standard && b->standard && a->use->written == b->use->written)
        return true;
    if (!same_inode(&a->status, &b->status))
        return false;
    if (a->name || b->name)
        return a->name && b->name && strcmp(a->name, b->name) == 0;
    /* Terminals, sockets and /dev/null lose nothing by being shared. */
    return !S_ISCHR(a->status.st_mode) && !S_ISSOCK(a->status.st_mode);
}

/* A run's own kinds of output may be replaced inside a data folder; nothing else there may. */
static bool replaces_data_in(const Identity *output, const Identity *folder)
{
    char path[PATH_MAX];
    if (folder->name || !S_ISDIR(folder->status.st_mode) || output->standard ||
        has_extension(output->use->path, ".safetensors|.checkpoint|.html|.json|.log.csv") ||
        !realpath(output->use->path, path))
        return false;
    for (char *slash = strrchr(path, '/'); slash; slash = strrchr(path, '/')) {
        *slash = '\0';
        struct stat status;
        if (stat(path, &status) == 0 && same_inode(&status, &folder->status))
            return true;
    }
    return false;
}

/* A Darknet description brings files that no option names. */
static bool replaces_companion_of(const Identity *output, const Identity *model)
{
    char path[PATH_MAX];
    return has_extension(model->use->path, ".cfg") && realpath(output->use->path, path) &&
           (has_extension(path, ".weights|.names") ||
            has_extension(output->use->path, ".weights|.names"));
}

static bool check_pair(const Identity *file, const Identity *other, LoomError *error)
{
    const char *verdict = NULL;
    if (!file->use->written && !other->use->written && file->standard && other->standard)
        verdict = "standard input can be read only once, and is also read";
    else if (file->use->written && same_identity(file, other))
        verdict = other->use->written ? "two outputs go to one file; the other is written"
                                      : "this output would overwrite an input, which is read";
    else if (file->use->written && !other->use->written && replaces_data_in(file, other))
        verdict = "this output would overwrite a file in an input folder, which is read";
    else if (file->use->written && !other->use->written && replaces_companion_of(file, other))
        verdict = "this output would overwrite the weights or names of a model, which is read";
    if (!verdict)
        return true;
    char room[PLACE_TEXT_BYTES];
    return PLACE_FAIL(file->use->place, error, "%.250s: %s as %.250s (%s)", file->use->path,
                      verdict, other->use->path, place_format(other->use->place, room));
}

bool check_files(const FileUse *files, LoomError *error)
{
    size_t count = 0;
    for (const FileUse *use = files; use; use = use->next)
        count++;
    Identity *identities = memory_new(count * sizeof *identities, error);
    bool good = identities;
    count = 0;
    for (const FileUse *use = files; good && use; use = use->next)
        identify(&identities[count++], use);
    for (size_t i = 0; good && i < count; i++)
        for (size_t j = 0; good && j < count; j++)
            good = i == j || check_pair(&identities[i], &identities[j], error);
    free(identities);
    return good;
}
