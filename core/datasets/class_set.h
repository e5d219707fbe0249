/* Short recordings, each of one class. Only their list is held in memory. */
#ifndef DATASETS_CLASS_SET_H
#define DATASETS_CLASS_SET_H

#include "base/list.h"
#include "datasets/folder.h"
#include "datasets/provenance.h"
#include "datasets/set_recording.h"
#include "scene/scene.h"

typedef struct {
    const char *path;         /* a folder, or "simulated" */
    const char *classes;      /* that the samples' must be among; NULL or empty to take theirs */
    RecordingOptions reading; /* its sensor is the data set's, and is found unless given */
    LoomSensor usual_sensor;  /* the least that is found for files that state none */
    double holdout;           /* the fraction that becomes val, where there is none */
    double test_share;        /* and test, where there are no splits at all */
    int64_t clip_us;          /* of a gesture */
    const char *aside;        /* a folder at the top that is for the caller, or NULL */
    bool trains;
    SplitName scored;       /* unless it trains; SPLITS for every sample */
    Provenance *provenance; /* of the weights, or NULL; see class_selection.h */
} ClassSettings;

typedef struct {
    const char *path, *class_name;
    int64_t from, to;    /* its part of the recording; both 0 for the whole */
    uint64_t key;        /* from the class, the file's name and the part alone */
    const char *session; /* samples that have the same pointer here are much alike; or NULL */
    Excerpt excerpt;
    int32_t class_id;
    SplitName split;
} ClassSample;

/* Zeroed, it is closed. */
typedef struct {
    ClassSettings settings;
    LIST(ClassSample) samples; /* split by split, once open */
    size_t first[SPLITS + 1];  /* of each split, and the end */
    char classes[LOOM_CLASS_NAMES_BYTES];
    bool unsplit;       /* its splits were drawn here */
    bool sensor_stated; /* it was found, and every file states it */
    uint64_t contents;  /* a fingerprint of the samples that are used */
    Remarks remarks;
    Scene *scene; /* if it is simulated */
    LoomMessage room;
    Arena arena;
} ClassSet;

/* Whether or not it fails, end with class_set_close(). */
bool class_set_open(ClassSet *set, const ClassSettings *settings, LoomError *error);

/* The events last until the next read, and may be changed. */
bool class_set_read(ClassSet *set, const ClassSample *sample, LoomEvents *events, LoomError *error);

void class_set_close(ClassSet *set);

/* ---- For the layouts, which add the samples without their class_id ---- */

/* [SPLIT/]CLASS/NAME.EXT */
bool list_class_folders(ClassSet *set, const Listing *root, LoomError *error);

/* DVS-Gesture, as IBM and as tonic publish it. These name the classes too. */
bool has_gestures(const Listing *root);
bool list_gestures(ClassSet *set, const Listing *root, LoomError *error);
bool has_tonic_gestures(const Listing *root);
bool list_tonic_gestures(ClassSet *set, const Listing *root, LoomError *error);

extern const char *const gesture_names[11];
bool name_gestures(ClassSet *set, LoomError *error);

/* Makes val of the last sessions that have been listed, whole. */
void hold_out_sessions(ClassSet *set);

bool list_simulated(ClassSet *set, LoomError *error);
bool read_simulated(ClassSet *set, const ClassSample *sample, LoomEvents *events, LoomError *error);

#endif
