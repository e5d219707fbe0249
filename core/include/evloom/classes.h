/* A stream's class names: one text, with commas between them. */
#ifndef EVLOOM_CLASSES_H
#define EVLOOM_CLASSES_H

#include <evloom/node.h>

#include <stdio.h>
#include <string.h>

#pragma GCC visibility push(default)

static inline int loom_class_count(const char *names)
{
    int count = *names != '\0';
    for (; *names; names++)
        count += *names == ',';
    return count;
}

/* Where a class's name begins, and its length; NULL if it has none. */
static inline const char *loom_class_name(const char *names, int class_id, size_t *length)
{
    for (int i = 0; i < class_id && names; i++) {
        names = strchr(names, ',');
        names = names ? names + 1 : NULL;
    }
    if (!names || !*names || class_id < 0)
        return NULL;
    *length = strcspn(names, ",");
    return names;
}

/* Writes a class's name, or else its number, to `name`, and returns that. */
const char *loom_class_spelt(const char *names, int class_id, char name[LOOM_CLASS_NAMES_BYTES]);

/* The class of this name, in any letter case, or -1. */
int loom_class_number(const char *names, const char *name);

/* Whether any class is called anything but its own number. */
bool loom_classes_are_named(const char *names);

static inline bool loom_classes_copy(char to[LOOM_CLASS_NAMES_BYTES], const char *names,
                                     LoomError *error)
{
    return snprintf(to, LOOM_CLASS_NAMES_BYTES, "%s", names) < LOOM_CLASS_NAMES_BYTES ||
           loom_fail(error, "the names of the classes must fit in %d bytes",
                     LOOM_CLASS_NAMES_BYTES - 1);
}

#pragma GCC visibility pop

#endif
