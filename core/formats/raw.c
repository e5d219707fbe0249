/* Reads Prophesee's RAW files: EVT2, EVT2.1 and EVT3. */
#include <string.h>

#include "base/numbers.h"
#include "formats/prophesee.h"

enum {
    SKIMMED_WORDS = 32768 /* between bookmarks */
};

typedef struct {
    EvtState words, first_words;
    size_t word_bytes; /* which tells the encodings apart */
} Raw;

_Static_assert(sizeof(Raw) <= DECODER_RESUMABLE_BYTES, "a bookmark must hold the state");

/* Old files name only their camera. */
static const struct {
    uint8_t ids[10];
    LoomSensor sensor;
    const char *encoding;
} systems[] = {
    {{21, 23, 25, 28, 29, 33, 34, 35, 41}, {640, 480}, "EVT2"},
    {{40}, {640, 480}, "EVT3"},
    {{26, 31, 39}, {1280, 720}, "EVT2"},
    {{30, 46, 48, 49, 50}, {1280, 720}, "EVT3"},
};

static const struct {
    const char *name, *format;
    size_t word_bytes;
} encodings[] = {{"EVT2", "evt2", 4}, {"EVT21", "evt21", 8}, {"EVT3", "evt3", 2}};

static bool recognises(const Decoder *decoder)
{
    const Source *source = &decoder->source;
    return prophesee_has_key(source, "evt") || prophesee_has_key(source, "format") ||
           prophesee_has_key(source, "system_ID");
}

static bool open_raw(Decoder *decoder, LoomError *error)
{
    Raw *self = decoder->state;
    PropheseeHeader header;
    if (!prophesee_read_header(&decoder->source, &header, error))
        return false;
    const char *encoding = header.encoding;
    if (!*encoding && decoder->options.encoding)
        encoding = encodings[decoder->options.encoding - 1].name;
    bool old_system = header.system_id > 0 && header.system_id < 55;
    for (size_t i = 0; i < COUNT_OF(systems) && old_system; i++) {
        if (!memchr(systems[i].ids, (int)header.system_id, sizeof systems[i].ids))
            continue;
        decoder->facts.sensor = systems[i].sensor;
        encoding = *encoding ? encoding : systems[i].encoding;
    }
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        if (strcasecmp(encoding, encodings[i].name) != 0)
            continue;
        decoder->facts.format = encodings[i].format;
        self->word_bytes = encodings[i].word_bytes;
    }
    if (!*encoding)
        return loom_fail(error, "its RAW header names neither an encoding nor a known system_ID");
    if (!self->word_bytes)
        return loom_fail(error, "the encoding %s is unknown; EVT2, EVT21 and EVT3 are read",
                         encoding);
    self->first_words.swapped =
        *header.endianness ? strcmp(header.endianness, "legacy") == 0 : old_system;
    /* expelliarmus signs its EVT3 so. It sends a row first, and TIME_HIGH only once. */
    self->first_words.has_time = self->first_words.low_carries =
        self->word_bytes == 2 && strcmp(header.date, "1970-12-25") == 0 &&
        strcmp(header.firmware, "0.0.0") == 0;
    self->words = self->first_words;
    return decoder_set_sensor(decoder, header.width, header.height, error);
}

static bool read_raw(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Raw *self = decoder->state;
    size_t count = 0;
    if (!decoder_fill_records(decoder, self->word_bytes, &count, error))
        return false;
    const DecodingKernels *kernels = decoder->kernels;
    EvtDecoding *decode = self->word_bytes == 2   ? kernels->evt3
                          : self->word_bytes == 4 ? kernels->evt2
                                                  : kernels->evt21;
    self->words.triggers = 0;
    size_t used = decode(&self->words, decoder->source.next, count, events, room);
    decoder->source.next += used * self->word_bytes;
    decoder->facts.triggers += self->words.triggers;
    return true;
}

static bool jump(Decoder *decoder, double share, LoomError *error)
{
    Raw *self = decoder->state;
    self->words = self->first_words;
    /* EVT3's counter wraps every 17 s, too often for its time to be known from one place. */
    return decoder_jump_records(decoder, self->word_bytes == 2 ? 0 : share, self->word_bytes,
                                error);
}

static bool skim(Decoder *decoder, int64_t t, int64_t *latest, LoomError *error)
{
    Raw *self = decoder->state;
    Source *source = &decoder->source;
    if (self->word_bytes != 2 || self->words.low_carries)
        return true;
    if (!source_fill(source, self->word_bytes, error))
        return false;
    size_t count = MIN(source_left(source) / 2, SKIMMED_WORDS);
    source->next += 2 * decoder->kernels->skim_evt3(&self->words, source->next, count, t, latest);
    return true;
}

const RecordingFormat raw_format = {
    .name = "raw",
    .state_size = sizeof(Raw),
    .recognises = recognises,
    .open = open_raw,
    .read = read_raw,
    .jump = jump,
    .skim = skim,
    .resumable = true,
    .counter_range = INT64_C(1) << 34,
};
