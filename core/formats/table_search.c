#include "formats/table_search.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"
#include "formats/table_titles.h"

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int64_t length_of(const ListedArray *array)
{
    return array->rank == 2 ? MAX(array->shape[0], array->shape[1]) : array->shape[0];
}

/* An array with this role whose path begins as that of `x` does, or NULL. Frames have times too. */
static const ListedArray *sibling(const ArrayList *arrays, const ListedArray *x, ColumnRole role)
{
    const ListedArray *first = NULL;
    for (const ListedArray *other = arrays->items; other < arrays->items + arrays->count; other++) {
        if (other->role != role || other->xy || other->stem != x->stem ||
            memcmp(other->path, x->path, x->stem) != 0)
            continue;
        if (length_of(other) == length_of(x))
            return other;
        first = first ? first : other;
    }
    return !first && x->xy && (role == COLUMN_X || role == COLUMN_Y) ? x : first;
}

static void name_role(ListedArray *array)
{
    const char *name = last_name(array->path), *bar = strrchr(name, '_');
    const char *word = bar ? bar + 1 : name;
    array->xy = strcasecmp(word, "xy") == 0 && array->rank == 2 && !array->fields;
    const char *title = array->xy ? word : table_unprefixed(name);
    array->role = array->xy ? COLUMN_X : table_role(title);
    array->stem = (size_t)(title - array->path);
}

/* As numpy.savez names what is given without names. Their values will show their true roles. */
static void name_numbered_roles(ArrayList *arrays)
{
    TableHead head = {0};
    for (size_t i = 0; arrays->count == COLUMN_ROLES && i < COLUMN_ROLES; i++) {
        if (arrays->items[i].rank == 1)
            snprintf(head.titles[i], TABLE_TITLE_BYTES, "%s", arrays->items[i].path + 1);
    }
    if (!table_titles_are_numbered(((const TableHead *)&head)->titles, COLUMN_ROLES))
        return;
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++) {
        arrays->items[role].role = role;
        arrays->items[role].stem = 1;
    }
}

/* Poses have an x too, but no polarities. An ATIS's exposure measurements have both. */
static bool begins_columns(const ArrayList *arrays, const ListedArray *x)
{
    if (x->xy && sibling(arrays, x, COLUMN_X) != sibling(arrays, x, COLUMN_Y))
        return false;
    return x->role == COLUMN_X && !(x->stem == 4 && strncmp(x->path, "/EM/", 4) == 0) &&
           sibling(arrays, x, COLUMN_P);
}

static bool could_be_columns(int64_t count, int most)
{
    return count >= COLUMN_ROLES && count <= most;
}

/* Without a name that shows it, a matrix counts only where the file has nothing better. */
static bool is_whole_table(const ListedArray *array, bool last_resort, int most_columns)
{
    bool named = last_resort || strcasestr(last_name(array->path), "event");
    if (array->fields)
        return array->rank == 1 && array->fields >= COLUMN_ROLES &&
               (named || array->titled_as_events);
    return named && array->rank == 2 &&
           (could_be_columns(array->shape[1], most_columns) ||
            could_be_columns(array->shape[0], most_columns));
}

static bool take_columns(const ArrayList *arrays, const ListedArray *x, FoundTable *found,
                         LoomError *error)
{
    found->count = found->head.columns = COLUMN_ROLES;
    found->xy = x->xy;
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++) {
        const ListedArray *column = sibling(arrays, x, role);
        if (!column)
            return loom_fail(error,
                             "it has %.200s, but no %c of integers, float32 or float64 beside it",
                             x->path, "txyp"[role]);
        int across = 1 + column->xy;
        int along = column->rank == 2 && column->shape[0] == across && column->shape[1] != across;
        found->rows = role == COLUMN_T ? column->shape[along] : found->rows;
        if (column->fields || column->rank < 1 || column->rank > 2 ||
            column->shape[along] != found->rows ||
            (column->rank == 2 && column->shape[!along] != across && found->rows))
            return loom_fail(
                error, "%.200s is not a list of numbers as long as the times, which are %" PRId64,
                column->path, found->rows);
        found->arrays[role] = (size_t)(column - arrays->items);
        found->along[role] = along;
        snprintf(found->head.titles[role], TABLE_TITLE_BYTES, "%s",
                 !column->xy        ? column->path + column->stem
                 : role == COLUMN_X ? "x"
                                    : "y");
    }
    return true;
}

/* A pose or a few boxes may lie beside a matrix of events. */
static int64_t fewest_rows(const ArrayList *arrays, int most_columns)
{
    int64_t longest = 0;
    for (size_t i = 0; i < arrays->count; i++)
        if (is_whole_table(&arrays->items[i], true, most_columns))
            longest = MAX(longest, length_of(&arrays->items[i]));
    return longest / 100;
}

/* Gives the array of the chosen stream, or NULL. */
static const ListedArray *offer_streams(Decoder *decoder, const ArrayList *arrays, bool last_resort,
                                        int most_columns)
{
    const ListedArray *chosen = NULL;
    int64_t fewest = last_resort ? fewest_rows(arrays, most_columns) : 0;
    for (size_t i = 0; i < arrays->count; i++) {
        const ListedArray *array = &arrays->items[i];
        bool columns = !last_resort && begins_columns(arrays, array);
        if (array->alias || length_of(array) < fewest ||
            !(columns || is_whole_table(array, last_resort, most_columns)))
            continue;
        char name[256];
        size_t length = columns ? array->stem : strlen(array->path);
        length -= columns && length > 1 && !isalpha((unsigned char)array->path[length - 1]);
        snprintf(name, sizeof name, "%.*s", (int)length, array->path);
        chosen = decoder_offer_stream(decoder, name) ? array : chosen;
    }
    return chosen;
}

bool table_search(Decoder *decoder, ArrayList *arrays, FoundTable *found, LoomError *error)
{
    for (size_t i = 0; i < arrays->count; i++)
        name_role(&arrays->items[i]);
    name_numbered_roles(arrays);
    const char *order = decoder->options.columns;
    int most_columns = order && *order ? TABLE_MAX_COLUMNS : COLUMN_ROLES + 1;
    const ListedArray *chosen = offer_streams(decoder, arrays, false, most_columns);
    if (!decoder->facts.stream_count)
        chosen = offer_streams(decoder, arrays, true, most_columns);
    if (!decoder->facts.stream_count)
        return loom_fail(error, "it holds no events: no group has x, y, t and p, and no array has "
                                "four columns; a wider one needs an order, such as columns=t_xyp");
    if (!chosen)
        return decoder_require_stream(decoder, error);
    *found = (FoundTable){.count = 1, .arrays = {(size_t)(chosen - arrays->items)}};
    if (begins_columns(arrays, chosen))
        return take_columns(arrays, chosen, found, error);
    found->along[0] = !chosen->fields && !could_be_columns(chosen->shape[1], most_columns);
    found->rows = chosen->shape[found->along[0]];
    return true;
}
