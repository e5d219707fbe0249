/* Frames with the events around them, from a recording, a video or a folder of samples. */
#ifndef DATASETS_PAIR_SET_H
#define DATASETS_PAIR_SET_H

#include "base/list.h"
#include "data/labels.h"
#include "datasets/folder.h"
#include "datasets/pair_store.h"
#include "datasets/provenance.h"
#include "datasets/set_recording.h"
#include "formats/box_file.h"
#include "scene/event_sensor.h"

typedef struct {
    const char *path;
    const char *frames; /* a folder of timed images, in place of the recording's own; or empty */
    const char *labels; /* a file of boxes, whose times stand in for the frames'; or empty */
    RecordingOptions reading;
    int label_clock;
    SensorModel model;
    LoomSensor size;
    bool grey;
    int64_t window_us, events; /* the second decides unless it is 0; the first may be found */
    SplitName split;           /* of a folder; with SPLIT_TRAIN, its val is read too */
    uint64_t key;
} PairSettings;

typedef struct {
    int64_t t;              /* of the frame */
    int64_t t_start, t_end; /* of the events */
    int64_t first, count;   /* in the store */
    int64_t frame;          /* likewise; or else the labels' moment */
    int32_t class_id;       /* of a sample, or UNLABELLED */
    Excerpt excerpt;
} Pair;

typedef struct PairSet PairSet;

/* One kind of input. */
typedef struct {
    /* Quickly finds the sensor, the grid, the frames' channels and their interval. */
    bool (*open)(PairSet *set, LoomError *error);
    /* Adds a little more to the store, and sets `loaded` at the end. */
    bool (*load)(PairSet *set, LoomError *error);
    void (*close)(PairSet *set);
    size_t state_size;
} PairInput;

extern const PairInput recording_pairs, video_pairs, sample_pairs;

/* Zeroed, it is closed. */
struct PairSet {
    PairSettings settings;
    const PairInput *input;
    void *state; /* the input's own */
    Arena arena;
    LoomSensor sensor, grid;
    int channels; /* of the frames; 0 where labels stand in for them */
    int64_t interval_us;
    uint64_t content;      /* the fingerprint of a recording or a video */
    int64_t origin, shift; /* as in a Survey */
    char classes[LOOM_CLASS_NAMES_BYTES];
    BoxList labels;
    PairStore store;
    uint8_t *frame;     /* room for one */
    LoomMessage events; /* room for a batch; see event_room.h */
    bool loaded;
    Remarks remarks;
    LIST(Pair) pairs;  /* complete, and not empty, once loaded */
    size_t validation; /* how many of the last are a folder's val */
};

bool pair_set_open(PairSet *set, const PairSettings *settings, LoomError *error);

/* Call it until `loaded` is set. */
bool pair_set_load(PairSet *set, LoomError *error);

/* The window_us of a stream of its events. */
int64_t pair_set_window_us(const PairSet *set);

/* The pair's boxes, or else one without area that has its class. They last as long as `room`. */
BoxSpan pair_labels(const PairSet *set, const Pair *pair, LoomBox *room);

void pair_set_close(PairSet *set);

/* ---- For the inputs ---- */

/* Stores a frame, centred on the grid, and begins a pair for it. With labels it does nothing. */
bool pair_set_add_frame(PairSet *set, int64_t t, const uint8_t *pixels, LoomSensor size,
                        int channels, LoomError *error);

#endif
