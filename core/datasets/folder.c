#include "datasets/folder.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "formats/parts.h"

#define PART "?([-_]*|?(filelist)+([0-9]))"

enum {
    MAX_DEPTH = 16
};

const char *split_name(SplitName split)
{
    static const char *const names[SPLITS] = {"train", "val", "test"};
    return names[split];
}

typedef struct {
    const char *top, *pattern;
    const SplitName *split; /* NULL if folders may have any name */
    Arena *arena;
    LIST(const char *) names;
} Search;

/* Taking another split's files for this one's would let training see what scores it. */
static bool check_subfolder(const char *path, SplitName split, LoomError *error)
{
    for (SplitName other = 0; other < SPLITS; other++)
        if (other != split && names_split(basename(path), other))
            return loom_fail(error,
                             "%.800s is named for the split \"%s\", but is not at the top "
                             "of the data set; move or rename it",
                             path, split_name(other));
    return true;
}

/* One that holds anything else, such as labels for its files, is a folder like any other. */
static bool is_bag(const Listing *listing, const char *pattern)
{
    return listing_match(listing, BAG_METADATA) && listing->count > 1 &&
           !listing_match(listing, "!(" BAG_METADATA "|*.@(mcap|db3)?(.zstd|-wal|-shm))") &&
           listing_match(listing, pattern);
}

static bool search_folder(Search *search, const char *folder, int depth, LoomError *error)
{
    if (depth > MAX_DEPTH)
        return loom_fail(error, "%.800s is past the limit of %d nested folders", folder, MAX_DEPTH);
    size_t before = search->names.count;
    Listing listing;
    if (!folder_list(folder, search->arena, &listing, error))
        return false;
    if (depth && search->split && is_bag(&listing, search->pattern))
        return LIST_ADD(&search->names, folder + strlen(search->top) + 1, error);
    for (const char **name = listing.names; name < listing.names + listing.count; name++) {
        const char *path = arena_printf(search->arena, error, "%s/%s", folder, *name);
        if (!path)
            return false;
        if (is_folder(path) ? !search_folder(search, path, depth + 1, error)
                            : name_matches(*name, search->pattern) &&
                                  !LIST_ADD(&search->names, path + strlen(search->top) + 1, error))
            return false;
    }
    return !depth || !search->split || search->names.count == before ||
           check_subfolder(folder, *search->split, error);
}

static bool find(Search search, Listing *found, LoomError *error)
{
    *found = (Listing){.path = search.top};
    if (search_folder(&search, search.top, 0, error))
        found->names = arena_alloc(search.arena, search.names.count * sizeof *found->names, error);
    for (; found->names && found->count < search.names.count; found->count++)
        found->names[found->count] = search.names.items[found->count];
    free(search.names.items);
    return found->names;
}

bool folder_find(const char *path, const char *pattern, SplitName split, Arena *arena,
                 Listing *found, LoomError *error)
{
    return find((Search){path, pattern, &split, arena, {0}}, found, error);
}

bool folder_find_all(const char *path, Arena *arena, Listing *found, LoomError *error)
{
    return find((Search){path, "*", NULL, arena, {0}}, found, error);
}

bool fail_loose(const char *path, const char *folders, LoomError *error)
{
    return loom_fail(error, "%.800s lies beside the %s folders; move it into one, or away", path,
                     folders);
}

bool listing_check_loose(const Listing *listing, const char *pattern, const char *folders,
                         LoomError *error)
{
    for (const char **name = listing->names; name < listing->names + listing->count; name++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", listing->path, *name);
        if (name_matches(*name, pattern) && is_file(path))
            return fail_loose(path, folders, error);
    }
    return true;
}

bool names_split(const char *name, SplitName split)
{
    static const char *const patterns[SPLITS] = {
        "?(*[-_])train?(ing)" PART, "?(*[-_])val?(id|idation)" PART, "?(*[-_])test?(ing)" PART};
    return name_matches(name, patterns[split]);
}

SplitName split_named(const char *name)
{
    SplitName split = 0;
    while (split < SPLITS && !names_split(name, split))
        split++;
    return split;
}

/* Whether a word begins here: after a sign or a digit, or as a capital after a small letter. */
static bool begins_word(const char *text, const char *at)
{
    unsigned char before = at > text ? (unsigned char)at[-1] : '/';
    return !isalpha(before) || (islower(before) && isupper((unsigned char)*at));
}

static bool has_word(const char *text, const char *const *words)
{
    static const char *const endings[] = {"", "set", "data", "split", "files", "list", "val", NULL};
    for (const char *at = text; *at; at++)
        for (const char *const *word = words; *word && begins_word(text, at); word++)
            for (const char *const *ending = endings; *ending; ending++) {
                size_t stem = strlen(*word), length = stem + strlen(*ending);
                if (strncasecmp(at, *word, stem) == 0 &&
                    strncasecmp(at + stem, *ending, length - stem) == 0 &&
                    !islower((unsigned char)at[length]))
                    return true;
            }
    return false;
}

bool hints_at_scoring(const char *text)
{
    return has_word(text, (const char *[]){"test", "testing", "val", "valid", "validation", "eval",
                                           "evaluation", "minival", "holdout", NULL});
}

bool check_undivided(const Listing *listing, LoomError *error)
{
    const char *training = NULL, *scoring = NULL;
    for (const char **name = listing->names; name < listing->names + listing->count; name++)
        if (!scoring && hints_at_scoring(*name))
            scoring = *name;
        else if (!training && has_word(*name, (const char *[]){"train", "training", NULL}))
            training = *name;
    return !training || !scoring ||
           loom_fail(
               error,
               "in %.300s, %.250s and %.250s seem to be of different splits, in a layout that "
               "is not known; put the splits in folders named train, val and test",
               listing->path, training, scoring);
}

bool listing_has_split_at(const Listing *listing, size_t index, SplitName split)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", listing->path, listing->names[index]);
    return names_split(listing->names[index], split) && is_folder(path);
}

const char *listing_split(const Listing *listing, SplitName split)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing_has_split_at(listing, i, split))
            return listing->names[i];
    return NULL;
}

bool listing_is_divided(const Listing *listing)
{
    for (SplitName split = 0; split < SPLITS; split++)
        if (listing_split(listing, split))
            return true;
    return false;
}

bool remark_beside_splits(const Listing *listing, Arena *arena, Remarks *remarks, LoomError *error)
{
    if (!listing_is_divided(listing))
        return true;
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing_path(listing, i, arena, error);
        if (!path)
            return false;
        if (split_named(listing->names[i]) == SPLITS && is_folder(path))
            remark(remarks, REMARK_STRANGER, path);
    }
    return true;
}

/* As train_a and train_b are. A plain "train" beside them may be their copy. */
static bool are_parts(const char *first, const char *second, SplitName split)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "*%s*([a-z])[-_0-9]*", split_name(split));
    size_t stem = (size_t)(strcasestr(first, split_name(split)) - first);
    return name_matches(first, pattern) && name_matches(second, pattern) &&
           strncasecmp(first, second, stem + strlen(split_name(split))) == 0;
}

bool listing_check_split(const Listing *listing, SplitName split, bool in_parts, LoomError *error)
{
    const char *first = listing_split(listing, split);
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->names[i];
        if (!listing_has_split_at(listing, i, split))
            continue;
        for (SplitName other = 0; other < SPLITS; other++)
            if (other != split && names_split(name, other))
                return loom_fail(error, "%.500s/%.255s is named for both %s and %s; rename it",
                                 listing->path, name, split_name(split), split_name(other));
        if (name != first && !(in_parts && are_parts(first, name, split)))
            return loom_fail(error,
                             "in %.300s, both %.255s and %.255s could be the split \"%s\"; "
                             "merge them, or rename one",
                             listing->path, first, name, split_name(split));
    }
    return true;
}
