/* Writes events as a structured NumPy array. */
#include "data/message.h"
#include "formats/encoder.h"
#include "formats/npy.h"

#define DESCR "[('t', '<i8'), ('x', '<u2'), ('y', '<u2'), ('p', '|u1')]"

static bool begin(Encoder *encoder, LoomError *error)
{
    return npy_write_header(encoder->file, DESCR, 1, &encoder->count, error);
}

static bool write_npy(Encoder *encoder, const LoomEvents *piece, LoomError *error)
{
    encoder->kernels->make_records(piece, encoder->bytes);
    return encoder_emit(encoder, encoder->bytes + EVENT_BYTES * piece->count, error);
}

static bool end(Encoder *encoder, LoomError *error)
{
    return npy_patch_header(encoder->file, DESCR, 1, &encoder->count, error);
}

const EventFileFormat npy_writer = {
    .name = ".npy",
    .extensions = {".npy"},
    .seeks = true,
    .begin = begin,
    .write = write_npy,
    .end = end,
};
