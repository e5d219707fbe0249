#include "formats/table_titles.h"

#include <ctype.h>
#include <string.h>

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

/* Whether a simplified title names time, and in which unit. */
static bool is_time_title(const char *word, TimeUnit *unit)
{
    static const char *const units[] = {
        [TIME_UNIT_AUTO] = "||",
        [TIME_UNIT_S] = "|s|sec|secs|second|seconds|",
        [TIME_UNIT_MS] = "|ms|msec|millis|millisecond|milliseconds|",
        [TIME_UNIT_US] = "|us|usec|micros|microsecond|microseconds|",
        [TIME_UNIT_NS] = "|ns|nsec|nanos|nanosecond|nanoseconds|",
    };
    for (size_t length = strlen(word); length; length--) {
        if (!is_among(word, length, "|t|ts|time|times|timestamp|timestamps|stamp|stamps|"))
            continue;
        const char *rest = word + length + (strncmp(word + length, "in", 2) == 0 ? 2 : 0);
        for (*unit = TIME_UNIT_AUTO; *unit <= TIME_UNIT_NS; ++*unit) {
            if (is_among(rest, strlen(rest), units[*unit]))
                return true;
        }
    }
    return false;
}

ColumnRole table_role(const char *title)
{
    static const char *const names[] = {
        [COLUMN_X] = "|x|xs|xpx|xpixel|xpixels|xcoordinate|",
        [COLUMN_Y] = "|y|ys|ypx|ypixel|ypixels|ycoordinate|",
        [COLUMN_P] = "|p|ps|pol|polarity|polarities|on|",
    };
    char word[TABLE_TITLE_BYTES];
    simplify(title, word);
    TimeUnit unit;
    ColumnRole role = is_time_title(word, &unit) ? COLUMN_T : COLUMN_X;
    while (role != COLUMN_T && role < COLUMN_ROLES && !is_among(word, strlen(word), names[role]))
        role++;
    return role;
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
    if (role == COLUMN_ROLES)
        return table_role(sample->titles[column]);
    for (int i = 0; i < sample->columns; i++)
        if (table_role(sample->titles[i]) == role)
            return COLUMN_ROLES;
    return role;
}

TimeUnit table_titled_unit(const char *title)
{
    char word[TABLE_TITLE_BYTES];
    simplify(title, word);
    TimeUnit unit;
    if (!is_time_title(word, &unit))
        return TIME_UNIT_AUTO;
    /* "t (s)" simplifies to "ts", which says nothing of the unit. */
    const char *last = strrchr(title, 's');
    return unit == TIME_UNIT_AUTO && last && strchr(" _([/", last > title ? last[-1] : 's') &&
                   !isalpha((unsigned char)last[1])
               ? TIME_UNIT_S
               : unit;
}
