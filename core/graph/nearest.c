#include "graph/nearest.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

enum {
    COMPARED = 64
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

int edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, COMPARED);
    size_t columns = strnlen(b, COMPARED);
    int cost[COMPARED + 1][COMPARED + 1] = {0};
    for (int i = 0; i <= COMPARED; i++)
        cost[i][0] = cost[0][i] = i;
    for (size_t i = 1; i <= rows; i++) {
        for (size_t j = 1; j <= columns; j++) {
            int least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            least = MIN(least, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[rows][columns];
}

void list_append(char *list, size_t room, const char *item)
{
    size_t used = strlen(list);
    if ((size_t)snprintf(list + used, room - used, "%s%s", used ? ", " : "", item) >= room - used)
        memcpy(list + room - sizeof "...", "...", sizeof "...");
}

void nearest_offer(Nearest *nearest, const char *name)
{
    list_append(nearest->offered, sizeof nearest->offered, name);
    const char *wanted = nearest->wanted;
    int shorter = (int)MIN(strlen(wanted), strlen(name));
    int distance = edit_distance(wanted, name);
    bool contained = shorter >= 3 && (strcasestr(name, wanted) || strcasestr(wanted, name));
    const char *last_word = strrchr(name, '_');
    if (last_word && strcasecmp(last_word + 1, wanted) == 0)
        distance = MIN(distance, 2); /* "random" means subsample_random, not random_crop */
    bool close = contained || distance <= (shorter + 1) / 3;
    if (close && (!nearest->best[0] || distance < nearest->distance)) {
        snprintf(nearest->best, sizeof nearest->best, "%s", name);
        nearest->distance = distance;
    }
}

bool nearest_fail(const Nearest *nearest, LoomError *error, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (nearest->best[0])
        return loom_fail(error, "%s; did you mean \"%s\"?", cause, nearest->best);
    if (nearest->offered[0])
        return loom_fail(error, "%s; expected one of: %s", cause, nearest->offered);
    return loom_fail(error, "%s", cause);
}
