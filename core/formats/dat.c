/* Reads Prophesee's DAT files. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/bytes.h"
#include "formats/prophesee.h"
#include "formats/stored_number.h"

enum {
    RECORD_BYTES = 8,
    TYPE_EVENT_2D = 0,
    TYPE_CD = 12,
    TYPE_TRIGGER = 14,
};

typedef struct {
    int64_t t;
    DatLayout layout;
    bool triggers;
} Dat;

/* The oldest files have no header: their times rise, and their addresses are short. */
static bool is_headerless(const Source *source)
{
    size_t records = source_left(source) / RECORD_BYTES;
    for (size_t i = 0; i < records; i++) {
        const uint8_t *record = source->next + i * RECORD_BYTES;
        if (get_u32(record + 4) >> 18 || (i && get_u32(record) < get_u32(record - RECORD_BYTES)))
            return false;
    }
    return records >= 4 && get_u32(source->next + (records - 1) * RECORD_BYTES) > 0;
}

static bool recognises(const Decoder *decoder)
{
    const Source *source = &decoder->source;
    bool raw = prophesee_has_key(source, "evt") || prophesee_has_key(source, "format");
    bool sized = prophesee_has_key(source, "Version") || prophesee_has_key(source, "Height");
    return prophesee_has_key(source, "Data file") || is_headerless(source) ||
           (sized && !raw && !bytes_are_text((Bytes){source->next, source_left(source)}));
}

static bool read_type(Decoder *decoder, LoomError *error)
{
    Dat *self = decoder->state;
    Source *source = &decoder->source;
    if (!source_fill(source, 2, error))
        return false;
    if (source_left(source) < 2)
        return loom_fail(error, "the DAT file is truncated within its header");
    int type = source->next[0], bytes = source->next[1];
    source->next += 2;
    decoder->facts.has_triggers = self->triggers = type == TYPE_TRIGGER;
    if ((type != TYPE_EVENT_2D && type != TYPE_CD && !self->triggers) || bytes != RECORD_BYTES)
        return loom_fail(error, "DAT records of type %d and %d bytes are not camera events", type,
                         bytes);
    return true;
}

static bool open_dat(Decoder *decoder, LoomError *error)
{
    Dat *self = decoder->state;
    PropheseeHeader header;
    if (!prophesee_read_header(&decoder->source, &header, error))
        return false;
    if (header.version > 2)
        return loom_fail(error, "DAT version %" PRId64 " is unknown", header.version);
    bool old = !header.present || header.version == 1;
    self->layout = old ? (DatLayout){.x_bits = 9, .y_bits = 8} : (DatLayout){14, 14};
    return !header.present ||
           (read_type(decoder, error) && prophesee_apply_header(decoder, &header, error));
}

static bool read_dat(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Dat *self = decoder->state;
    size_t count = 0;
    if (!decoder_fill_records(decoder, RECORD_BYTES, &count, error))
        return false;
    count = MIN(count, room - events->count);
    for (size_t i = 0; self->triggers && i < count; i++) {
        const uint8_t *record = decoder->source.next + i * RECORD_BYTES;
        uint32_t word = get_u32(record + 4);
        self->t = unwrap(self->t, get_u32(record), 32);
        LoomTrigger trigger = {self->t, (int32_t)(word >> 26),
                               word & 1 ? LOOM_RISING : LOOM_FALLING};
        if (!decoder_take_trigger(decoder, trigger, error))
            return false;
    }
    if (!self->triggers)
        decoder->kernels->dat(self->layout, &self->t, decoder->source.next, count, events);
    decoder->source.next += count * RECORD_BYTES;
    return true;
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    Dat *self = decoder->state;
    self->t = 0;
    return decoder_jump_records(decoder, fraction, RECORD_BYTES, error);
}

const RecordingFormat dat_format = {
    .name = "dat",
    .state_size = sizeof(Dat),
    .recognises = recognises,
    .open = open_dat,
    .read = read_dat,
    .jump = jump,
    .resumable = true,
    .counter_range = INT64_C(1) << 32,
};
