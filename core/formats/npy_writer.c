/* Writes events as a structured NumPy array. */
#include "data/message.h"
#include "formats/encoder.h"
#include "formats/npy.h"

static bool begin(Encoder *encoder, LoomError *error)
{
    char header[NPY_EVENTS_HEADER_BYTES];
    npy_compose_events_header(header, 0, encoder_known_sensor(encoder));
    return output_file_write(encoder->file, header, sizeof header, error);
}

static bool write_npy(Encoder *encoder, const LoomEvents *piece, LoomError *error)
{
    encoder->kernels->make_records(piece, encoder->bytes);
    return encoder_emit(encoder, encoder->bytes + EVENT_BYTES * piece->count, error);
}

static bool end(Encoder *encoder, LoomError *error)
{
    char header[NPY_EVENTS_HEADER_BYTES];
    npy_compose_events_header(header, encoder->count, encoder_known_sensor(encoder));
    return output_file_patch(encoder->file, 0, header, sizeof header, error);
}

const EventFileFormat npy_writer = {
    .name = ".npy",
    .extensions = {".npy"},
    .seeks = true,
    .begin = begin,
    .write = write_npy,
    .end = end,
};
