/* A stream's class names: one text, with commas between them. */
#ifndef DATA_CLASS_NAMES_H
#define DATA_CLASS_NAMES_H

#include <stddef.h>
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

#endif
