/* Writing box files. */
#include "formats/box_file.h"

#include <cJSON.h>
#include <math.h>
#include <stdlib.h>

#include "base/extension.h"
#include "base/list.h"
#include "base/memory.h"
#include "data/class_names.h"
#include "formats/npy.h"

#define NPY_RECORD                                                                                 \
    "[('t', '<i8'), ('x', '<f4'), ('y', '<f4'), ('w', '<f4'), ('h', '<f4'), ('class_id', '<u4'), " \
    "('track_id', '<u4'), ('class_confidence', '<f4'), ('', '|V4')]"

typedef struct {
    int64_t t;
    float x, y, w, h;
    uint32_t class_id, track_id;
    float class_confidence;
    uint32_t padding;
} NpyRecord;

struct BoxFile {
    OutputFile *output;
    bool npy;
    int64_t records;
    LIST(char *) names; /* of each class, as JSON; NULL if it has none */
};

static bool quote_names(BoxFile *file, const char *classes, LoomError *error)
{
    size_t count = (size_t)loom_class_count(classes);
    if (!LIST_RESERVE(&file->names, count, error))
        return false;
    for (int id = 0; id < (int)count; id++) {
        char name[LOOM_CLASS_NAMES_BYTES];
        cJSON text = {.type = cJSON_String, .valuestring = name};
        bool named = *loom_class_spelt(classes, id, name) && class_is_named(classes, id);
        file->names.items[file->names.count++] = named ? cJSON_PrintUnformatted(&text) : NULL;
        if (named && !file->names.items[id])
            return loom_fail(error, "out of memory");
    }
    return true;
}

BoxFile *box_file_create(const char *path, const char *classes, LoomError *error)
{
    BoxFile *file = memory_new(sizeof *file, error);
    if (!file)
        return NULL;
    *file = (BoxFile){.output = output_file_open(path, error), .npy = has_extension(path, ".npy")};
    if (file->output &&
        (file->npy ? npy_write_header(file->output, NPY_RECORD, 1, &file->records, error)
                   : quote_names(file, classes, error)))
        return file;
    box_file_close(file);
    return NULL;
}

/* Writes value / 10^decimals without trailing zeros; unlike printf, in every locale alike. */
static char *put_decimal(char *to, int64_t value, int decimals)
{
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (; decimals > 0 && rest % 10 == 0; decimals--)
        rest /= 10;
    char digits[24];
    int count = 0;
    for (; rest || count <= decimals; rest /= 10)
        digits[count++] = (char)('0' + rest % 10);
    if (value < 0)
        *to++ = '-';
    while (count) {
        if (count == decimals)
            *to++ = '.';
        *to++ = digits[--count];
    }
    return to;
}

static char *put_pixels(char *to, const char *key, double value)
{
    return put_decimal(stpcpy(to, key), llrint(fmax(fmin(value, 1e15), -1e15) * 1e3), 3);
}

static bool write_line(const BoxFile *file, int64_t t, const LoomBox *boxes, size_t count,
                       LoomError *error)
{
    char text[320 + 6 * LOOM_CLASS_NAMES_BYTES]; /* an escape takes 6 bytes */
    char *end = stpcpy(put_decimal(stpcpy(text, "{\"t\": "), t, 0), ", \"boxes\": [");
    for (size_t i = 0; i < count; i++) {
        const LoomBox *box = &boxes[i];
        end = put_pixels(end, i ? ", {\"x\": " : "{\"x\": ", box->x);
        end = put_pixels(end, ", \"y\": ", box->y);
        end = put_pixels(end, ", \"w\": ", box->w);
        end = put_pixels(end, ", \"h\": ", box->h);
        end = put_decimal(stpcpy(end, ", \"class\": "), box->class_id, 0);
        if ((size_t)box->class_id < file->names.count && file->names.items[box->class_id])
            end = stpcpy(stpcpy(end, ", \"name\": "), file->names.items[box->class_id]);
        end = put_decimal(stpcpy(end, ", \"score\": "), llrint(box->score * 1e7), 7);
        if (box->track)
            end = put_decimal(stpcpy(end, ", \"track\": "), (uint32_t)box->track, 0);
        *end++ = '}';
        if (!output_file_write(file->output, text, (size_t)(end - text), error))
            return false;
        end = text;
    }
    end = stpcpy(end, "]}\n");
    return output_file_write(file->output, text, (size_t)(end - text), error);
}

bool box_file_write(BoxFile *file, int64_t t, const LoomBox *boxes, size_t count, LoomError *error)
{
    if (!file->npy)
        return write_line(file, t, boxes, count, error);
    for (size_t i = 0; i < count; i++, file->records++) {
        LoomBox box = boxes[i];
        NpyRecord record = {
            t,         box.x, box.y, box.w, box.h, (uint32_t)box.class_id, (uint32_t)box.track,
            box.score, 0};
        if (!output_file_write(file->output, &record, sizeof record, error))
            return false;
    }
    return true;
}

bool box_file_write_dropped(BoxFile *file, int64_t t, LoomError *error)
{
    return file->npy ||
           output_file_printf(file->output, error,
                              "{\"t\": %lld, \"boxes\": [], \"dropped\": true}\n", (long long)t);
}

bool box_file_pass_on(BoxFile *file, LoomError *error)
{
    return output_file_pass_on(file->output, error);
}

bool box_file_commit(BoxFile *file, LoomError *error)
{
    return (!file->npy || npy_patch_header(file->output, NPY_RECORD, 1, &file->records, error)) &&
           output_file_commit(file->output, error);
}

void box_file_close(BoxFile *file)
{
    if (!file)
        return;
    output_file_close(file->output);
    for (size_t i = 0; i < file->names.count; i++)
        cJSON_free(file->names.items[i]);
    free(file->names.items);
    free(file);
}
