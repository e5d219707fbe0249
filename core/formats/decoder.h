/* What a format implements so that recording.h can read it, and the help that all formats share. */
#ifndef FORMATS_DECODER_H
#define FORMATS_DECODER_H

#include "base/list.h"
#include "base/memory.h"
#include "formats/bytes.h"
#include "formats/kernels/decoding.h"
#include "formats/recording.h"
#include "formats/source.h"

enum {
    /* The window holds so much of the file, if it has it, when its format is sought. */
    DECODER_HEAD_BYTES = 4096,
    DECODER_RESUMABLE_BYTES = 128,
    /* The first of the option `encoding` are those of RAW words. */
    RAW_ENCODINGS = 4,
};

/* One of the files of a zip archive, at its place in the unpacked source. */
typedef struct {
    const char *name;
    int64_t offset, bytes;
} ArchiveMember;

typedef struct {
    Source source;
    const char *path;
    const char *file_path;    /* of the source, for a library that opens it by name */
    LIST(const char *) parts; /* the files, if `path` is a folder */
    int64_t parts_bytes;
    LIST(ArchiveMember) members;
    RecordingOptions options;
    RecordingFacts facts; /* `open` sets the sensor that the file states, if any */
    const DecodingKernels *kernels;
    Arena arena;
    void *state;         /* the format's own; zeroed before `open` */
    int64_t data_offset; /* where the source stood after `open` */
    int64_t row, rows;   /* the place, for a format that counts rows and not bytes */
    int64_t origin;      /* which decoder_read() adds to the times that `read` gives */
    bool may_have_frames;
    bool ended;
    int64_t frames_from; /* earlier frames, IMU samples and triggers need not be read */
    int64_t samples_to;  /* nor IMU samples and triggers from this time on */
    int64_t skip_before; /* the offset before which only IMU samples and triggers are wanted */
    LIST(LoomImu) imu;   /* those that are wanted, and not yet given */
    LIST(LoomTrigger) triggers;
    RecordingFrame frame; /* set by decoder_take_frame() */
    uint8_t *canvas;
    bool looking_ahead;                       /* what is read now will be read again */
    bool frames_seem_narrow, frames_are_wide; /* 16-bit samples have used 10 bits so far, or more */
    int64_t *packet_offsets;                  /* kept by decoder_jump_packets() */
    size_t packet_offset_count;
} Decoder;

typedef struct {
    const char *name;
    size_t state_size;
    bool (*recognises)(const Decoder *decoder);
    bool (*open)(Decoder *decoder, LoomError *error); /* NULL if there is no header */

    /*
     * Takes one step: appends events up to a count of `room`, which is at least DECODING_MIN_ROOM
     * away, or takes a frame, or passes over something else, or sets `ended`.
     */
    bool (*read)(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error);

    /*
     * Goes to about this fraction of the events, with any time counter unwrapped, and at 0 exactly
     * to their start. A format that cannot do so goes to the start.
     */
    bool (*jump)(Decoder *decoder, double fraction, LoomError *error);

    /*
     * Optional. Passes over some events that are all before `t`, faster than `read` would, and
     * raises `*latest` to their times. It leaves the source where it is if there are no more.
     */
    bool (*skim)(Decoder *decoder, int64_t t, int64_t *latest, LoomError *error);

    /* Optional. Called if `open` was, even if that failed. */
    void (*close)(Decoder *decoder);

    /* A copy of the state and the source's offset are all that is needed to come back later. */
    bool resumable;

    /* Its IMU samples and triggers may lie anywhere among the events. It heeds `skip_before`. */
    bool samples_stray;

    /* The microseconds after which its counter begins again, if a jump cannot know how often. */
    int64_t counter_range;
} RecordingFormat;

extern const RecordingFormat aedat2_format, aedat3_format, aedat4_format, dat_format, bag_format,
    datagrams_format, event_stream_format, hdf5_format, matlab_format, nmnist_format, npy_format,
    npz_format, raw_format, text_format;

static inline int64_t decoder_bytes(const Decoder *decoder)
{
    return decoder->parts.count > 1 ? decoder->parts_bytes : decoder->source.size;
}

/* The format's `read`, with times on the file's clock. */
bool decoder_read(Decoder *decoder, const RecordingFormat *format, LoomEvents *events, size_t room,
                  LoomError *error);

/*
 * Fills the window with at least one record and counts those in it. With none, the decoder has
 * ended, and is truncated if a part of one is left.
 */
bool decoder_fill_records(Decoder *decoder, size_t record_bytes, size_t *records, LoomError *error);

/* Fills the window with a whole packet, or ends the decoder as truncated. */
bool decoder_fill_packet(Decoder *decoder, size_t bytes, LoomError *error);

/* A `jump` for records of one size that run from data_offset to the end. */
bool decoder_jump_records(Decoder *decoder, double fraction, size_t record_bytes, LoomError *error);

/* A `jump` for a format that counts rows. */
bool decoder_jump_rows(Decoder *decoder, double fraction, LoomError *error);

/* A `jump` for packets. `skip` passes over one without unpacking it, or sets `ended`. */
bool decoder_jump_packets(Decoder *decoder, double fraction, bool (*skip)(Decoder *, LoomError *),
                          LoomError *error);

/* Shows the next packet's header, or ends the decoder: as truncated if there is a part of one. */
bool decoder_fill_header(Decoder *decoder, size_t bytes, LoomError *error);

/* Sets the sensor that the file states, unless it is beyond the limits. */
bool decoder_set_sensor(Decoder *decoder, int64_t width, int64_t height, LoomError *error);

/* The same from a text such as "1280x720". Any other text states nothing. */
bool decoder_take_geometry(Decoder *decoder, const char *text, LoomError *error);

/* Lists one of the file's cameras, and says whether it is the one to read. Past the room in
 * the list, only that one is listed, in the last place. */
bool decoder_offer_stream(Decoder *decoder, const char *name);

/* Fails, listing the cameras, if none of those offered was the one to read. */
bool decoder_require_stream(const Decoder *decoder, LoomError *error);

/* These count one and, if such are wanted, keep it. */
bool decoder_take_imu(Decoder *decoder, const LoomImu *sample, LoomError *error);
bool decoder_take_trigger(Decoder *decoder, LoomTrigger trigger, LoomError *error);

/* Decodes some of the words, with their triggers, and takes those that it has used. */
bool decoder_take_words(Decoder *decoder, EvtDecoding *decode, EvtState *state, Bytes *words,
                        size_t word_bytes, LoomEvents *events, size_t room, LoomError *error);

/* A frame as a file has it: a region of the sensor, with 1, 3 or 4 channels of 8 or 16 bits. */
typedef struct {
    int64_t t, exposure_start, exposure_end;
    int64_t x, y, width, height;
    int channels, sample_bytes;
    int bits; /* that 16-bit samples use, or 0 if the format does not say */
    bool blue_first;
    size_t row_bytes; /* or 0 if rows are not padded */
    const uint8_t *pixels;
    size_t bytes;
} StoredFrame;

/* Counts a frame and, if frames are wanted, converts it into decoder->frame. */
bool decoder_take_frame(Decoder *decoder, const StoredFrame *frame, LoomError *error);

#endif
