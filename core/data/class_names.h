/* What readers of labels need beyond evloom/classes.h. */
#ifndef DATA_CLASS_NAMES_H
#define DATA_CLASS_NAMES_H

#include <evloom/classes.h>

/* As loom_class_number(), but it tells "a" from "A", as a data set of letters needs. */
int class_number_exactly(const char *names, const char *name);

/* Whether a class is called anything but its own number. */
bool class_is_named(const char *names, int class_id);

/* Appends a name, which must not be empty or hold a comma. */
bool class_names_add(char names[LOOM_CLASS_NAMES_BYTES], const char *name, LoomError *error);

/*
 * Adds a name as that of the class `*class_id`; classes up to it go by their numbers. If that one
 * has a name already, or lies far past the end, it appends the name and changes `*class_id`.
 */
bool class_names_place(char names[LOOM_CLASS_NAMES_BYTES], const char *name, int *class_id,
                       LoomError *error);

#endif
