/* A stream's class names: one text, with commas between them. */
#ifndef DATA_CLASS_NAMES_H
#define DATA_CLASS_NAMES_H

#include <evloom/node.h>

#include <stdio.h>
#include <string.h>

static inline int class_names_count(const char *names)
{
    int count = *names != '\0';
    for (; *names; names++)
        count += *names == ',';
    return count;
}

/* Where a class's name begins, and its length; NULL if it has none. */
static inline const char *class_name(const char *names, int class_id, size_t *length)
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
const char *class_spelt(const char *names, int class_id, char name[LOOM_CLASS_NAMES_BYTES]);

/* The class of this name, in any letter case, or -1. */
int class_number(const char *names, const char *name);

/* The same, but it tells "a" from "A", as a data set of letters needs. */
int class_number_exactly(const char *names, const char *name);

/* Whether a class is called anything but its own number. */
bool class_is_named(const char *names, int class_id);

/* Whether any class is. */
bool classes_are_named(const char *names);

/* Appends a name, which must not be empty or hold a comma. */
bool class_names_add(char names[LOOM_CLASS_NAMES_BYTES], const char *name, LoomError *error);

/*
 * Adds a name as that of the class `*class_id`; classes up to it go by their numbers. If that one
 * has a name already, or lies far past the end, it appends the name and changes `*class_id`.
 */
bool class_names_place(char names[LOOM_CLASS_NAMES_BYTES], const char *name, int *class_id,
                       LoomError *error);

static inline bool class_names_copy(char to[LOOM_CLASS_NAMES_BYTES], const char *names,
                                    LoomError *error)
{
    return snprintf(to, LOOM_CLASS_NAMES_BYTES, "%s", names) < LOOM_CLASS_NAMES_BYTES ||
           loom_fail(error, "the names of the classes must fit in %d bytes",
                     LOOM_CLASS_NAMES_BYTES - 1);
}

#endif
