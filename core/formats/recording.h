/* Reading a recording of any format, found by its content, in constant memory. */
#ifndef FORMATS_RECORDING_H
#define FORMATS_RECORDING_H

#include <evloom/node.h>

#include "base/interruption.h"
#include "data/message.h"

/* Zeroed, these are the defaults. The texts must last as long as the recording is open. */
typedef struct {
    LoomSensor sensor;     /* overrides the file's */
    const char *stream;    /* which camera of several: a number from 0, or part of its name */
    const char *columns;   /* the order in a table, such as "xytp"; '_' skips a column */
    const char *time_unit; /* of a table's times, such as "ms" or "100us" */
    /* Those two as a model's training had them, for a table that does not say. */
    const char *trained_columns, *trained_time_unit;
    int encoding;       /* of words that have no header: an index into the option's choices */
    const char *topics; /* a bag's, between commas, to be read with the events; or "none" */
    bool frames, imu, triggers; /* give these too */
    bool calibration;   /* look ahead for it in a bag; else it is known once it has been met */
    bool keep_outside;  /* give events beyond the sensor too, as far as LOOM_MAX_SIDE */
    bool size_optional; /* let an unstated size grow while reading, rather than read twice */
    bool many_spans;    /* so samples must do to show that the file can be bisected */
    Idler idler;        /* for a live camera; its format is found from what it sends at once */
} RecordingOptions;

/* Rows of an option table, for a state whose RecordingOptions are named `reading`. */
/* READING_OPTIONS are those but for the sensor. */
#define RECORDING_OPTIONS(State)                                                                   \
    LOOM_SIZE(State, reading.sensor, "sensor", "",                                                 \
              "the sensor's size; by default the file's, or else found from the events"),          \
        READING_OPTIONS(State)
#define READING_OPTIONS(State)                                                                     \
    LOOM_TEXT(State, reading.stream, "stream", "",                                                 \
              "which camera of several: its number from 0, or part of its name"),                  \
        LOOM_TEXT(State, reading.columns, "columns", "",                                           \
                  "the order of a table's columns, such as xytp; _ skips one"),                    \
        LOOM_CHOICE(State, reading.encoding, "encoding", "auto",                                   \
                    "of raw words or datagrams, which have no header",                             \
                    .choices =                                                                     \
                        "auto|evt2|evt21|evt3|evt4|faery|faery32|aestream|aestream_untimed"),      \
        LOOM_TEXT(State, reading.time_unit, "time_unit", "auto",                                   \
                  "of a table's times: s, ms, us, ns, or any tick, such as 100us")

#define TOPICS_OPTION(State)                                                                       \
    LOOM_TEXT(State, reading.topics, "topics", "",                                                 \
              "a bag's topics of images, IMU, triggers and camera info, between commas, or none; " \
              "by default those whose names are nearest to that of the events")

typedef struct {
    const char *format;
    const char *compression; /* or NULL */
    LoomSensor sensor;
    bool sensor_measured;  /* found from the events */
    const char *unit_note; /* for the user, if the unit of time is a guess; else NULL */
    bool pixels_rounded;   /* some x or y had a fraction */
    int64_t time_shift; /* which the file says that Metavision's readers subtract; these do not */
    LoomSensor frame_size;
    int frame_channels; /* 1 or 3 (RGB); 0 unless frames were asked for and there are some */
    bool has_imu, has_triggers; /* it may have some that can be given */
    int stream_count, stream;   /* the cameras in the file, and which is being read */
    char stream_names[8][64];
    const char *topics[4];  /* a bag's that are read with the events; any may be NULL */
    char unread_images[40]; /* the encoding of a bag's images, if they cannot be read */
    LoomCameraInfo calibration;

    /* The first step back in time that a selection has met, which is then sought on both sides. */
    bool clock_reset;
    int64_t reset_from, reset_to;

    /* Met since the start or the last recording_select(). */
    int64_t outside; /* events beyond the sensor */
    int64_t dropped; /* those of them that were not given */
    int64_t frames, triggers, imu_samples;
    int64_t frames_reduced;  /* to 8 bits, or to the channels of the first */
    int64_t lost_datagrams;  /* for want of room; known at the end */
    int64_t stray_datagrams; /* which were not whole events */
    bool truncated;          /* the file ends within an event or a packet */
} RecordingFacts;

typedef struct {
    int64_t t;                            /* the file's time stamp */
    int64_t exposure_start, exposure_end; /* both are t where the file has no others */
    const uint8_t *pixels; /* [height][width][channels] until the next read, or NULL */
} RecordingFrame;

/* What one read gives. With nothing in it, the recording or selection has ended. */
typedef struct {
    LoomEvents events;
    int64_t t_min, t_max; /* of those events */
    RecordingFrame frame; /* it follows them in the file */
    /* Those that were met among the events. They last until the next read. */
    const LoomImu *imu;
    const LoomTrigger *triggers;
    size_t imu_count, trigger_count;
} RecordingBatch;

static inline bool recording_batch_is_empty(const RecordingBatch *batch)
{
    return !batch->events.count && !batch->frame.pixels && !batch->imu_count &&
           !batch->trigger_count;
}

/* It belongs to one thread at a time. Errors name the path. */
typedef struct Recording Recording;

/* "-" is standard input, and a folder a ROS 2 bag. `options` may be NULL. */
Recording *recording_open(const char *path, const RecordingOptions *options, LoomError *error);

/* The same in steps, for a camera that may be silent. The wait is as interruption_await(). */
Recording *recording_connect(const char *path, const RecordingOptions *options, LoomError *error);
Awaited recording_await_header(const Recording *recording, double until);
bool recording_read_header(Recording *recording, LoomError *error);

const RecordingFacts *recording_facts(const Recording *recording);

/*
 * Fills the caller's columns in batch->events with up to `room` events, in the file's order, and
 * sets their count. It may give fewer before the end. All `room` places may be overwritten.
 */
bool recording_read(Recording *recording, RecordingBatch *batch, size_t room, LoomError *error);

/*
 * From now on reads give what has a time in [from, to), and then end. It may be called again and
 * again, in any order of times, and seeks where the format can; on a pipe, only before reading.
 * INT64_MIN and INT64_MAX select everything.
 */
bool recording_select(Recording *recording, int64_t from, int64_t to, LoomError *error);

/* The time of the file's first event, or 0 if it has none. Call it first, then select. */
bool recording_first_time(Recording *recording, int64_t *t, LoomError *error);

bool recording_is_pipe(const Recording *recording);

/* How far reading has come through the file, from 0 to 1; 0 in a pipe. */
double recording_progress(const Recording *recording);

/* NULL is harmless. */
void recording_close(Recording *recording);

#endif
