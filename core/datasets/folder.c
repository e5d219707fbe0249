#include "datasets/folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"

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

static char *trimmed(char *line)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF", space[] = " \t\r\n";
    line += strncmp(line, byte_order_mark, 3) == 0 ? 3 : 0;
    line += strspn(line, space);
    for (size_t length = strlen(line); length && strchr(space, line[length - 1]);)
        line[--length] = 0;
    return line;
}

bool read_lines(const char *path, bool (*take)(void *context, char *line, LoomError *error),
                void *context, LoomError *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail_errno(error, "cannot read %.800s", path);
    char line[1024];
    size_t length = 0, number = 1;
    bool taken = true;
    for (int byte = 0, before = 0; taken && byte != EOF; before = byte) {
        byte = getc_unlocked(file);
        if (byte == 0 || length + 1 == sizeof line) {
            taken = loom_fail(error, byte ? "the line is too long" : "it is not UTF-8 text");
        } else if (byte != EOF && byte != '\n' && byte != '\r') {
            line[length++] = (char)byte;
        } else if (byte != '\n' || before != '\r') {
            line[length] = 0;
            length = 0;
            char *text = trimmed(line);
            taken = !*text || take(context, text, error);
            number += taken;
        }
    }
    taken = taken && (!ferror(file) || fail_errno(error, "cannot read it"));
    fclose(file);
    return taken || loom_fail_in(error, "%.500s:%zu", path, number);
}
