/*
 * Writing events, with the frames, IMU samples and triggers that the format can hold. What does not
 * fit is never changed.
 */
#ifndef FORMATS_EVENT_FILE_H
#define FORMATS_EVENT_FILE_H

#include "formats/recording.h"

#define EVENT_FILE_EXTENSIONS ".csv|.npy|.raw|.dat|.aedat4|.h5|.hdf5|.mcap"
#define EVENT_FILE_FORMATS "auto|csv|npy|evt3|evt2|dat|aedat4|hdf5|mcap"
#define COMPRESSION_CHOICES "lz4|zstd|none"

typedef struct {
    int format;      /* an index into EVENT_FILE_FORMATS; auto goes by the extension, else is CSV */
    int compression; /* of AEDAT 4 and MCAP: an index into COMPRESSION_CHOICES */
    bool sized_titles; /* of CSV */
    bool shift;        /* count time from the first event or frame */
    bool drop_unfit;   /* leave out events that the format cannot hold, rather than fail */
    LoomSensor sensor;
    LoomSensor frame_size;
    int frame_channels; /* 0 without frames */
    bool imu, triggers; /* some may come */
    LoomCameraInfo camera;
} EventFileOptions;

typedef struct {
    int64_t events, frames, imu_samples, triggers;
    int64_t channels; /* triggers that were written without theirs */
    bool camera_info;
} EventFileLosses;

typedef struct EventFile EventFile;

/* The LoomKind bits of what a file holds. `format` is one of EVENT_FILE_FORMATS, or NULL. */
unsigned event_file_kinds(const char *path, const char *format);

/* "-" is standard output. */
EventFile *event_file_create(const char *path, const EventFileOptions *options, LoomError *error);

/* The bytes do not depend on how the events are divided among calls. */
bool event_file_write(EventFile *file, const LoomEvents *events, LoomError *error);

bool event_file_write_frame(EventFile *file, const RecordingFrame *frame, LoomError *error);

/* Each is written among the events of its time, so give it before them if you can. */
bool event_file_add_imu(EventFile *file, const LoomImu *sample, LoomError *error);
bool event_file_add_trigger(EventFile *file, const LoomTrigger *trigger, LoomError *error);

/* What has been left out so far. It is all only after the commit. */
EventFileLosses event_file_losses(const EventFile *file);

bool event_file_commit(EventFile *file, LoomError *error);

/* Removes the file unless it was committed. NULL is harmless. */
void event_file_close(EventFile *file);

#endif
