#include "datasets/folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text_file.h"

enum {
    MOST_TEXT_BYTES = 1 << 20
};

const char *split_name(SplitName split)
{
    static const char *const names[SPLITS] = {"train", "val", "test"};
    return names[split];
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Unlike alphasort(), the same in every locale. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

bool folder_list(const char *path, Arena *arena, Listing *listing, LoomError *error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_shown, by_name);
    if (count < 0)
        return fail_errno(error, "cannot list %.800s", path);
    const char **names = arena_alloc(arena, (size_t)count * sizeof *names, error);
    for (int i = 0; i < count; i++) {
        if (names && !(names[i] = arena_printf(arena, error, "%s", entries[i]->d_name)))
            names = NULL;
        free(entries[i]);
    }
    free(entries);
    *listing = (Listing){path, names, names ? (size_t)count : 0};
    return names;
}

bool name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

const char *listing_match(const Listing *listing, const char *pattern)
{
    for (size_t i = 0; i < listing->count; i++)
        if (name_matches(listing->names[i], pattern))
            return listing->names[i];
    return NULL;
}

const char *listing_split(const Listing *listing, SplitName split)
{
    static const char *const patterns[SPLITS] = {"?(*[-_])train?(ing)", "?(*[-_])val?(id|idation)",
                                                 "?(*[-_])test?(ing)"};
    const char *plain = listing_match(listing, split_name(split));
    return plain ? plain : listing_match(listing, patterns[split]);
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

char *trimmed(char *line)
{
    line += strspn(line, " \t");
    for (size_t length = strlen(line); length && strchr(" \t", line[length - 1]);)
        line[--length] = 0;
    return line;
}

bool read_lines(const char *path, bool (*take)(void *context, char *line, LoomError *error),
                void *context, LoomError *error)
{
    char *text = text_file_read(path, MOST_TEXT_BYTES, error), *rest = text;
    bool taken = text;
    for (size_t number = 1; taken && rest; number++) {
        char *line = trimmed(strsep(&rest, "\n"));
        if (*line && !take(context, line, error))
            taken = loom_fail_in(error, "%.500s:%zu", path, number);
    }
    free(text);
    return taken;
}
