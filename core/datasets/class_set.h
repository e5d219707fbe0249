/* Short recordings, each of one class. Only their list is held in memory. */
#ifndef DATASETS_CLASS_SET_H
#define DATASETS_CLASS_SET_H

#include "base/list.h"
#include "datasets/folder.h"
#include "formats/recording.h"
#include "scene/scene.h"

typedef struct {
    const char *path;         /* a folder, or "simulated" */
    const char *classes;      /* that the samples' must be among; NULL or empty to take theirs */
    RecordingOptions reading; /* its sensor is the data set's, and is found unless given */
    double holdout;           /* the share that becomes val, where there is none */
    double test_share;        /* and test, where there are no splits at all */
    int64_t clip_us;          /* of a gesture */
} ClassSettings;

typedef struct {
    const char *path, *class_name;
    int64_t from, to; /* its part of the recording; both 0 for the whole */
    uint64_t key;     /* from the class, the file's name and the part alone */
    int32_t class_id;
    SplitName split;
} ClassSample;

/* What a data set has that it cannot use, or only in part. */
typedef struct {
    size_t count;
    const char *first;
} Remark;

/* Zeroed, it is closed. */
typedef struct {
    ClassSettings settings;
    LIST(ClassSample) samples; /* split by split, once open */
    size_t first[SPLITS + 1];  /* of each split, and the end */
    char classes[LOOM_CLASS_NAMES_BYTES];
    bool unsplit;       /* its splits were drawn here */
    Remark strangers;   /* files and folders that hold no samples */
    Remark short_parts; /* labelled stretches that are shorter than a clip */
    Scene *scene;       /* if it is simulated */
    LoomMessage room;
    Arena arena;
} ClassSet;

/* Whether or not it fails, end with class_set_close(). */
bool class_set_open(ClassSet *set, const ClassSettings *settings, LoomError *error);

typedef struct {
    LoomEvents events;  /* they last until the next read, and may be changed */
    bool unit_doubtful; /* see UNIT_DOUBT */
    bool damaged;       /* the file is cut short, or has events outside the sensor that it states */
} SampleEvents;

bool class_set_read(ClassSet *set, const ClassSample *sample, SampleEvents *read, LoomError *error);

void class_set_close(ClassSet *set);

/* ---- For the layouts, which add the samples without their class_id ---- */

static inline void remark(Remark *remark, const char *path)
{
    if (!remark->count++)
        remark->first = path;
}

/* [SPLIT/]CLASS/NAME.EXT */
bool list_class_folders(ClassSet *set, const Listing *root, LoomError *error);

/* DVS-Gesture. It names the classes too. */
bool has_gestures(const Listing *root);
bool list_gestures(ClassSet *set, const Listing *root, LoomError *error);

bool list_simulated(ClassSet *set, LoomError *error);
bool read_simulated(ClassSet *set, const ClassSample *sample, LoomEvents *events, LoomError *error);

#endif
