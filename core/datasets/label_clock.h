/* Puts a recording's labels on its clock, and refuses those that cannot be on it. */
#ifndef DATASETS_LABEL_CLOCK_H
#define DATASETS_LABEL_CLOCK_H

#include "datasets/remarks.h"
#include "formats/box_file.h"
#include "formats/recording.h"

typedef enum {
    LABEL_CLOCK_AUTO,
    LABEL_CLOCK_STORED,
    LABEL_CLOCK_SHIFTED,
} LabelClock;

#define LABEL_CLOCK_OPTION(State, field)                                                           \
    LOOM_CHOICE(State, field, "label_clock", "auto",                                               \
                "whether labels have the recording's stored times, or are shifted to count from "  \
                "its start, as Metavision's are",                                                  \
                .choices = "auto|stored|shifted")

/* When a recording has events. */
typedef struct {
    const char *path;
    int64_t first, last; /* times of events; with a file, there may be later ones */
    int64_t shift;       /* what Metavision's readers subtract from the times, or 0 */
    Recording *file;     /* or NULL; its selection is changed */
    int64_t window_us;
    int choice; /* a LabelClock */
} Timeline;

/* Shifts the labels if they need it, and takes out those with boxes before or after the events. */
bool labels_align(BoxList *labels, const Timeline *timeline, Remarks *remarks, LoomError *error);

/* Refuses labels in another unit, or all outside a timeline that may be a part of theirs. */
bool labels_check_times(const BoxList *labels, const Timeline *timeline, LoomError *error);

#endif
