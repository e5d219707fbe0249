#include "graph/replacing.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/extension.h"
#include "base/listing.h"
#include "base/numbers.h"
#include "base/output_file.h"
#include "base/path.h"
#include "formats/box_file.h"
#include "formats/npy.h"

/* The beginning of the regular file that an output would replace; empty if there is none. */
typedef struct {
    char bytes[NPY_MAX_HEADER_BYTES];
    size_t count;
} Head;

static void read_head(const char *path, Head *head)
{
    bool stored = output_file_descriptor(path) < 0 && is_file(path);
    int file = stored ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t count = file < 0 ? 0 : read(file, head->bytes, sizeof head->bytes);
    head->count = (size_t)MAX(count, 0);
    if (file >= 0)
        close(file);
}

static bool has_text(const Head *head, const char *text)
{
    return memmem(head->bytes, head->count, text, strlen(text));
}

static bool starts_with(const Head *head, const char *text)
{
    return head->count >= strlen(text) && memcmp(head->bytes, text, strlen(text)) == 0;
}

static bool fail_in_the_way(const char *path, const char *what, LoomError *error)
{
    return loom_fail(error,
                     "%.600s: this output would replace %s; choose another name, or remove "
                     "the file",
                     path, what);
}

bool check_tap_replacing(const char *path, LoomError *error)
{
    Head head;
    read_head(path, &head);
    NpyHeader header;
    if (!npy_parse_header(head.bytes, head.count, &header, &(LoomError){0}) ||
        has_text(&head, NPY_TAPPED_EVENTS) || npy_field(&header, "sample") ||
        npy_field(&header, "channel") || has_text(&head, "('magnetic'") ||
        !(header.structured || header.rank == 2))
        return true;
    return fail_in_the_way(path, "a recording or its labels", error);
}

bool check_report_replacing(const char *path, LoomError *error)
{
    Head head;
    read_head(path, &head);
    return !head.count || has_text(&head, "\"peak_rss_bytes\"") ||
           has_text(&head, "\"traceEvents\"") ||
           fail_in_the_way(path, "a file that holds no stats or trace", error);
}

bool check_log_replacing(const char *path, LoomError *error)
{
    Head head;
    read_head(path, &head);
    return !head.count || starts_with(&head, "step,") || starts_with(&head, "step\n") ||
           fail_in_the_way(path, "a file that is no training's log", error);
}

/* Whether a data set would take a file of this name for that recording's labels. */
static bool names_labels_of(const char *name, const char *recording)
{
    static const char *const endings[] = {".jsonl", "_bbox.npy", "_labels.csv"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (!has_extension(name, endings[i]))
            continue;
        size_t stem = strlen(name) - strlen(endings[i]);
        return strncmp(recording, name, stem) == 0 &&
               (recording[stem] == '.' || strncmp(recording + stem, "_td.", 4) == 0);
    }
    return false;
}

/* A detector's boxes have scores under 1. Some published labels do too, but NumPy wrote those. */
static bool holds_detections(const char *path, const Head *head)
{
    char names[LOOM_CLASS_NAMES_BYTES] = "";
    BoxList list = {0};
    bool detected = has_extension(path, has_text(head, NPY_OWN_ENDING) ? ".npy" : ".jsonl") &&
                    box_file_read(path, (ClassNames){names, true}, &list, &(LoomError){0});
    for (size_t i = 0; detected && i < list.box_count; i++)
        detected = list.boxes[i].score < 1;
    box_list_free(&list);
    return detected;
}

static bool replaces_labels_of(const char *output, const char *input)
{
    char target[PATH_MAX], beside[PATH_MAX];
    Arena arena = {0};
    bool found = false;
    /* Either the output or the labels may be a link. */
    const char *spellings[] = {output, realpath(output, target)};
    for (size_t i = 0; spellings[1] && i < COUNT_OF(spellings); i++) {
        const char *name = basename(spellings[i]);
        const char *labels = path_beside(input, name, &arena, &(LoomError){0});
        found |= labels && names_labels_of(name, basename(input)) && realpath(labels, beside) &&
                 strcmp(beside, target) == 0;
    }
    arena_free(&arena);
    Head head = {0};
    if (found)
        read_head(output, &head);
    return head.count && !holds_detections(output, &head);
}

/* An input that is a link has labels beside it, and beside what it leads to. */
static bool replaces_labels(const char *output, const char *input)
{
    char target[PATH_MAX];
    return replaces_labels_of(output, input) ||
           (realpath(input, target) && replaces_labels_of(output, target));
}

static bool check_output(const FileUse *output, const FileUse *files, LoomError *error)
{
    if (!output_file_check(output->path, error))
        return false;
    for (const FileUse *input = files; input; input = input->next)
        if (!input->written && !has_extension(input->path, ".json|.so|.py|.safetensors") &&
            replaces_labels(output->path, input->path))
            return fail_in_the_way(output->path, "the labels of a recording that is read", error);
    return true;
}

bool check_replacing(const FileUse *files, LoomError *error)
{
    for (const FileUse *use = files; use; use = use->next)
        if (use->written && !check_output(use, files, error))
            return place_blame(use->place, error);
    return true;
}
