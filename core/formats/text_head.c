#include "formats/text_head.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/descriptor.h"
#include "formats/table_titles.h"

enum {
    MAX_LINE_BYTES = 64 << 10,
    MAX_TITLE_LINES = 100,
    LONGEST_COMMENTED_TITLE = 20,
    SAMPLE_BYTES = 64 << 10,
    TAIL_BYTES = 2 << 10,
};

static size_t line_length(const uint8_t *first, size_t count)
{
    size_t length = 0;
    while (length < count && first[length] != '\n' && first[length] != '\r')
        length++;
    return length;
}

bool text_take_line(Source *source, Bytes *line, bool *complete, LoomError *error)
{
    size_t length = line_length(source->next, source_left(source));
    /* One more byte may be needed to tell CR from CRLF. */
    for (size_t left = source_left(source);
         length == left || (length + 1 == left && source->next[length] == '\r');
         left = source_left(source)) {
        if (left > MAX_LINE_BYTES)
            return loom_fail(error, "a line is longer than the limit of 64 KiB");
        if (!source_fill(source, left + 1, error))
            return false;
        if (source_left(source) == left)
            break;
        length += line_length(source->next + length, source_left(source) - length);
    }
    *line = (Bytes){source_left(source) ? source->next : NULL, length};
    *complete = length < source_left(source);
    source->next += length;
    source->next += source_starts_with(source, "\r\n") ? 2 : *complete;
    return true;
}

/* A spreadsheet writes #N/A, #DIV/0! or ##### in place of a number, which begins no comment. */
static bool is_failed_cell(const uint8_t *cell, const uint8_t *end)
{
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)MIN(end - cell, 31), cell);
    size_t length = strspn(text, "#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0!?");
    size_t gap = strspn(text + length, "\",;|\t");
    return length >= 4 && gap && isdigit((unsigned char)text[length + gap]);
}

bool text_is_comment(Bytes line)
{
    size_t i = 0;
    while (i < line.count && (line.at[i] == ' ' || line.at[i] == '\t' || line.at[i] == '"'))
        i++;
    return i < line.count &&
           (line.at[i] == '%' ||
            (line.at[i] == '#' && !is_failed_cell(line.at + i, line.at + line.count)));
}

static int count_numbers(const TextRow *row)
{
    int numbers = 0;
    Decimal number;
    for (int i = 0; i < row->count; i++)
        numbers += text_number(row->fields[i], &number);
    return numbers;
}

/* Takes "%geometry:640,480", or a line of just the width and the height. */
static bool take_size(Decoder *decoder, Bytes line, LoomError *error)
{
    char text[64];
    snprintf(text, sizeof text, "%.*s", (int)line.count, line.at);
    const char *word = strcasestr(text, "geometry");
    char *rest = text + (word ? word - text + (ptrdiff_t)strlen("geometry") : 0);
    int64_t sides[2];
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        sides[i] = strtoll(rest + strspn(rest, "\":=,;x \t"), &rest, 10);
    return rest[strspn(rest, "\",; \t")] || !sides[0] || !sides[1] ||
           decoder_set_sensor(decoder, sides[0], sides[1], error);
}

static int count_roles(const TableSample *sample)
{
    int roles = 0;
    for (int i = 0; i < sample->columns; i++)
        roles += table_column_role(sample, i) != COLUMN_ROLES;
    return roles;
}

static int first_role(const TableSample *sample)
{
    int column = 0;
    while (column < sample->columns && table_column_role(sample, column) == COLUMN_ROLES)
        column++;
    return column;
}

static void drop_titles(TableSample *sample, int count)
{
    sample->columns -= count;
    memmove(sample->titles, sample->titles + count, (size_t)sample->columns * TABLE_TITLE_BYTES);
}

/* A comment's mark, and words such as "Columns:", stand before the titles and are none. */
static void drop_lead_in(TableSample *found, const TextRow *row, bool comment)
{
    const uint8_t *colon =
        found->columns ? memrchr(row->fields[0].at, ':', row->fields[0].count) : NULL;
    size_t after = colon ? (size_t)(row->fields[0].at + row->fields[0].count - colon - 1) : 0;
    if (after && table_role(found->titles[0]) == COLUMN_ROLES)
        snprintf(found->titles[0], TABLE_TITLE_BYTES, "%.*s", (int)after, colon + 1);
    int count = comment && found->columns > COLUMN_ROLES && row->fields[0].count == 1;
    for (int i = 0, first = first_role(found); i < first && first < found->columns; i++) {
        Bytes field = row->fields[i];
        count = field.count && field.at[field.count - 1] == ':' ? i + 1 : count;
    }
    drop_titles(found, count);
}

/* A sentence such as "each line has t x y p" has more words than the table has columns. */
static void fit_titles(TableSample *sample, const TextRow *first)
{
    int place = first_role(sample), roles = 0;
    for (int i = place; i < MIN(place + COLUMN_ROLES, sample->columns); i++)
        roles += table_column_role(sample, i) != COLUMN_ROLES;
    if (!place || roles != COLUMN_ROLES || first->count != COLUMN_ROLES)
        return;
    drop_titles(sample, place);
    sample->columns = COLUMN_ROLES;
}

/*
 * How many titles a line would have, or 0. In a comment, words between spaces are more likely
 * prose, unless some name roles; so are long phrases.
 */
static int count_names(const TableSample *found, bool listed)
{
    if (found->commented && !listed && count_roles(found) < 2)
        return 0;
    int names = 0;
    for (int i = 0; i < found->columns; i++) {
        const char *title = found->titles[i];
        if (found->commented && strlen(title) > LONGEST_COMMENTED_TITLE)
            return 0;
        names += title[strspn(title, "#%+-.,0123456789 ")] != '\0';
    }
    return names;
}

/* Whether the row only counts the columns. `index` gets how many before those have no title. */
static bool is_numbered(const TextRow *row, int *index)
{
    char titles[TABLE_MAX_COLUMNS][TABLE_TITLE_BYTES] = {""};
    int skipped = row->count && !row->fields[0].count;
    int count = MIN(row->count, TABLE_MAX_COLUMNS) - skipped;
    for (int i = 0; i < count; i++)
        snprintf(titles[i], sizeof *titles, "%.*s", (int)row->fields[skipped + i].count,
                 row->fields[skipped + i].at);
    bool numbered = table_titles_are_numbered((const char(*)[TABLE_TITLE_BYTES])titles, count);
    *index = numbered ? skipped : *index;
    return numbered;
}

/* The row that names most roles gives the titles. A comment must name all, and yields to a row. */
static void take_titles(TableSample *sample, const TextRow *row, bool comment, bool listed)
{
    TableSample found = {.columns = MIN(row->count, TABLE_MAX_COLUMNS), .titled = true};
    for (int i = 0; i < found.columns; i++)
        snprintf(found.titles[i], TABLE_TITLE_BYTES, "%.*s", (int)row->fields[i].count,
                 row->fields[i].at);
    drop_lead_in(&found, row, comment);
    found.values = sample->values;
    found.microseconds_by_layout = sample->microseconds_by_layout;
    found.commented = comment;
    int roles = MIN(count_roles(&found), COLUMN_ROLES);
    int held = sample->commented ? 0 : MIN(count_roles(sample), COLUMN_ROLES);
    if (roles >= (comment ? COLUMN_ROLES : 2) && roles >= held + comment) {
        *sample = found;
        return;
    }
    sample->unknown_titles |= UINT64_C(1) << count_names(&found, listed);
    /* A row of units may stand below the titles. */
    for (int i = 0; !comment && i < MIN(found.columns, sample->columns); i++) {
        char joined[TABLE_TITLE_BYTES];
        snprintf(joined, sizeof joined, "%.30s %.16s", sample->titles[i], found.titles[i]);
        if (table_role(sample->titles[i]) == COLUMN_T && table_role(joined) == COLUMN_T)
            memcpy(sample->titles[i], joined, sizeof joined);
    }
}

/* Whether it is the line with which evloom, faery or Metavision begins a file. */
static bool begins_microseconds(Bytes line)
{
    return bytes_are(line, "t,x,y,p") ||
           bytes_are(bytes_take(&(Bytes){line.at, line.count}, 4), "t,x@") ||
           bytes_are(bytes_take(&line, 10), "%geometry:");
}

/* Takes all that is above the first row, which it splits. Without one, `row` is empty. */
static bool take_preamble(Decoder *decoder, TextTable *table, TableSample *sample, TextRow *row,
                          int *margin, LoomError *error)
{
    for (int titles = 0; titles < MAX_TITLE_LINES; table->lines++) {
        Bytes line;
        bool complete = false;
        if (!text_take_line(&decoder->source, &line, &complete, error))
            return false;
        row->count = 0;
        if (!line.at && sample->titled)
            return true;
        if (!line.at)
            break;
        bool comment = text_is_comment(line);
        table->separator = text_separator(line);
        text_split(line, table->separator, row);
        if (!sample->titled && !titles && is_numbered(row, margin)) {
            titles++;
            continue;
        }
        int numbers = count_numbers(row);
        if (!comment && numbers >= 3 && (2 * numbers > row->count || sample->titled)) {
            decoder->source.next = line.at;
            return true;
        }
        if (!comment && sample->titled && numbers >= 2)
            return loom_fail(error, "line %" PRId64 " has too few numbers for an event",
                             table->lines + 1);
        if (!take_size(decoder, line, error))
            return false;
        sample->microseconds_by_layout |= !table->lines && begins_microseconds(line);
        take_titles(sample, row, comment, table->separator != ' ');
        titles += !comment && row->count;
    }
    return loom_fail(error, "it is text, but has no rows of t, x, y and p at its start");
}

/* Adds the rows among these whole lines that can be read; the others are refused in their turn. */
static void add_rows(TableSample *sample, Bytes text, const TextTable *table, int margin)
{
    for (size_t most = sample->rows + TABLE_SAMPLE_ROWS; text.count && sample->rows < most;) {
        Bytes line = bytes_take(&text, line_length(text.at, text.count));
        bytes_take(&text, 1);
        TextRow row;
        text_split(line, table->separator, &row);
        if (text_is_comment(line) || count_numbers(&row) < COLUMN_ROLES)
            continue;
        for (int i = 0; i < sample->columns; i++) {
            Decimal number = {0};
            bool read = margin + i < row.count && text_number(row.fields[margin + i], &number);
            sample->values[sample->rows][i] = read ? decimal_value(number) : NAN;
        }
        sample->rows++;
    }
}

static Bytes without_last_part(Bytes text)
{
    while (text.count && text.at[text.count - 1] != '\n' && text.at[text.count - 1] != '\r')
        text.count--;
    return text;
}

static bool sample_rows(Source *source, TableSample *sample, const TextTable *table, int margin,
                        LoomError *error)
{
    if (!source_fill(source, SAMPLE_BYTES, error))
        return false;
    Bytes head = {source->next, MIN(source_left(source), SAMPLE_BYTES)};
    Bytes whole = without_last_part(head);
    add_rows(sample, whole.count ? whole : head, table, margin);
    int64_t bytes = source->size - source_offset(source);
    if (!source->seekable || sample->rows < TABLE_SAMPLE_ROWS / 4 ||
        bytes < (int64_t)2 * SAMPLE_BYTES)
        return true;
    uint8_t last[TAIL_BYTES];
    if (!descriptor_read(source->descriptor, source->size - TAIL_BYTES, last, TAIL_BYTES, error))
        return false;
    Bytes tail = without_last_part((Bytes){last, TAIL_BYTES});
    bytes_take(&tail, line_length(tail.at, tail.count));
    size_t rows = sample->rows;
    add_rows(sample, tail, table, margin);
    sample->total_rows = bytes / TAIL_BYTES * (int64_t)(sample->rows - rows);
    return true;
}

/* The values cannot tell x from y, so titles that are not understood must not be passed over. */
static bool check_titles(const Decoder *decoder, const TableSample *sample, const TextRow *first,
                         LoomError *error)
{
    int filled = 0;
    for (int i = 0; i < first->count; i++)
        filled += first->fields[i].count > 0;
    const char *given = decoder->options.columns;
    return sample->titled || (given && *given) || filled < COLUMN_ROLES ||
           !(sample->unknown_titles >> filled & 1) ||
           loom_fail(error,
                     "the titles do not show which columns are t, x, y and p; " GIVE_COLUMNS);
}

/* faery's titles state the sensor: x@640 and y@480. */
static bool take_titled_size(Decoder *decoder, const TableSample *sample, LoomError *error)
{
    int64_t sides[2] = {0};
    for (int i = 0; i < sample->columns; i++) {
        const char *title = sample->titles[i];
        int axis = tolower((unsigned char)*title);
        if ((axis == 'x' || axis == 'y') && title[1] == '@')
            sides[axis == 'y'] = strtoll(title + 2, NULL, 10);
    }
    return decoder_set_sensor(decoder, sides[0], sides[1], error);
}

static bool choose_layout(Decoder *decoder, TextTable *table, TableSample *sample, LoomError *error)
{
    TextRow first;
    int margin = 0; /* an index, or empty columns, before a table without titles */
    if (!take_preamble(decoder, table, sample, &first, &margin, error))
        return false;
    if (first.count > TABLE_MAX_COLUMNS)
        return loom_fail(error, "it has more columns than the limit of %d", TABLE_MAX_COLUMNS);
    if (!check_titles(decoder, sample, &first, error) || !take_titled_size(decoder, sample, error))
        return false;
    fit_titles(sample, &first);
    margin = sample->titled ? 0 : margin;
    while (!sample->titled && margin < first.count && !first.fields[margin].count)
        margin++;
    if (!sample->titled)
        sample->columns = first.count - margin;
    if (!sample_rows(&decoder->source, sample, table, margin, error) ||
        !table_choose_layout(decoder, sample, &table->layout, error))
        return false;
    table->columns = margin + sample->columns;
    table->required = sample->titled ? 0 : table->columns;
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++) {
        table->layout.column[role] += margin;
        table->required = MAX(table->required, table->layout.column[role] + 1);
    }
    return true;
}

bool text_read_head(Decoder *decoder, TextTable *table, LoomError *error)
{
    TableSample sample;
    bool chosen =
        table_sample_init(&sample, error) && choose_layout(decoder, table, &sample, error);
    free(sample.values);
    return chosen;
}
