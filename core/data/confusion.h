/* The names under which a confusion matrix's cells are metrics. */
#ifndef DATA_CONFUSION_H
#define DATA_CONFUSION_H

#include <evloom/classes.h>

#define CONFUSION_FAMILY "confusion/"
#define RECALL_FAMILY "accuracy/"

enum {
    CONFUSION_PART_BYTES = 50,
    CONFUSION_NAME_BYTES = sizeof CONFUSION_FAMILY + 2 * CONFUSION_PART_BYTES + 1,
};

/* The class's name, or its number behind '#' where that would not fit a metric's. */
static inline const char *class_in_metric(const char *classes, int class_id,
                                          char part[LOOM_CLASS_NAMES_BYTES])
{
    if (strlen(loom_class_spelt(classes, class_id, part)) > CONFUSION_PART_BYTES)
        snprintf(part, LOOM_CLASS_NAMES_BYTES, "#%d", class_id);
    return part;
}

/* "confusion/TRUTH/FOUND" */
static inline const char *confusion_name(const char *classes, int truth, int found,
                                         char name[CONFUSION_NAME_BYTES])
{
    char parts[2][LOOM_CLASS_NAMES_BYTES];
    snprintf(name, CONFUSION_NAME_BYTES, CONFUSION_FAMILY "%.*s/%.*s", CONFUSION_PART_BYTES,
             class_in_metric(classes, truth, parts[0]), CONFUSION_PART_BYTES,
             class_in_metric(classes, found, parts[1]));
    return name;
}

#endif
