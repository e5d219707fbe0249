/* Says what was probably meant by a name that is not known. */
#ifndef GRAPH_NEAREST_H
#define GRAPH_NEAREST_H

#include <evloom/node.h>

/* Insertions, deletions, changes and swaps of neighbours, whatever the letter case. */
int edit_distance(const char *a, const char *b);

/* Begin with {.wanted = name}, offer each valid name, then fail. */
typedef struct {
    const char *wanted;
    char best[128];
    int distance;
    char offered[400];
} Nearest;

void nearest_offer(Nearest *nearest, const char *name);

/* Sets the cause, followed by the nearest name or else by all of them, and returns false. */
bool nearest_fail(const Nearest *nearest, LoomError *error, const char *format, ...) LOOM_PRINTF(3);

/* Adds an item to a list with commas. One that does not fit leaves the list ending in "...". */
void list_append(char *list, size_t room, const char *item);

#endif
