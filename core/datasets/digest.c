#include "datasets/digest.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "base/error.h"
#include "base/extension.h"
#include "base/fingerprint.h"
#include "base/listing.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/text_file.h"

#define MODULES "*.@(py|so)"

enum {
    MOST_SCRIPT_BYTES = 1 << 22,
    MOST_UNSAMPLED_BYTES = 64 << 20,
};

/* What the modules that were read say of a file or folder beside the script. */
typedef struct {
    bool stem, whole; /* its name up to the first dot, as an import has it; or with its extension */
    bool added;
} Mention;

typedef struct {
    XXH3_state_t state;
    DigestDepth depth;
    bool in_folder;
    const char *pattern; /* of the files that count inside a folder */
    Listing neighbours;  /* of a script */
    Mention *mentions;   /* for each of them; NULL unless a script's modules are sought */
    Arena arena;
} Walk;

/* The folders that lead to the one in hand, so that a link back to one of them ends the walk. */
typedef struct Trail {
    const struct stat *status;
    const struct Trail *outer;
} Trail;

static Digest spell(XXH128_hash_t hash)
{
    Digest digest;
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return digest;
}

Digest digest_of_text(const char *text)
{
    return spell(XXH3_128bits(text, strlen(text)));
}

static void add_text(Walk *walk, const char *text)
{
    XXH3_128bits_update(&walk->state, text, strlen(text) + 1);
}

static bool add_contents(Walk *walk, const char *path, off_t bytes, LoomError *error)
{
    if (walk->depth == DIGEST_SAMPLES && (walk->in_folder || bytes > MOST_UNSAMPLED_BYTES)) {
        uint64_t samples = 0;
        return fingerprint_file(path, &samples, error) &&
               XXH3_128bits_update(&walk->state, &samples, sizeof samples) == XXH_OK;
    }
    int file = open(path, O_RDONLY | O_CLOEXEC);
    char piece[1 << 16];
    ssize_t count = -1;
    while (file >= 0 && (count = read(file, piece, sizeof piece)) > 0)
        XXH3_128bits_update(&walk->state, piece, (size_t)count);
    bool whole = count == 0 || fail_errno(error, "cannot read %.800s", path);
    if (file >= 0)
        close(file);
    return whole;
}

bool digest_of_file(const char *path, Digest *digest, LoomError *error)
{
    Walk walk = {.depth = DIGEST_CONTENTS};
    XXH3_128bits_reset(&walk.state);
    bool good = add_contents(&walk, path, 0, error);
    *digest = spell(XXH3_128bits_digest(&walk.state));
    return good;
}

static bool in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool has_word(const char *text, size_t bytes, const char *word, size_t length)
{
    const char *end = text + bytes;
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), word, length)); at++)
        if ((at == text || !in_word(at[-1])) && !in_word(at[length]))
            return true;
    return false;
}

static bool note_names(Walk *walk, const char *script, LoomError *error)
{
    size_t bytes;
    char *text = whole_file_read(script, MOST_SCRIPT_BYTES, &bytes, error);
    for (size_t i = 0; text && i < walk->neighbours.count; i++) {
        const char *name = walk->neighbours.names[i];
        walk->mentions[i].stem |= has_word(text, bytes, name, strcspn(name, "."));
        walk->mentions[i].whole |= strchr(name, '.') && has_word(text, bytes, name, strlen(name));
    }
    free(text);
    return text;
}

static bool add_file(Walk *walk, const char *path, const char *name, const struct stat *status,
                     LoomError *error)
{
    int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    add_text(walk, name);
    XXH3_128bits_update(&walk->state, facts, walk->depth ? sizeof *facts : sizeof facts);
    return (!walk->depth || add_contents(walk, path, status->st_size, error)) &&
           (!walk->mentions || !name_matches(path, "*.py") || note_names(walk, path, error));
}

/* What lies at a path, if anything, under the name that begins `skip` bytes into it. */
static bool add_tree(Walk *walk, const char *path, size_t skip, const Trail *outer,
                     LoomError *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    if (S_ISREG(status.st_mode) && name_matches(basename(path), walk->pattern))
        return add_file(walk, path, path + skip, &status, error);
    for (const Trail *trail = outer; trail; trail = trail->outer)
        if (trail->status->st_dev == status.st_dev && trail->status->st_ino == status.st_ino)
            return true;
    if (!S_ISDIR(status.st_mode))
        return true;
    const char *mark = arena_printf(&walk->arena, error, "%s/" SWEEP_MARK, path);
    if (!mark || (outer && is_file(mark)))
        return mark;
    Listing listing;
    bool good = folder_list(path, &walk->arena, &listing, error);
    if (!walk->mentions) /* even an empty folder may be a class */
        add_text(walk, path + skip);
    for (size_t i = 0; good && i < listing.count; i++) {
        const char *inner = arena_printf(&walk->arena, error, "%s/%s", path, listing.names[i]);
        good = inner && add_tree(walk, inner, skip, &(Trail){&status, outer}, error);
    }
    return good;
}

static bool add_neighbour(Walk *walk, const char *path, const char *name, LoomError *error)
{
    const char *other = path_beside(path, name, &walk->arena, error);
    return other && add_tree(walk, other, strlen(other) - strlen(name), NULL, error);
}

static bool list_neighbours(Walk *walk, const char *path, LoomError *error)
{
    const char *folder = path_beside(path, ".", &walk->arena, error);
    return folder && folder_list(folder, &walk->arena, &walk->neighbours, error);
}

/* Python finds modules beside where a script really is. */
static bool add_modules(Walk *walk, const char *script, LoomError *error)
{
    char path[PATH_MAX];
    if (!realpath(script, path))
        return fail_errno(error, "cannot read %.800s", script);
    if (!list_neighbours(walk, path, error))
        return false;
    size_t count = walk->neighbours.count;
    Mention *mentions = walk->mentions = arena_alloc(&walk->arena, count * sizeof *mentions, error);
    if (!mentions || !note_names(walk, path, error))
        return false;
    walk->pattern = MODULES;
    for (bool more = true; more;) {
        more = false;
        for (size_t i = 0; i < count; i++) {
            if (!mentions[i].stem || mentions[i].added)
                continue;
            more = mentions[i].added = true;
            if (!add_neighbour(walk, path, walk->neighbours.names[i], error))
                return false;
        }
    }
    /* These have no stamp, since the script may be writing them. */
    walk->pattern = "!(" MODULES ")";
    for (size_t i = 0; walk->depth == DIGEST_CONTENTS && i < count; i++)
        if (mentions[i].whole && !add_neighbour(walk, path, walk->neighbours.names[i], error))
            return false;
    return true;
}

/* The files that readers of recordings and models look for beside the one that they are given. */
static bool add_companions(Walk *walk, const char *path, LoomError *error)
{
    static const char *const endings[] = {".weights",  ".safetensors", ".jsonl",
                                          "_td.jsonl", "_bbox.npy",    "_labels.csv"};
    const char *name = basename(path);
    int length = stem_length(name);
    length -= name_matches(name, "*_td.*([!.])") ? (int)strlen("_td") : 0;
    bool good = add_neighbour(walk, path, "classes.txt", error);
    for (size_t i = 0; good && i < COUNT_OF(endings); i++) {
        const char *other = arena_printf(&walk->arena, error, "%.*s%s", length, name, endings[i]);
        good = other && (strcmp(other, name) == 0 || add_neighbour(walk, path, other, error));
    }
    good = good && (!name_matches(name, "*.cfg") || list_neighbours(walk, path, error));
    for (size_t i = 0; good && i < walk->neighbours.count; i++)
        if (name_matches(walk->neighbours.names[i], "*.names"))
            good = add_neighbour(walk, path, walk->neighbours.names[i], error);
    return good;
}

static bool add_input(Walk *walk, const char *path, LoomError *error)
{
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (strcmp(path, "-") == 0 || (found && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)))
        return loom_fail(
            error, "%.800s is no file or folder, and a sweep reads its inputs many times", path);
    if (!found) { /* it may name something built in */
        add_text(walk, path);
        return true;
    }
    if (S_ISDIR(status.st_mode)) { /* timed images may have their times beside their folder */
        walk->in_folder = true;
        const char *inside = arena_printf(&walk->arena, error, "%s/", path);
        return inside && add_tree(walk, path, strlen(path), NULL, error) &&
               add_neighbour(walk, inside, "../images.txt", error) &&
               add_neighbour(walk, inside, "../timestamps.txt", error);
    }
    if (!add_file(walk, path, basename(path), &status, error))
        return false;
    if (name_matches(path, "*.py"))
        return add_modules(walk, path, error);
    return name_matches(path, "*.@(so|safetensors)") || add_companions(walk, path, error);
}

bool digest_of_input(const char *path, DigestDepth depth, Digest *digest, LoomError *error)
{
    Walk walk = {.depth = depth, .pattern = "*"};
    XXH3_128bits_reset(&walk.state);
    bool good = add_input(&walk, path, error);
    *digest = spell(XXH3_128bits_digest(&walk.state));
    arena_free(&walk.arena);
    return good;
}
