/* Reads Prophesee's RAW files: EVT2, EVT2.1, EVT3 and EVT4. */
#include <string.h>

#include "base/numbers.h"
#include "formats/prophesee.h"

#define EVT3_SLAVE "rows of the slave camera"

enum {
    SKIMMED_WORDS = 32768, /* between bookmarks */
    /* An evaluation kit has the id of the board in it, with this bit. */
    KIT_BIT = 128,
    FIRST_LITTLE_ENDIAN_SYSTEM = 55,
};

/* In the order of the option `encoding`. */
typedef enum {
    EVT2,
    EVT21,
    EVT3,
    EVT4,
} Encoding;

typedef struct {
    EvtState words, first_words;
    Encoding encoding;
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
} encodings[] = {
    {"EVT2", "evt2", 4}, {"EVT21", "evt21", 8}, {"EVT3", "evt3", 2}, {"EVT4", "evt4", 4}};

static bool recognises(const Decoder *decoder)
{
    const Source *source = &decoder->source;
    return prophesee_has_key(source, "evt") || prophesee_has_key(source, "format") ||
           prophesee_has_key(source, "system_ID");
}

static bool choose_encoding(Decoder *decoder, const PropheseeHeader *header, LoomError *error)
{
    Raw *self = decoder->state;
    const char *name = header->encoding;
    if (decoder->options.encoding > RAW_ENCODINGS)
        return loom_fail(error, "the encodings of faery and AEStream are for udp:// alone");
    if (!*name && decoder->options.encoding)
        name = encodings[decoder->options.encoding - 1].name;
    int64_t board = header->system_id & ~(int64_t)KIT_BIT;
    for (size_t i = 0; i < COUNT_OF(systems) && board > 0 && board < KIT_BIT; i++) {
        if (!memchr(systems[i].ids, (int)board, sizeof systems[i].ids))
            continue;
        decoder->facts.sensor = systems[i].sensor;
        name = *name ? name : systems[i].encoding;
    }
    if (!*name)
        return loom_fail(error, "its RAW header names neither an encoding nor a known system_ID");
    while (self->encoding < (Encoding)RAW_ENCODINGS &&
           strcasecmp(name, encodings[self->encoding].name) != 0)
        self->encoding++;
    if (self->encoding == (Encoding)RAW_ENCODINGS)
        return loom_fail(error, "the encoding %s is unknown; EVT2, EVT21, EVT3 and EVT4 are read",
                         name);
    decoder->facts.format = encodings[self->encoding].format;
    return true;
}

/* Where the header is silent, the TIME_HIGH words show it: their other half is empty. */
static bool is_legacy_order(const Source *source, const PropheseeHeader *header)
{
    if (*header->endianness)
        return strcmp(header->endianness, "legacy") == 0;
    int votes = 0;
    for (size_t at = 0; at + 8 <= MIN(source_left(source), DECODER_HEAD_BYTES); at += 8) {
        uint32_t first = get_u32(source->next + at), second = get_u32(source->next + at + 4);
        votes += (first >> 28 == 8 && !second) - (second >> 28 == 8 && !first);
    }
    return votes ? votes > 0 : header->system_id < FIRST_LITTLE_ENDIAN_SYSTEM;
}

static bool open_raw(Decoder *decoder, LoomError *error)
{
    Raw *self = decoder->state;
    PropheseeHeader header;
    if (!prophesee_read_header(&decoder->source, &header, error) ||
        !choose_encoding(decoder, &header, error))
        return false;
    bool needs_words = self->encoding == EVT21 && !*header.endianness;
    if (needs_words && !source_peek(&decoder->source, DECODER_HEAD_BYTES, error))
        return false;
    self->first_words.swapped =
        self->encoding == EVT21 && is_legacy_order(&decoder->source, &header);
    /* expelliarmus signs its EVT3 so. It sends a row first, and TIME_HIGH only once. */
    self->first_words.has_time = self->first_words.low_carries =
        self->encoding == EVT3 && strcmp(header.date, "1970-12-25") == 0 &&
        strcmp(header.firmware, "0.0.0") == 0;
    if (!decoder_offer_stream(decoder, "events") && self->encoding == EVT3)
        self->first_words.slave = decoder_offer_stream(decoder, EVT3_SLAVE);
    self->words = self->first_words;
    decoder->facts.has_triggers = true;
    return prophesee_apply_header(decoder, &header, error);
}

static bool read_raw(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Raw *self = decoder->state;
    size_t count = 0, word_bytes = encodings[self->encoding].word_bytes;
    if (!decoder_fill_records(decoder, word_bytes, &count, error))
        return false;
    const DecodingKernels *kernels = decoder->kernels;
    EvtDecoding *const decodings[] = {kernels->evt2, kernels->evt21, kernels->evt3, kernels->evt4};
    Bytes words = {decoder->source.next, count * word_bytes};
    if (!decoder_take_words(decoder, decodings[self->encoding], &self->words, &words, word_bytes,
                            events, room, error))
        return false;
    decoder->source.next = words.at;
    if (self->words.other_rows && decoder->facts.stream_count == 1)
        decoder_offer_stream(decoder, EVT3_SLAVE);
    return true;
}

/*
 * EVT3's counter wraps every 17 s, too often for its time to be known from one place. In EVT4 a
 * mask may look like any other word.
 */
static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    Raw *self = decoder->state;
    self->words = self->first_words;
    return decoder_jump_records(decoder, self->encoding >= EVT3 ? 0 : fraction,
                                encodings[self->encoding].word_bytes, error);
}

static bool skim(Decoder *decoder, int64_t t, int64_t *latest, LoomError *error)
{
    Raw *self = decoder->state;
    Source *source = &decoder->source;
    if (self->encoding != EVT3 || self->words.low_carries)
        return true;
    if (!source_fill(source, 2, error))
        return false;
    size_t count = MIN(source_left(source) / 2, SKIMMED_WORDS);
    int64_t passed = INT64_MIN;
    source->next += 2 * decoder->kernels->skim_evt3(&self->words, source->next, count,
                                                    t - decoder->origin, &passed);
    if (passed > INT64_MIN)
        *latest = MAX(*latest, passed + decoder->origin);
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
