/* Reads the .bin files of N-MNIST and N-Caltech101, which are nothing but records of five bytes. */
#include "base/extension.h"
#include "base/numbers.h"
#include "formats/decoder.h"

enum {
    RECORD_BYTES = 5,
    OVERFLOW_ROW = 240,
    OVERFLOW_US = 8192,
};

typedef struct {
    int64_t overflows_us;
} Nmnist;

static uint32_t counter_of(const uint8_t *record)
{
    return __builtin_bswap32(get_u32(record + 1)) & 0x7FFFFF;
}

/* With no magic, the sign is that times rise. Too few records to show it need the extension. */
static bool recognises(const Decoder *decoder)
{
    const Source *source = &decoder->source;
    size_t records = source_left(source) / RECORD_BYTES, rises = 0, falls = 0;
    for (size_t i = 1; i < records; i++) {
        const uint8_t *record = source->next + i * RECORD_BYTES, *before = record - RECORD_BYTES;
        if (record[1] == OVERFLOW_ROW || before[1] == OVERFLOW_ROW)
            continue;
        rises += counter_of(record) > counter_of(before);
        falls += counter_of(record) < counter_of(before);
    }
    return falls <= rises / 16 && (rises >= 16 || has_extension(decoder->path, ".bin"));
}

static bool read_nmnist(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Nmnist *self = decoder->state;
    size_t count = 0;
    if (!decoder_fill_records(decoder, RECORD_BYTES, &count, error))
        return false;
    LoomEvents out = *events;
    int64_t overflows_us = self->overflows_us;
    const uint8_t *record = decoder->source.next;
    for (count = MIN(count, room - out.count); count; count--, record += RECORD_BYTES) {
        if (record[1] == OVERFLOW_ROW)
            overflows_us += OVERFLOW_US;
        else
            append_event(&out, overflows_us + counter_of(record), record[0], record[1],
                         record[2] >> 7);
    }
    decoder->source.next = record;
    self->overflows_us = overflows_us;
    *events = out;
    return true;
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    (void)fraction;
    ((Nmnist *)decoder->state)->overflows_us = 0;
    return source_seek(&decoder->source, 0, error);
}

const RecordingFormat nmnist_format = {
    .name = "nmnist",
    .state_size = sizeof(Nmnist),
    .recognises = recognises,
    .read = read_nmnist,
    .jump = jump,
    .resumable = true,
};
