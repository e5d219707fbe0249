/* Writing events, and frames where the format has them. What does not fit is never changed. */
#ifndef FORMATS_EVENT_FILE_H
#define FORMATS_EVENT_FILE_H

#include "formats/recording.h"

#define EVENT_FILE_EXTENSIONS ".csv|.npy|.raw|.dat|.aedat4|.h5|.hdf5"
#define EVENT_FILE_FORMATS "auto|csv|npy|evt3|evt2|dat|aedat4|hdf5"
#define COMPRESSION_CHOICES "lz4|zstd|none"

typedef struct {
    int format;      /* an index into EVENT_FILE_FORMATS; auto goes by the extension, else is CSV */
    int compression; /* of AEDAT4: an index into COMPRESSION_CHOICES */
    bool shift;      /* count time from the first event or frame */
    bool drop_unfit; /* leave out events that the format cannot hold, rather than fail */
    LoomSensor sensor;
    LoomSensor frame_size;
    int frame_channels; /* 0 without frames */
} EventFileOptions;

typedef struct {
    int64_t events, frames;
} EventFileLosses;

typedef struct EventFile EventFile;

/* "-" is standard output. */
EventFile *event_file_create(const char *path, const EventFileOptions *options, LoomError *error);

/* The bytes do not depend on how the events are divided among calls. */
bool event_file_write(EventFile *file, const LoomEvents *events, LoomError *error);

bool event_file_write_frame(EventFile *file, const RecordingFrame *frame, LoomError *error);

/* What has been left out so far. */
EventFileLosses event_file_losses(const EventFile *file);

bool event_file_commit(EventFile *file, LoomError *error);

/* Removes the file unless it was committed. NULL is harmless. */
void event_file_close(EventFile *file);

#endif
