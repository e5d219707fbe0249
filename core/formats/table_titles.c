#include "formats/table_titles.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/time_unit.h"

/* Lower-case letters alone, with "u" for the micro sign: "Time (µs)" becomes "timeus". */
static void simplify(const char *title, char *word)
{
    for (size_t i = 0; title[i] && i + 1 < TABLE_TITLE_BYTES; i++) {
        unsigned char letter = (unsigned char)title[i];
        if (isalpha(letter) || letter == 0xB5 || letter == 0xBC)
            *word++ = (char)(isalpha(letter) ? tolower(letter) : 'u');
    }
    *word = '\0';
}

/* Whether `word` is one of those between the bars of `list`. */
static bool is_among(const char *word, size_t length, const char *list)
{
    for (const char *bar = list; bar[1]; bar = strchr(bar + 1, '|')) {
        if (strncmp(bar + 1, word, length) == 0 && bar[length + 1] == '|')
            return true;
    }
    return false;
}

TimeTick table_named_unit(const char *name)
{
    static const char *const units[] = {
        "|s|sec|secs|second|seconds|",
        "|ms|msec|millis|millisecond|milliseconds|",
        "|us|usec|micros|microsecond|microseconds|",
        "|ns|nsec|nanos|nanosecond|nanoseconds|",
    };
    char word[TABLE_TITLE_BYTES];
    simplify(name, word);
    for (int i = 0; i < (int)COUNT_OF(units); i++) {
        if (is_among(word, strlen(word), units[i]))
            return (TimeTick){.factor = 1, .exponent = 6 - 3 * i};
    }
    return (TimeTick){0};
}

/* Whether a simplified title names time, and in which unit. */
static bool is_time_title(const char *word, TimeTick *unit)
{
    for (size_t length = strlen(word); length; length--) {
        if (!is_among(word, length, "|t|ts|time|times|timestamp|timestamps|stamp|stamps|"))
            continue;
        const char *rest = word + length + (strncmp(word + length, "in", 2) == 0 ? 2 : 0);
        *unit = table_named_unit(rest);
        if (unit->factor || !*rest)
            return true;
    }
    return false;
}

ColumnRole table_role(const char *title)
{
    static const char *const names[] = {
        [COLUMN_X] = "|x|xs|xpx|xpixel|xpixels|xcoordinate|xcoord|xpos|xposition|xaddr|",
        [COLUMN_Y] = "|y|ys|ypx|ypixel|ypixels|ycoordinate|ycoord|ypos|yposition|yaddr|",
        [COLUMN_P] = "|p|ps|pol|polarity|polarities|on|onoff|",
    };
    /* Padding has such names as "_p1". */
    if (*title == '_' && isdigit((unsigned char)title[strlen(title) - 1]))
        return COLUMN_ROLES;
    char word[TABLE_TITLE_BYTES];
    simplify(title, word);
    TimeTick unit;
    ColumnRole role = is_time_title(word, &unit) ? COLUMN_T : COLUMN_X;
    while (role != COLUMN_T && role < COLUMN_ROLES && !is_among(word, strlen(word), names[role]))
        role++;
    return role;
}

/* After a separator, or as the capital of "eventX". */
static bool begins_word(const char *title, const char *at)
{
    return at == title ||
           (at > title + 1 && (strchr("_./ -", at[-1]) ||
                               (islower((unsigned char)at[-1]) && isupper((unsigned char)*at))));
}

const char *table_unprefixed(const char *title)
{
    for (const char *rest = title; *rest; rest++) {
        if (begins_word(title, rest) && table_role(rest) != COLUMN_ROLES)
            return rest;
    }
    return title;
}

ColumnRole table_column_role(const TableSample *sample, int column)
{
    static const char *const synonyms[] = {
        [COLUMN_X] = "|col|cols|column|",
        [COLUMN_Y] = "|row|rows|",
        [COLUMN_P] = "|sign|signs|",
    };
    char word[TABLE_TITLE_BYTES];
    simplify(sample->titles[column], word);
    ColumnRole role = COLUMN_X;
    while (role < COLUMN_ROLES && !is_among(word, strlen(word), synonyms[role]))
        role++;
    const char *title = sample->titles[column], *end = table_unprefixed(title);
    if (role == COLUMN_ROLES && end == title)
        return table_role(title);
    role = role == COLUMN_ROLES ? table_role(end) : role;
    for (int i = 0; i < sample->columns; i++)
        if (table_role(sample->titles[i]) == role)
            return COLUMN_ROLES;
    return role;
}

bool table_titles_name_events(char (*titles)[TABLE_TITLE_BYTES], int count)
{
    unsigned roles = 1U << COLUMN_ROLES;
    for (int i = 0; i < count; i++)
        roles |= 1U << table_role(table_unprefixed(titles[i]));
    return roles + 1 == 2U << COLUMN_ROLES;
}

bool table_titles_are_numbered(const char (*titles)[TABLE_TITLE_BYTES], int count)
{
    size_t stem = strcspn(titles[0], "0123456789");
    long first = strtol(titles[0] + stem, NULL, 10);
    for (int i = 0; i < count; i++) {
        char *rest = NULL;
        if (first > 1 || strncmp(titles[i], titles[0], stem) != 0 ||
            !isdigit((unsigned char)titles[i][stem]) ||
            strtol(titles[i] + stem, &rest, 10) != first + i || *rest)
            return false;
    }
    return count >= COLUMN_ROLES;
}

TimeTick table_titled_unit(const char *title)
{
    title = table_unprefixed(title);
    char word[TABLE_TITLE_BYTES];
    simplify(title, word);
    TimeTick unit;
    if (!is_time_title(word, &unit))
        return (TimeTick){0};
    /* "t (s)" simplifies to "ts", which says nothing of the unit. */
    const char *last = strrchr(title, 's');
    if (!unit.factor && last && strchr(" _([/", last > title ? last[-1] : 's') &&
        !isalpha((unsigned char)last[1]))
        unit = table_named_unit("s");
    /* A number before the unit, as in "t (100 us)", makes it a tick. */
    const char *number = strpbrk(title, "0123456789");
    return unit.factor && number && strchr(number, 's') ? time_unit_named(number) : unit;
}
