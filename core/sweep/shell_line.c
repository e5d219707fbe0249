#include "sweep/shell_line.h"

#include <ctype.h>
#include <string.h>

#define ESCAPED_QUOTE "'\\''"

static bool is_plain(const char *word)
{
    const char *end = word;
    while (*end && (isalnum((unsigned char)*end) || strchr("%+,-./:=@_", *end)))
        end++;
    return end > word && !*end;
}

static char *put_word(char *next, const char *word)
{
    if (is_plain(word))
        return stpcpy(next, word);
    *next++ = '\'';
    for (; *word; word++)
        next = *word == '\'' ? stpcpy(next, ESCAPED_QUOTE) : mempcpy(next, word, 1);
    return stpcpy(next, "'");
}

const char *shell_line(const char *const *words, Arena *arena, LoomError *error)
{
    size_t room = 1;
    for (const char *const *word = words; *word; word++)
        room += strlen(*word) * strlen(ESCAPED_QUOTE) + strlen(" ''");
    char *line = arena_alloc(arena, room, error), *next = line;
    for (const char *const *word = words; line && *word; word++)
        next = put_word(stpcpy(next, word == words ? "" : " "), *word);
    return line;
}
