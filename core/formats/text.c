/* Reads events from text and CSV. Plain rows take a fast path, and all others the thorough one. */
#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "formats/text_head.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    /* A plain row has at most so many fields, each of at most 16 digits, a mark and 16 more. */
    PLAIN_FIELDS = 6,
    PLAIN_ROW_BYTES = 256,
    SHOWN_BYTES = 40,
};

typedef struct {
    TextTable table;
    int64_t head_lines, t_last;
} Text;

_Static_assert(sizeof(Text) <= DECODER_RESUMABLE_BYTES, "a bookmark must hold the state");

static const uint64_t powers_of_ten[] = {1,
                                         10,
                                         100,
                                         1000,
                                         10000,
                                         100000,
                                         1000000,
                                         10000000,
                                         100000000,
                                         1000000000,
                                         10000000000,
                                         100000000000,
                                         1000000000000,
                                         10000000000000,
                                         100000000000000,
                                         1000000000000000,
                                         10000000000000000};

static bool is_utf_16(const Source *source)
{
    return source_left(source) > 8 &&
           ((source_starts_with(source, "\xFF\xFE") && !source->next[3] && !source->next[5]) ||
            (source_starts_with(source, "\xFE\xFF") && !source->next[2] && !source->next[4]));
}

static bool recognises(const Decoder *decoder)
{
    const Source *source = &decoder->source;
    Bytes head = {source->next, source_left(source)};
    return head.count && (bytes_are_text(head) || is_utf_16(source));
}

static bool open_text(Decoder *decoder, LoomError *error)
{
    Source *source = &decoder->source;
    if (is_utf_16(source))
        return loom_fail(error, "it is text in UTF-16; save it as UTF-8");
    if (source_starts_with(source, BYTE_ORDER_MARK))
        source->next += strlen(BYTE_ORDER_MARK);
    Text *self = decoder->state;
    if (!text_read_head(decoder, &self->table, error))
        return false;
    self->head_lines = self->table.lines;
    return true;
}

/* ---- Plain rows --------------------------------------------------------------------------- */

/* Reads up to eight digits at once, and gives how many there were. */
static inline unsigned take_eight(const uint8_t *text, uint64_t *value)
{
    uint64_t digits = get_u64(text) ^ 0x3030303030303030;
    uint64_t others = ((digits + 0x7676767676767676) | digits) & 0x8080808080808080;
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    digits = count ? digits << (64 - 8 * count) : 0;
    digits = (digits * 2561 >> 8) & 0x00FF00FF00FF00FF;
    digits = (digits * 6553601 >> 16) & 0x0000FFFF0000FFFF;
    *value = digits * 42949672960001 >> 32;
    return count;
}

static inline unsigned take_sixteen(const uint8_t *text, uint64_t *value)
{
    unsigned count = take_eight(text, value);
    if (count < 8)
        return count;
    uint64_t rest = 0;
    count = take_eight(text + 8, &rest);
    *value = *value * powers_of_ten[count] + rest;
    return 8 + count;
}

/* These return the place after the field, or NULL if it is not plain. */
static inline const uint8_t *take_plain_time(const uint8_t *next, int exponent, uint64_t *t)
{
    unsigned count = take_sixteen(next, t);
    next += count;
    if (!count || (exponent && count > 12))
        return NULL;
    *t *= powers_of_ten[exponent];
    if (*next != '.' || !exponent)
        return next;
    uint64_t kept = 0, rest = 0;
    count = take_eight(++next, &kept);
    kept *= powers_of_ten[8 - count];
    *t += exponent == 6 ? (kept + 50) / 100 : (kept + 50000) / 100000;
    return next + count + (count == 8 ? take_eight(next + 8, &rest) : 0);
}

static inline const uint8_t *take_plain_field(const uint8_t *next, bool polarity, uint64_t *value)
{
    bool negative = polarity && *next == '-';
    unsigned count = take_eight(next + negative, value);
    if (!count || *value > (polarity ? 1 : UINT16_MAX))
        return NULL;
    *value = negative ? 0 : *value;
    return next + negative + count;
}

static void take_plain_rows(Text *self, Source *source, LoomEvents *events, size_t room)
{
    const TextTable table = self->table;
    const int *column = table.layout.column;
    LoomEvents out = *events;
    const uint8_t *row = source->next;
    for (; out.count < room && source->end - row >= PLAIN_ROW_BYTES; self->table.lines++) {
        uint64_t values[PLAIN_FIELDS];
        const uint8_t *next = row;
        for (int i = 0; next && i < table.columns; i++) {
            if (i && *next++ != (uint8_t)table.separator)
                next = NULL;
            else if (i == column[COLUMN_T])
                next = take_plain_time(next, table.layout.tick.exponent, &values[i]);
            else
                next = take_plain_field(next, i == column[COLUMN_P], &values[i]);
        }
        if (!next || next[*next == '\r'] != '\n')
            break;
        append_event(&out, (int64_t)values[column[COLUMN_T]], (unsigned)values[column[COLUMN_X]],
                     (unsigned)values[column[COLUMN_Y]], values[column[COLUMN_P]]);
        row = next + 1 + (*next == '\r');
    }
    source->next = row;
    *events = out;
}

/* ---- Any row ------------------------------------------------------------------------------ */

static bool take_field(Decoder *decoder, ColumnRole role, Bytes field, int64_t *value,
                       LoomError *error)
{
    const TableLayout *layout = &((const Text *)decoder->state)->table.layout;
    Decimal number;
    int shown = (int)MIN(field.count, SHOWN_BYTES);
    if (!text_number(field, &number))
        return loom_fail(error, "%c is \"%.*s\", which is not a number", "txyp"[role], shown,
                         field.at);
    bool exact = false, whole = role == COLUMN_P || (role == COLUMN_T && layout->whole_times);
    TimeTick scale = role == COLUMN_T ? layout->tick : (TimeTick){.factor = 1};
    if (!decimal_round_ticks(number, scale, value, &exact) || (whole && !exact) ||
        (role == COLUMN_P && (*value < -1 || *value > 1)))
        return table_refuse(role, decimal_value(number), error);
    if (role != COLUMN_T && !exact) {
        *value = llrint(decimal_value(number)); /* halves as in the other tables */
        decoder->facts.pixels_rounded = true;
    }
    if (role == COLUMN_T && layout->whole_times && number.scientific && number.exponent > 0 &&
        number.digits >= 10)
        return loom_fail(error,
                         "the time %.*s seems to have lost digits, as in a spreadsheet's narrow "
                         "column; time_unit=us takes it as it is",
                         shown, field.at);
    return true;
}

static bool take_row(Decoder *decoder, const TextRow *row, LoomEvents *events, LoomError *error)
{
    const TextTable *table = &((const Text *)decoder->state)->table;
    if (row->count < table->required || row->count > table->columns)
        return loom_fail(error, "it has %d fields, and the table %d%s", row->count, table->columns,
                         row->count > table->columns && table->separator == ','
                             ? "; a comma cannot both part fields and stand in a number"
                             : "");
    int64_t values[COLUMN_ROLES] = {0};
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++) {
        if (!take_field(decoder, role, row->fields[table->layout.column[role]], &values[role],
                        error))
            return false;
    }
    append_event(events, values[COLUMN_T], (unsigned)MIN((uint64_t)values[COLUMN_X], UINT16_MAX),
                 (unsigned)MIN((uint64_t)values[COLUMN_Y], UINT16_MAX), values[COLUMN_P] == 1);
    return true;
}

/* A last line with no end was cut if it lacks fields, or if its last, the time, lacks digits. */
static bool take_last_row(Decoder *decoder, const TextRow *row, LoomEvents *events,
                          LoomError *error)
{
    const Text *self = decoder->state;
    if (decoder->source.interrupted || decoder->source.cut || row->count < self->table.required ||
        bytes_are(row->fields[row->count - 1], "-"))
        return decoder->facts.truncated = true;
    if (!take_row(decoder, row, events, error))
        return false;
    if (self->table.layout.column[COLUMN_T] == row->count - 1 &&
        events->t[events->count - 1] < self->t_last - self->t_last / 2) {
        events->count--;
        decoder->facts.truncated = true;
    }
    return true;
}

static bool take_any_line(Decoder *decoder, LoomEvents *events, LoomError *error)
{
    TextTable *table = &((Text *)decoder->state)->table;
    int64_t offset = source_offset(&decoder->source);
    Bytes line;
    bool complete = false;
    if (!text_take_line(&decoder->source, &line, &complete, error))
        return false;
    table->lines++;
    decoder->ended = !line.at;
    if (!line.at || text_is_comment(line) || bytes_are(line, "\x1A"))
        return true;
    TextRow row;
    text_split(line, table->separator, &row);
    if (row.count && row.count < table->required) {
        char other = text_separator(line); /* typed rows may mix tabs and spaces */
        text_split(line, table->separator == '\t' && other == ' ' ? ' ' : table->separator, &row);
    }
    if (!row.count || (complete ? take_row(decoder, &row, events, error)
                                : take_last_row(decoder, &row, events, error)))
        return true;
    return table->lines > 0 ? loom_fail_in(error, "line %" PRId64, table->lines)
                            : loom_fail_in(error, "the line at byte %" PRId64, offset);
}

static bool read_text(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Text *self = decoder->state;
    Source *source = &decoder->source;
    TimeTick tick = self->table.layout.tick;
    bool may_be_plain = self->table.columns <= PLAIN_FIELDS && tick.factor == 1 &&
                        tick.exponent >= 0 && tick.exponent % 3 == 0;
    do {
        if (may_be_plain)
            take_plain_rows(self, source, events, room);
        self->t_last = events->count ? events->t[events->count - 1] : self->t_last;
        if (events->count < room && !take_any_line(decoder, events, error))
            return false;
    } while (events->count < room && source_left(source) >= PLAIN_ROW_BYTES);
    self->t_last = events->count ? events->t[events->count - 1] : self->t_last;
    return true;
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    Text *self = decoder->state;
    if (!decoder_jump_records(decoder, fraction, 1, error))
        return false;
    bool at_start = source_offset(&decoder->source) == decoder->data_offset, complete = false;
    self->table.lines = at_start ? self->head_lines : INT64_MIN;
    self->t_last = 0;
    Bytes part;
    return at_start || text_take_line(&decoder->source, &part, &complete, error);
}

const RecordingFormat text_format = {
    .name = "text",
    .state_size = sizeof(Text),
    .recognises = recognises,
    .open = open_text,
    .read = read_text,
    .jump = jump,
    .resumable = true,
};
