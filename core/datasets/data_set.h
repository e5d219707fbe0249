/* Recordings with boxes, in any of the known layouts. Only their labels are held in memory. */
#ifndef DATASETS_DATA_SET_H
#define DATASETS_DATA_SET_H

#include <evloom/node.h>

#include "base/list.h"
#include "base/memory.h"
#include "data/labels.h"
#include "datasets/folder.h"
#include "datasets/label_boxes.h"
#include "datasets/provenance.h"
#include "datasets/set_recording.h"
#include "scene/scene.h"

enum {
    DATA_SET_MAX_CLASSES = 1000,
    DATA_SET_MAX_WINDOW_BOXES = 1000,
};

#define LABEL_RULE_CHOICES "all|gen1|gen4"

/* Which labels are used: all, or those that RVT keeps of the two Prophesee sets. */
typedef enum {
    LABELS_ALL,
    LABELS_GEN1,
    LABELS_GEN4,
} LabelRule;

typedef struct {
    const char *path;         /* a folder, one recording, or "simulated" */
    const char *classes;      /* names between commas; NULL or empty to find them */
    const char *rename;       /* of classes, as "car:vehicle,bus:vehicle"; or NULL */
    RecordingOptions reading; /* its sensor is the data set's, and is found unless given */
    int label_rule, label_clock;
    bool trains, has_weights; /* its graph */
    int64_t window_us;
    SceneRecipe recipe;
} DataSettings;

/* A labelled time. A window ends on it, and the windows between two are evenly spaced. */
typedef struct {
    int64_t t;
    int64_t position; /* of its window among the recording's */
    BoxSpan boxes;
} Moment;

/* A stretch of one recording. It has at least one moment. */
typedef struct {
    const char *path;
    uint64_t recording;     /* a number that no other recording of the data set has */
    uint64_t content;       /* its fingerprint, or NO_CONTENT */
    int64_t origin;         /* the time of its first event */
    int64_t first_position; /* of the earliest window that lies wholly in it */
    const Moment *moments;
    size_t count;
    size_t before; /* the moments of the split's earlier clips */
} Clip;

typedef struct {
    LIST(Clip) clips;
    size_t moments;
} Split;

/* What it points to lasts until the next read. */
typedef struct {
    int64_t position;
    int64_t t_start, t_end; /* half-open, so that t_end is 1 past the time of the labels */
    LoomEvents events;
    BoxSpan labels;
} LabelledWindow;

typedef struct DataSet DataSet;

/* One way of laying a data set out. */
typedef struct {
    /* Whether set->settings.path is laid out so; set->root lists it if it is a folder. */
    bool (*recognises)(const DataSet *set);
    /* Adds a split's clips, if it has any, and sets the sensor unless that is known. */
    bool (*list)(DataSet *set, SplitName name, Split *split, LoomError *error);
    /* Gets the span and labels, which it may replace, and adds the events. */
    bool (*read)(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error);
    void (*close)(DataSet *set);
    bool lone_windows; /* its windows have no neighbours in time */
} Layout;

extern const Layout simulated_layout, photo_layout, rvt_layout, yolo_layout, dsec_layout,
    recordings_layout;

/* Zeroed, it is closed. It belongs to one thread at a time. */
struct DataSet {
    DataSettings settings; /* a layout fills in the sensor, and may change the window */
    const Layout *layout;
    Listing root;
    char classes[LOOM_CLASS_NAMES_BYTES];
    bool classes_fixed;   /* given or read from a file, rather than gathered from the labels */
    const char *numbered; /* a label file that gives classes by number, or NULL */
    int class_count;
    uint64_t renames_used; /* a bit for each of the first pairs of `rename` that met its class */
    bool sensor_known;     /* or else it may still grow with the events */
    int measured;          /* large files that were read for that */
    BoxCounts boxes;       /* of the split that is being listed */
    size_t boxes_kept;
    uint64_t recordings;
    uint64_t contents;     /* a fingerprint of all that has been listed */
    Provenance provenance; /* of the weights; fill it in before the first listing */
    Remarks remarks;
    void *reader; /* the layout's own */
    Arena arena;
};

bool data_set_open(DataSet *set, const DataSettings *settings, LoomError *error);

/* The split stays empty if the data set has none of that name. Free it with split_free(). */
bool data_set_list(DataSet *set, SplitName name, Split *split, LoomError *error);

/* The window at any position, even one before the clip's first moment. */
bool data_set_read(DataSet *set, const Clip *clip, int64_t position, LabelledWindow *window,
                   LoomError *error);

void data_set_close(DataSet *set);

#endif
