/* Reading box files. */
#include <cJSON.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/extension.h"
#include "base/list.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text_file.h"
#include "data/boxes.h"
#include "data/class_names.h"
#include "formats/box_file.h"
#include "formats/npy.h"

/* Beyond this a double misses whole numbers. */
#define LATEST_US 0x1p53

enum {
    FIELD_X,
    FIELD_Y,
    FIELD_W,
    FIELD_H,
    FIELD_CLASS,
    FIELD_SCORE, /* it and the next may be absent */
    FIELD_TRACK,
    FIELDS,
};

/* A box, or a mark that its time is labelled. */
typedef struct {
    int64_t t;
    size_t order;
    bool is_box;
    LoomBox box;
} Entry;

typedef struct {
    LIST(Entry) list;
    bool numbered;
} Entries;

static bool is_whole(double value, double least, double most)
{
    return value >= least && value <= most && value == floor(value);
}

static bool make_box(const double values[FIELDS], LoomBox *box, LoomError *error)
{
    if (!is_whole(values[FIELD_CLASS], 0, INT32_MAX))
        return loom_fail(error, "a class must be a whole number from 0 up, not %g",
                         values[FIELD_CLASS]);
    bool tracked = is_whole(values[FIELD_TRACK], INT32_MIN, UINT32_MAX);
    *box = (LoomBox){.x = (float)values[FIELD_X],
                     .y = (float)values[FIELD_Y],
                     .w = (float)values[FIELD_W],
                     .h = (float)values[FIELD_H],
                     .score = (float)values[FIELD_SCORE],
                     .class_id = (int32_t)values[FIELD_CLASS],
                     .track = tracked ? (int32_t)(int64_t)values[FIELD_TRACK] : 0};
    if (!box_is_finite(box))
        return loom_fail(error, "a box's place, size or score is not finite");
    return (box->w >= 0 && box->h >= 0) || loom_fail(error, "a box's size is negative");
}

/* `values` is NULL for a mark. */
static bool add(Entries *all, double t, const double *values, LoomError *error)
{
    if (!is_whole(t, -LATEST_US, LATEST_US))
        return loom_fail(error, "t must be a whole number of microseconds, not %.17g", t);
    Entry entry = {.t = (int64_t)t, .order = all->list.count, .is_box = values != NULL};
    return (!values || make_box(values, &entry.box, error)) && LIST_ADD(&all->list, entry, error);
}

/* ---- Prophesee's arrays ------------------------------------------------------------------- */

static const NpyField *either_field(const NpyHeader *header, const char *name, const char *older)
{
    const NpyField *field = npy_field(header, name);
    return field || !older ? field : npy_field(header, older);
}

static double field_value(const char *record, const NpyField *field, double absent)
{
    return field ? stored_number(record + field->offset, field->type) : absent;
}

static bool parse_npy(const char *bytes, size_t size, Entries *all, LoomError *error)
{
    static const char *const names[FIELDS][2] = {
        {"x"}, {"y"}, {"w"}, {"h"}, {"class_id"}, {"class_confidence", "confidence"}, {"track_id"}};
    NpyHeader header;
    if (!npy_parse_header(bytes, size, &header, error))
        return false;
    const NpyField *time = either_field(&header, "t", "ts"), *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++) {
        fields[i] = either_field(&header, names[i][0], names[i][1]);
        if (!time || (!fields[i] && i < FIELD_SCORE))
            return loom_fail(error,
                             "boxes need the fields t, x, y, w, h and class_id; %s is missing",
                             time ? names[i][0] : "t");
    }
    if (header.header_bytes + (size_t)header.items * header.item_bytes > size)
        return loom_fail(error, "it is cut short: its header promises %lld boxes",
                         (long long)header.items);
    all->numbered = header.items > 0;
    for (size_t row = 0; row < (size_t)header.items; row++) {
        const char *record = bytes + header.header_bytes + row * header.item_bytes;
        double values[FIELDS];
        for (int i = 0; i < FIELDS; i++)
            values[i] = field_value(record, fields[i], i == FIELD_SCORE);
        if (!add(all, field_value(record, time, 0), values, error))
            return loom_fail_in(error, "row %zu", row);
    }
    return true;
}

/* ---- JSON lines --------------------------------------------------------------------------- */

/* A stray space would make a class of its own. */
static char *without_margins(char *name)
{
    name += strspn(name, " ");
    for (size_t length = strlen(name); length && name[length - 1] == ' ';)
        name[--length] = '\0';
    return name;
}

static bool is_digits(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

/* `item` is a number or a text; `name` may be anything, or NULL. */
static bool find_class(ClassNames classes, const cJSON *item, const cJSON *name, double *value,
                       bool *numbered, LoomError *error)
{
    const char *wanted = cJSON_IsNumber(item) ? "" : without_margins(item->valuestring);
    bool has_number = cJSON_IsNumber(item) || is_digits(wanted);
    double number = cJSON_IsNumber(item) ? item->valuedouble : strtod(wanted, NULL);
    bool has_both = has_number && is_whole(number, 0, INT32_MAX) && cJSON_IsString(name) &&
                    *without_margins(name->valuestring);
    if (has_both)
        wanted = without_margins(name->valuestring);
    /* A detector of letters has both "a" and "A". */
    int id = has_both ? class_number_exactly(classes.names, wanted) : -1;
    if (id < 0 && *wanted && !(has_both && classes.open))
        id = loom_class_number(classes.names, wanted);
    if (id < 0 && has_number && !has_both) {
        *value = number;
        *numbered = true;
        return true;
    }
    if (id < 0 && !classes.open)
        return loom_fail(error, "class \"%.100s\" is not one of %.500s", wanted, classes.names);
    bool known = id >= 0;
    id = known || !has_both ? id : (int)number;
    if (!known && !class_names_place(classes.names, wanted, &id, error))
        return false;
    *value = id;
    return true;
}

static bool parse_box(const cJSON *box, ClassNames classes, double values[FIELDS], bool *numbered,
                      LoomError *error)
{
    static const char *const keys[FIELDS] = {"x", "y", "w", "h", "class", "score", "track"};
    for (int i = 0; i < FIELDS; i++) {
        const cJSON *item = cJSON_GetObjectItem(box, keys[i]);
        if (i == FIELD_CLASS && (cJSON_IsNumber(item) || cJSON_IsString(item))) {
            if (!find_class(classes, item, cJSON_GetObjectItem(box, "name"), &values[i], numbered,
                            error))
                return false;
        } else if (cJSON_IsNumber(item)) {
            values[i] = item->valuedouble;
        } else if (i >= FIELD_SCORE && (!item || cJSON_IsNull(item))) {
            values[i] = i == FIELD_SCORE;
        } else {
            return loom_fail(error, "a box needs a number for \"%s\"", keys[i]);
        }
    }
    return true;
}

static bool parse_line(const cJSON *line, ClassNames classes, Entries *all, LoomError *error)
{
    const cJSON *time = cJSON_GetObjectItem(line, "t");
    const cJSON *boxes = cJSON_GetObjectItem(line, "boxes");
    if (!cJSON_IsNumber(time) || !cJSON_IsArray(boxes))
        return loom_fail(error, "expected {\"t\": MICROSECONDS, \"boxes\": [...]}");
    /* Nobody looked at such a window, so it is not known to be free of objects. */
    if (cJSON_IsTrue(cJSON_GetObjectItem(line, "dropped")))
        return true;
    if (!add(all, time->valuedouble, NULL, error))
        return false;
    for (const cJSON *box = boxes->child; box; box = box->next) {
        double values[FIELDS] = {0};
        if (!parse_box(box, classes, values, &all->numbered, error) ||
            !add(all, time->valuedouble, values, error))
            return false;
    }
    return true;
}

static size_t line_number(const char *text, const char *place)
{
    size_t number = 1;
    for (; text < place; text++)
        number += *text == '\n' || (*text == '\r' && text[1] != '\n');
    return number;
}

/* The text ends with a zero, at `size`. */
static bool parse_lines(const char *text, size_t size, ClassNames classes, Entries *all,
                        LoomError *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strlen(text) != size)
        return loom_fail(error, "it is not UTF-8 text");
    const char *at = text + (strncmp(text, byte_order_mark, 3) == 0 ? 3 : 0);
    while (*(at += strspn(at, " \t\r\n"))) {
        const char *end = at;
        cJSON *line = cJSON_ParseWithLengthOpts(at, size - (size_t)(at - text), &end, false);
        bool parsed =
            line ? parse_line(line, classes, all, error) : loom_fail(error, "it is not valid JSON");
        cJSON_Delete(line);
        if (!parsed)
            return loom_fail_in(error, "line %zu", line_number(text, at));
        at = end;
    }
    return true;
}

/* ---- Either ------------------------------------------------------------------------------- */

static char *read_whole(const char *path, size_t *size, LoomError *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        fail_errno(error, "cannot read %.800s", path);
    else if (!S_ISREG(status.st_mode) || status.st_size > BOX_FILE_MAX_BYTES)
        loom_fail(error, "%.500s: boxes must be in a regular file of at most 1 GiB", path);
    else
        return whole_file_read(path, (size_t)status.st_size, size, error);
    return NULL;
}

static int compare_entries(const void *first, const void *second)
{
    const Entry *a = first, *b = second;
    if (a->t != b->t)
        return a->t < b->t ? -1 : 1;
    return a->order < b->order ? -1 : a->order > b->order;
}

static bool group_by_time(Entries *all, BoxList *list, LoomError *error)
{
    if (all->list.count)
        qsort(all->list.items, all->list.count, sizeof(Entry), compare_entries);
    list->numbered = all->numbered;
    size_t times = 0;
    for (size_t i = 0; i < all->list.count; i++)
        times += i == 0 || all->list.items[i].t != all->list.items[i - 1].t;
    list->moments = memory_new(times * sizeof(BoxMoment), error);
    list->boxes = memory_new(all->list.count * sizeof(LoomBox), error);
    if (!list->moments || !list->boxes)
        return false;
    for (size_t i = 0; i < all->list.count; i++) {
        const Entry *entry = &all->list.items[i];
        if (i == 0 || entry->t != entry[-1].t)
            list->moments[list->moment_count++] = (BoxMoment){entry->t, list->box_count, 0};
        if (entry->is_box) {
            list->boxes[list->box_count++] = entry->box;
            list->moments[list->moment_count - 1].count++;
        }
    }
    return true;
}

bool box_file_read(const char *path, ClassNames classes, BoxList *list, LoomError *error)
{
    *list = (BoxList){0};
    size_t size = 0;
    char *bytes = read_whole(path, &size, error);
    if (!bytes)
        return false;
    Entries all = {0};
    bool parsed = has_extension(path, ".npy") ? parse_npy(bytes, size, &all, error)
                                              : parse_lines(bytes, size, classes, &all, error);
    free(bytes);
    bool grouped = parsed && group_by_time(&all, list, error);
    free(all.list.items);
    if (!grouped)
        box_list_free(list);
    return grouped || loom_fail_in(error, "%.500s", path);
}

bool box_list_from_npy(const void *bytes, size_t size, BoxList *list, LoomError *error)
{
    *list = (BoxList){0};
    Entries all = {0};
    bool grouped = parse_npy(bytes, size, &all, error) && group_by_time(&all, list, error);
    free(all.list.items);
    return grouped;
}

void box_list_free(BoxList *list)
{
    free(list->moments);
    free(list->boxes);
    *list = (BoxList){0};
}
