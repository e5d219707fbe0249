/* What a format implements so that event_file.h can write it. */
#ifndef FORMATS_ENCODER_H
#define FORMATS_ENCODER_H

#include "base/memory.h"
#include "base/numbers.h"
#include "base/output_file.h"
#include "formats/event_file.h"
#include "formats/kernels/decoding.h"

enum {
    ENCODER_PIECE_EVENTS = 8192,
    ENCODER_EVENT_BYTES = 40,
};

typedef struct {
    OutputFile *file;
    EventFileOptions options;
    const DecodingKernels *kernels;
    Arena arena;
    void *state;    /* the format's own; zeroed before `begin` */
    uint8_t *bytes; /* room for ENCODER_EVENT_BYTES for each event of a piece */
    int64_t count;  /* of the events written so far */
    int64_t t_last; /* of the last of them, or of a trigger among them; or 0 */
} Encoder;

/* The callbacks but `begin` and `write` are optional. */
typedef struct {
    const char *name;
    const char *extensions[2];
    size_t state_size;
    bool seeks;   /* so that a pipe gets the file only when it is complete */
    int max_side; /* or 0 for any */
    int trigger_channels;
    bool trigger_words; /* its triggers are edges alone, and on the events' counter */
    bool holds_camera_info;

    /* Whether a reader will get `t` back after `previous`. It must within any 2^22 us from 0 on. */
    bool (*can_follow)(int64_t previous, int64_t t);

    bool (*begin)(Encoder *encoder, LoomError *error);
    /* Gets from 1 to ENCODER_PIECE_EVENTS events, all of which fit. */
    bool (*write)(Encoder *encoder, const LoomEvents *events, LoomError *error);
    bool (*write_frame)(Encoder *encoder, const RecordingFrame *frame, LoomError *error);
    bool (*write_imu)(Encoder *encoder, const LoomImu *sample, LoomError *error);
    bool (*write_trigger)(Encoder *encoder, const LoomTrigger *trigger, LoomError *error);
    bool (*end)(Encoder *encoder, LoomError *error);
    void (*close)(Encoder *encoder);
} EventFileFormat;

extern const EventFileFormat csv_writer, npy_writer, evt3_writer, evt2_writer, dat_writer,
    aedat4_writer, hdf5_writer, mcap_writer;

/* The largest sensor stands for one that was not measured. */
static inline LoomSensor encoder_known_sensor(const Encoder *encoder)
{
    LoomSensor sensor = encoder->options.sensor;
    return MIN(sensor.width, sensor.height) < LOOM_MAX_SIDE ? sensor : (LoomSensor){0};
}

/* Writes encoder->bytes up to `end`. */
static inline bool encoder_emit(Encoder *encoder, const uint8_t *end, LoomError *error)
{
    return output_file_write(encoder->file, encoder->bytes, (size_t)(end - encoder->bytes), error);
}

#endif
