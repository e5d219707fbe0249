#include "formats/text_row.h"

#include <math.h>

#include "base/numbers.h"

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static Bytes trimmed(const uint8_t *first, const uint8_t *end)
{
    while (first < end && (is_blank(*first) || *first == '"' || *first == '\''))
        first++;
    while (first < end && (is_blank(end[-1]) || end[-1] == '"' || end[-1] == '\''))
        end--;
    return (Bytes){first, (size_t)(end - first)};
}

void text_split(Bytes line, char separator, TextRow *row)
{
    const uint8_t *next = line.at, *end = next + line.count;
    row->count = 0;
    for (int index = 0; next < end; next++) {
        const uint8_t *first = next;
        /* Brackets hold a title's unit: "t (in s)". */
        for (bool quoted = false, bracketed = false; next < end; next++) {
            quoted ^= *next == '"';
            bracketed = *next == '(' || *next == '[' || (bracketed && *next != ')' && *next != ']');
            bool before_unit = next + 1 < end && (next[1] == '(' || next[1] == '[');
            if (!quoted && !bracketed &&
                (separator == ' ' ? is_blank(*next) && !before_unit : *next == (uint8_t)separator))
                break;
        }
        if (separator == ' ' && next == first)
            continue;
        Bytes field = row->fields[index] = trimmed(first, next);
        row->count = field.count ? index + 1 : row->count;
        index = MIN(index + 1, TABLE_MAX_COLUMNS);
    }
}

char text_separator(Bytes line)
{
    /* Among spaces, a comma between digits is a decimal mark, and one at a field's end is not. */
    TextRow row;
    for (const char *separator = ";|\t ,"; *separator; separator++) {
        text_split(line, *separator, &row);
        bool fits = row.count >= COLUMN_ROLES;
        for (int i = 0; fits && is_blank((uint8_t)*separator) && i < row.count; i++) {
            Bytes field = row.fields[i];
            fits = field.count ? field.at[0] != ',' && field.at[field.count - 1] != ','
                               : *separator == '\t' && i == 0;
        }
        if (fits && *separator == ' ' && row.count > COLUMN_ROLES) {
            TextRow by_commas; /* titles of several words */
            text_split(line, ',', &by_commas);
            fits = by_commas.count < COLUMN_ROLES || is_digit(line.at[line.count - 1]);
        }
        if (fits)
            return *separator;
    }
    for (const char *separator = ";,"; *separator; separator++) {
        if (memchr(line.at, *separator, line.count))
            return *separator;
    }
    return ' ';
}

static bool is_word(Bytes field, const char *word)
{
    return field.count == strlen(word) &&
           strncasecmp((const char *)field.at, word, field.count) == 0;
}

static const uint8_t *take_sign(const uint8_t *next, const uint8_t *end, bool *negative)
{
    *negative = next < end && *next == '-';
    return next + (next < end && (*next == '-' || *next == '+'));
}

bool text_number(Bytes field, Decimal *number)
{
    const uint8_t *end = field.at + field.count;
    Decimal found = {0};
    const uint8_t *next = take_sign(field.at, end, &found.negative);
    bool any = false;
    for (bool fraction = false; next < end; next++) {
        if (is_digit(*next)) {
            bool fits = found.digits < UINT64_MAX / 10;
            found.digits = fits ? found.digits * 10 + (uint64_t)(*next - '0') : found.digits;
            found.exponent += !fits - fraction;
            any = true;
        } else if (!fraction && (*next == '.' || *next == ',')) {
            fraction = true;
        } else {
            break;
        }
    }
    if (any && end - next > 1 && (*next == 'e' || *next == 'E') && is_digit(end[-1])) {
        bool negative = false;
        int power = 0;
        for (next = take_sign(next + 1, end, &negative); next < end && is_digit(*next); next++)
            power = MIN(power * 10 + (*next - '0'), 999);
        found.exponent += negative ? -power : power;
        found.scientific = true;
    }
    *number = found;
    if (any)
        return next == end;
    *number = (Decimal){.digits = is_word(field, "true") || is_word(field, "on")};
    return number->digits || is_word(field, "false") || is_word(field, "off");
}

double decimal_value(Decimal number)
{
    int64_t whole = 0;
    bool exact = false;
    if (decimal_round(number, 0, &whole, &exact) && exact)
        return (double)whole;
    return (number.negative ? -1 : 1) * (double)number.digits * pow(10, number.exponent);
}

bool decimal_round(Decimal number, int exponent, int64_t *rounded, bool *exact)
{
    return decimal_round_ticks(number, (TimeTick){1, exponent}, rounded, exact);
}

bool decimal_round_ticks(Decimal number, TimeTick scale, int64_t *rounded, bool *exact)
{
    const uint64_t most = UINT64_C(1) << 61;
    unsigned __int128 wide = (unsigned __int128)number.digits * (uint64_t)scale.factor;
    int power = wide ? number.exponent + scale.exponent : 0;
    for (*exact = true; wide > UINT64_MAX; wide /= 10, power++)
        *exact &= wide % 10 == 0;
    uint64_t value = (uint64_t)wide;
    for (; power > 0 && value <= most / 10; power--)
        value *= 10;
    for (; power < 0; power++) {
        *exact &= value % 10 == 0;
        value = value / 10 + (power == -1 && value % 10 >= 5);
    }
    *rounded = (int64_t)(number.negative ? 0 - value : value);
    return !power && value <= most;
}
