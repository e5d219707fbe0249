#include "datasets/provenance.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fingerprint.h"
#include "base/numbers.h"
#include "base/shipped.h"
#include "formats/safetensors.h"

/* The text is "CONTENT" or "CONTENT:FROM:TO" for each excerpt, between spaces. */
#define CONTENT_MASK ((UINT64_C(1) << 48) - 1)

enum {
    ENTRY_BYTES = 64,
    MOST_TEXT_BYTES = 14 << 20, /* a weights file's header has room for little more */
};

static const char *const keys[USES] = {[USE_VALIDATION] = PROVENANCE_PREFIX "validation",
                                       [USE_TRAINING] = PROVENANCE_PREFIX "training"};

static bool is_whole(const Excerpt *excerpt)
{
    return !excerpt->from && !excerpt->to;
}

static int by_content(const void *first, const void *second)
{
    uint64_t a = ((const Excerpt *)first)->content, b = ((const Excerpt *)second)->content;
    return (a > b) - (a < b);
}

static Excerpt joined(Excerpt a, Excerpt b)
{
    if (is_whole(&a) || is_whole(&b))
        return (Excerpt){.content = a.content};
    return (Excerpt){a.content, MIN(a.from, b.from), MAX(a.to, b.to)};
}

/* Leaves one excerpt of each content, in order. */
static void settle(Provenance *self)
{
    for (Use use = USE_VALIDATION; self->unsorted && use < USES; use++) {
        Excerpt *items = self->used[use].items;
        size_t count = self->used[use].count, last = 0;
        if (!count)
            continue;
        qsort(items, count, sizeof *items, by_content);
        for (size_t i = 1; i < count; i++)
            if (items[i].content == items[last].content)
                items[last] = joined(items[last], items[i]);
            else
                items[++last] = items[i];
        self->used[use].count = last + 1;
    }
    self->unsorted = false;
}

bool provenance_add(Provenance *self, Use use, Excerpt excerpt, LoomError *error)
{
    if (excerpt.content == NO_CONTENT)
        return true;
    excerpt.content &= CONTENT_MASK;
    self->unsorted = true;
    return LIST_ADD(&self->used[use], excerpt, error);
}

static bool add_stored(Provenance *self, Use use, const char *text, LoomError *error)
{
    for (char *end; text && *text; text = end) {
        Excerpt excerpt = {.content = strtoull(text, &end, 16)};
        if (*end == ':')
            excerpt.from = strtoll(end + 1, &end, 10);
        if (*end == ':')
            excerpt.to = strtoll(end + 1, &end, 10);
        if (end == text)
            return loom_fail(error, "the weights' %s is damaged", keys[use]);
        if (!provenance_add(self, use, excerpt, error))
            return false;
    }
    return true;
}

bool provenance_load(Provenance *self, const LoomNode *node, const char *pretrained,
                     LoomError *error)
{
    Arena arena = {0};
    /* It may be of another format. The node that takes its values says what is wrong with it. */
    Safetensors *file = pretrained && *pretrained
                            ? safetensors_open(shipped_weights(pretrained, &arena), &(LoomError){0})
                            : NULL;
    bool loaded = true;
    for (Use use = USE_VALIDATION; loaded && use < USES; use++)
        loaded = add_stored(self, use, loom_trained(node, keys[use]), error) &&
                 (!file || add_stored(self, use, safetensors_metadata(file, keys[use]), error));
    safetensors_close(file);
    arena_free(&arena);
    return loaded;
}

bool provenance_is_empty(const Provenance *self)
{
    return !self->used[USE_TRAINING].count && !self->used[USE_VALIDATION].count;
}

Use provenance_use(Provenance *self, Excerpt excerpt)
{
    if (excerpt.content == NO_CONTENT)
        return USE_NONE;
    settle(self);
    excerpt.content &= CONTENT_MASK;
    for (Use use = USE_TRAINING; use > USE_NONE; use--) {
        size_t count = self->used[use].count;
        const Excerpt *found =
            count ? bsearch(&excerpt, self->used[use].items, count, sizeof excerpt, by_content)
                  : NULL;
        if (found && (is_whole(found) || is_whole(&excerpt) ||
                      (found->from < excerpt.to && excerpt.from < found->to)))
            return use;
    }
    return USE_NONE;
}

static bool record_use(const Provenance *self, Use use, LoomNode *node, size_t *bytes,
                       LoomError *error)
{
    char *text = memory_new(self->used[use].count * ENTRY_BYTES + 1, error), *end = text;
    if (!text)
        return false;
    *end = '\0';
    for (size_t i = 0; i < self->used[use].count; i++) {
        const Excerpt *excerpt = &self->used[use].items[i];
        end += sprintf(end, "%s%" PRIx64, i ? " " : "", excerpt->content);
        if (!is_whole(excerpt))
            end += sprintf(end, ":%" PRId64 ":%" PRId64, excerpt->from, excerpt->to);
    }
    *bytes += (size_t)(end - text);
    bool recorded = *bytes > MOST_TEXT_BYTES
                        ? loom_fail(error, "the data is past the limit of %d samples or photos",
                                    PROVENANCE_MAX_ITEMS)
                        : end == text || loom_record(node, keys[use], text, error);
    free(text);
    return recorded;
}

bool provenance_record(Provenance *self, LoomNode *node, uint64_t contents, LoomError *error)
{
    settle(self);
    size_t bytes = 0;
    return loom_record(node, "path_contents", fingerprint_text(contents).text, error) &&
           record_use(self, USE_TRAINING, node, &bytes, error) &&
           record_use(self, USE_VALIDATION, node, &bytes, error);
}

void provenance_free(Provenance *self)
{
    for (Use use = 0; use < USES; use++)
        free(self->used[use].items);
    *self = (Provenance){0};
}

void use_count(UseCounts *counts, Use use, const char *path)
{
    if (!counts->count[use]++)
        counts->example[use] = path;
}

bool use_limit(const UseCounts *counts, SplitName split, Remarks *remarks, Use *limit,
               LoomError *error)
{
    const size_t *count = counts->count;
    *limit = split == SPLIT_TRAIN                     ? USE_TRAINING
             : split == SPLIT_TEST && count[USE_NONE] ? USE_NONE
                                                      : USE_VALIDATION;
    if (split == SPLIT_TRAIN)
        return true;
    if (split == SPLIT_TEST && count[USE_TRAINING] && !count[USE_NONE] && !count[USE_VALIDATION])
        return loom_fail(error,
                         "the weights were trained on all of this data, such as %.600s, so it "
                         "cannot test them; give other data, or split=train to score it anyway",
                         counts->example[USE_TRAINING]);
    remark_many(remarks, REMARK_TRAINED_ON, counts->example[USE_TRAINING], count[USE_TRAINING]);
    if (split == SPLIT_TEST)
        remark_many(remarks, *limit == USE_NONE ? REMARK_VALIDATED_ON : REMARK_ONLY_VALIDATION,
                    counts->example[USE_VALIDATION], count[USE_VALIDATION]);
    return true;
}
