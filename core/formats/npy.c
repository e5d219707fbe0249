#include "formats/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

enum {
    MAX_ITEM_BYTES = 4096,
    MAX_WRITTEN_BYTES = 1024,
    VERSION_1_PREFIX = 10,
};

/* What is left of the header's Python dictionary. */
typedef struct {
    const char *next, *end;
} Literal;

static bool take(Literal *literal, const char *word)
{
    while (literal->next < literal->end && isspace((unsigned char)*literal->next))
        literal->next++;
    size_t length = strlen(word);
    if ((size_t)(literal->end - literal->next) < length || memcmp(literal->next, word, length) != 0)
        return false;
    literal->next += length;
    return true;
}

/* A string that does not fit is cut short. */
static bool take_string(Literal *literal, char *text, size_t room)
{
    if (!take(literal, "'") && !take(literal, "\""))
        return false;
    const char *quote =
        memchr(literal->next, literal->next[-1], (size_t)(literal->end - literal->next));
    if (!quote)
        return false;
    size_t length = MIN((size_t)(quote - literal->next), room - 1);
    memcpy(text, literal->next, length);
    text[length] = '\0';
    literal->next = quote + 1;
    return true;
}

static bool take_size(Literal *literal, int64_t *size)
{
    take(literal, "");
    const char *first = literal->next;
    *size = 0;
    while (literal->next < literal->end && isdigit((unsigned char)*literal->next)) {
        if (*size > INT64_MAX / 20)
            return false;
        *size = *size * 10 + (*literal->next++ - '0');
    }
    bool found = literal->next > first;
    take(literal, "L"); /* Python 2's long */
    return found;
}

static bool take_shape(Literal *literal, NpyHeader *header)
{
    if (!take(literal, "("))
        return false;
    for (header->rank = 0; !take(literal, ")"); take(literal, ",")) {
        if (header->rank == NPY_MAX_RANK || !take_size(literal, &header->shape[header->rank++]))
            return false;
    }
    return true;
}

static bool add_field(NpyHeader *header, NpyField field, const char *type, LoomError *error)
{
    if (strlen(type) < 2 || type[1] == 'O')
        return loom_fail(error, "the array holds pickled Python objects, which are never loaded");
    char kind = type[1];
    long bytes = strtol(type + 2, NULL, 10);
    bool number = strchr("iub", kind) ? bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8
                                      : kind == 'f' && (bytes == 4 || bytes == 8);
    if (bytes < 0 || bytes > MAX_ITEM_BYTES ||
        !(number || (header->structured && strchr("VSU", kind))))
        return loom_fail(error, "the NumPy type '%s' is not supported", type);
    field.offset = header->item_bytes;
    header->item_bytes += (size_t)bytes * (kind == 'U' ? 4 : 1);
    if (header->item_bytes > MAX_ITEM_BYTES || header->field_count == NPY_MAX_FIELDS)
        return loom_fail(error, "the array's items are beyond the limits of %d fields and %d bytes",
                         NPY_MAX_FIELDS, MAX_ITEM_BYTES);
    field.type = (NumberType){(char)(kind == 'b' ? 'u' : kind), (uint8_t)bytes, type[0] == '>'};
    if (number)
        header->fields[header->field_count++] = field;
    return true;
}

static bool damaged(LoomError *error)
{
    return loom_fail(error, "the .npy header is damaged");
}

/* A field that has two names, as in faery's arrays, is written ('title', 'name'). */
static bool take_name(Literal *literal, NpyField *field)
{
    if (!take(literal, "("))
        return take_string(literal, field->name, sizeof field->name);
    return take_string(literal, field->name, sizeof field->name) && take(literal, ",") &&
           take_string(literal, field->name, sizeof field->name) && take(literal, ")");
}

static bool take_descr(Literal *literal, NpyHeader *header, LoomError *error)
{
    NpyField field = {0};
    char type[16];
    header->structured = take(literal, "[");
    if (!header->structured)
        return take_string(literal, type, sizeof type) ? add_field(header, field, type, error)
                                                       : damaged(error);
    for (; !take(literal, "]"); take(literal, ",")) {
        if (!take(literal, "(") || !take_name(literal, &field))
            return damaged(error);
        if (!take(literal, ",") || !take_string(literal, type, sizeof type) || !take(literal, ")"))
            return loom_fail(error, "the field '%s' is not a single number", field.name);
        if (!add_field(header, field, type, error))
            return false;
    }
    return true;
}

static bool take_dictionary(Literal *literal, NpyHeader *header, LoomError *error)
{
    if (!take(literal, "{"))
        return damaged(error);
    for (; !take(literal, "}"); take(literal, ",")) {
        char key[16];
        if (!take_string(literal, key, sizeof key) || !take(literal, ":"))
            return damaged(error);
        if (strcmp(key, "descr") == 0 && !header->item_bytes) {
            if (!take_descr(literal, header, error))
                return false;
        } else if (strcmp(key, "fortran_order") == 0) {
            header->fortran_order = take(literal, "True");
            take(literal, "False");
        } else if (strcmp(key, "shape") != 0 || !take_shape(literal, header)) {
            return damaged(error);
        }
    }
    take(literal, "");
    snprintf(header->remark, sizeof header->remark, "%.*s", (int)(literal->end - literal->next),
             literal->next);
    return (header->field_count && header->rank >= 0) || damaged(error);
}

static bool count_items(NpyHeader *header, LoomError *error)
{
    int64_t most = (INT64_MAX / 2) / (int64_t)header->item_bytes;
    header->items = 1;
    for (int axis = 0; axis < header->rank; axis++) {
        if (__builtin_mul_overflow(header->items, header->shape[axis], &header->items) ||
            header->items > most)
            return loom_fail(error, "the .npy header claims an impossibly large array");
    }
    return true;
}

bool npy_parse_header(const void *bytes, size_t count, NpyHeader *header, LoomError *error)
{
    const char *text = bytes;
    if (count < VERSION_1_PREFIX + 2 || memcmp(text, NPY_MAGIC, strlen(NPY_MAGIC)) != 0)
        return loom_fail(error, "this is not a .npy file, or it is truncated within its header");
    size_t prefix = text[6] == 1 ? VERSION_1_PREFIX : VERSION_1_PREFIX + 2;
    size_t length = prefix + (text[6] == 1 ? get_u16(text + 8) : get_u32(text + 8));
    if (length > NPY_MAX_HEADER_BYTES)
        return loom_fail(error, "the .npy header claims %zu bytes; the limit is %d", length,
                         NPY_MAX_HEADER_BYTES);
    if (length > count)
        return loom_fail(error, "the .npy file is truncated within its header");
    *header = (NpyHeader){.header_bytes = length, .rank = -1};
    Literal literal = {text + prefix, text + length};
    return take_dictionary(&literal, header, error) && count_items(header, error);
}

const NpyField *npy_field(const NpyHeader *header, const char *name)
{
    for (int i = 0; i < header->field_count; i++) {
        if (strcmp(header->fields[i].name, name) == 0)
            return &header->fields[i];
    }
    return NULL;
}

bool npy_is_own_events(const NpyHeader *header)
{
    static const NpyField own[] = {{"t", {'i', 8, false}, 0},
                                   {"x", {'u', 2, false}, 8},
                                   {"y", {'u', 2, false}, 10},
                                   {"p", {'u', 1, false}, 12}};
    bool same = header->field_count == COUNT_OF(own);
    for (size_t i = 0; same && i < COUNT_OF(own); i++) {
        const NpyField *field = &header->fields[i];
        same = strcmp(field->name, own[i].name) == 0 && field->offset == own[i].offset &&
               memcmp(&field->type, &own[i].type, sizeof field->type) == 0;
    }
    return same;
}

/* Returns the header's length, which leaves room for any sizes, or 0. */
static size_t compose(char *text, const char *descr, int rank, const int64_t *shape,
                      LoomError *error)
{
    size_t length = ROUND_UP(64 + strlen(descr) + 21 * (size_t)rank, 64);
    if (length > MAX_WRITTEN_BYTES)
        return loom_fail(error, "the .npy header would be too long");
    memcpy(text, NPY_MAGIC "\1", 8);
    put_u16((uint8_t *)text + 8, (uint16_t)(length - VERSION_1_PREFIX));
    char *next = text + VERSION_1_PREFIX, *end = text + length;
    next += snprintf(next, (size_t)(end - next), "{'descr': %s, 'fortran_order': False, 'shape': (",
                     descr);
    for (int axis = 0; axis < rank; axis++)
        next += snprintf(next, (size_t)(end - next), "%" PRId64 ",", shape[axis]);
    next = stpcpy(next, ")}");
    memset(next, ' ', (size_t)(end - next));
    end[-1] = '\n';
    return length;
}

void npy_compose_events_header(char *text, int64_t count, LoomSensor sensor)
{
    compose(text, "[('t', '<i8'), ('x', '<u2'), ('y', '<u2'), ('p', '|u1')]", 1, &count,
            &(LoomError){0});
    char remark[64];
    int length =
        snprintf(remark, sizeof remark, NPY_EVENTS_REMARK "%dx%d", sensor.width, sensor.height);
    memcpy(text + NPY_EVENTS_HEADER_BYTES - 1 - length, remark, (size_t)length);
}

bool npy_write_header(OutputFile *file, const char *descr, int rank, const int64_t *shape,
                      LoomError *error)
{
    if (output_file_is_direct(file))
        return loom_fail(
            error,
            "an array's header is completed last, so it needs a file, and not a pipe or a device");
    char text[MAX_WRITTEN_BYTES];
    size_t length = compose(text, descr, rank, shape, error);
    return length && output_file_write(file, text, length, error);
}

bool npy_patch_header(OutputFile *file, const char *descr, int rank, const int64_t *shape,
                      LoomError *error)
{
    char text[MAX_WRITTEN_BYTES];
    size_t length = compose(text, descr, rank, shape, error);
    return length && output_file_patch(file, 0, text, length, error);
}
