#include "data/class_names.h"

#include <stdio.h>
#include <strings.h>

#include "base/numbers.h"

const char *loom_class_spelt(const char *names, int class_id, char name[LOOM_CLASS_NAMES_BYTES])
{
    size_t length;
    const char *text = loom_class_name(names, class_id, &length);
    if (text)
        snprintf(name, LOOM_CLASS_NAMES_BYTES, "%.*s", (int)length, text);
    else
        snprintf(name, LOOM_CLASS_NAMES_BYTES, "%d", class_id);
    return name;
}

static int find_name(const char *names, const char *name,
                     int (*compare)(const char *, const char *, size_t))
{
    for (int id = 0; *names; id++) {
        size_t length = strcspn(names, ",");
        if (strlen(name) == length && compare(names, name, length) == 0)
            return id;
        names += length + (names[length] == ',');
    }
    return -1;
}

int loom_class_number(const char *names, const char *name)
{
    return find_name(names, name, strncasecmp);
}

int class_number_exactly(const char *names, const char *name)
{
    return find_name(names, name, strncmp);
}

bool class_is_named(const char *names, int class_id)
{
    char name[LOOM_CLASS_NAMES_BYTES], number[LOOM_CLASS_NAMES_BYTES];
    return strcmp(loom_class_spelt(names, class_id, name),
                  loom_class_spelt("", class_id, number)) != 0;
}

bool loom_classes_are_named(const char *names)
{
    for (int id = loom_class_count(names) - 1; id >= 0; id--)
        if (class_is_named(names, id))
            return true;
    return false;
}

bool class_names_add(char names[LOOM_CLASS_NAMES_BYTES], const char *name, LoomError *error)
{
    if (!*name || strchr(name, ','))
        return loom_fail(error, "the class name \"%.100s\" is empty or has a comma", name);
    size_t used = strlen(names);
    if (used + strlen(name) + 2 > LOOM_CLASS_NAMES_BYTES)
        return loom_fail(error, "the names of the classes must fit in %d bytes",
                         LOOM_CLASS_NAMES_BYTES - 1);
    snprintf(names + used, LOOM_CLASS_NAMES_BYTES - used, "%s%s", used ? "," : "", name);
    return true;
}

bool class_names_place(char names[LOOM_CLASS_NAMES_BYTES], const char *name, int *class_id,
                       LoomError *error)
{
    const int most_numbers = 512; /* they take half of the room */
    int count = loom_class_count(names);
    if (*class_id < 0 || *class_id > MAX(count, most_numbers) || class_is_named(names, *class_id))
        *class_id = count;
    char before[LOOM_CLASS_NAMES_BYTES], old[LOOM_CLASS_NAMES_BYTES];
    memcpy(before, names, strlen(names) + 1);
    *names = '\0';
    for (int id = 0; id < MAX(count, *class_id + 1); id++)
        if (!class_names_add(names, id == *class_id ? name : loom_class_spelt(before, id, old),
                             error))
            return false;
    return true;
}
