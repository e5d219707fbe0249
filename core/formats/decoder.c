#include "formats/decoder.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/luma.h"
#include "formats/stored_number.h"

bool decoder_read(Decoder *decoder, const RecordingFormat *format, LoomEvents *events, size_t room,
                  LoomError *error)
{
    size_t first = events->count;
    if (!format->read(decoder, events, room, error))
        return false;
    if (decoder->origin)
        decoder->kernels->delay(events->t + first, events->count - first, decoder->origin);
    return events->count == first || interruption_check(error);
}

bool decoder_fill_records(Decoder *decoder, size_t record_bytes, size_t *records, LoomError *error)
{
    if (!source_fill(&decoder->source, record_bytes, error))
        return false;
    *records = source_left(&decoder->source) / record_bytes;
    decoder->ended = !*records;
    decoder->facts.truncated |= decoder->ended && source_left(&decoder->source);
    return true;
}

bool decoder_fill_packet(Decoder *decoder, size_t bytes, LoomError *error)
{
    if (!source_fill(&decoder->source, bytes, error))
        return false;
    if (source_left(&decoder->source) < bytes)
        decoder->ended = decoder->facts.truncated = true;
    return true;
}

bool decoder_jump_records(Decoder *decoder, double fraction, size_t record_bytes, LoomError *error)
{
    int64_t bytes = (int64_t)(fraction * (double)(decoder->source.size - decoder->data_offset));
    bytes -= bytes % (int64_t)record_bytes;
    return source_seek(&decoder->source, decoder->data_offset + bytes, error);
}

bool decoder_jump_rows(Decoder *decoder, double fraction, LoomError *error)
{
    (void)error;
    decoder->row = (int64_t)(fraction * (double)decoder->rows);
    return true;
}

bool decoder_jump_packets(Decoder *decoder, double fraction, bool (*skip)(Decoder *, LoomError *),
                          LoomError *error)
{
    /* Offset i is that of the first packet in or after the file's ith part. */
    const int64_t parts = 4096;
    Source *source = &decoder->source;
    if (!decoder->packet_offsets) {
        decoder->packet_offsets = arena_alloc(&decoder->arena, parts * sizeof(int64_t), error);
        if (!decoder->packet_offsets)
            return false;
    }
    if (!decoder->packet_offset_count)
        decoder->packet_offsets[decoder->packet_offset_count++] = decoder->data_offset;
    int64_t *offsets = decoder->packet_offsets;
    int64_t part_bytes = source->size / parts + 1,
            target = (int64_t)(fraction * (double)source->size);
    size_t part = MIN((size_t)(target / part_bytes), decoder->packet_offset_count - 1);
    if (!source_seek(source, offsets[part], error))
        return false;
    while (source_offset(source) < target && !decoder->ended) {
        if (!skip(decoder, error))
            return false;
        int64_t offset = MIN(source_offset(source), source->size);
        while ((int64_t)decoder->packet_offset_count * part_bytes <= offset)
            offsets[decoder->packet_offset_count++] = offset;
    }
    return true;
}

bool decoder_fill_header(Decoder *decoder, size_t bytes, LoomError *error)
{
    size_t headers = 0;
    return decoder_fill_records(decoder, bytes, &headers, error);
}

bool decoder_set_sensor(Decoder *decoder, int64_t width, int64_t height, LoomError *error)
{
    if (width < 0 || height < 0 || width > LOOM_MAX_SIDE || height > LOOM_MAX_SIDE)
        return loom_fail(error,
                         "it claims a sensor of %" PRId64 "x%" PRId64 "; the limit is %d a side",
                         width, height, LOOM_MAX_SIDE);
    if (width && height)
        decoder->facts.sensor = (LoomSensor){(int32_t)width, (int32_t)height};
    return true;
}

bool decoder_take_geometry(Decoder *decoder, const char *text, LoomError *error)
{
    char *rest = NULL;
    int64_t width = strtoll(text, &rest, 10);
    return *rest != 'x' || decoder_set_sensor(decoder, width, strtoll(rest + 1, NULL, 10), error);
}

static bool is_wanted_stream(const char *wanted, int index, const char *name)
{
    if (!wanted || !*wanted)
        return true;
    return isdigit((unsigned char)wanted[0]) && !wanted[1] ? wanted[0] - '0' == index
                                                           : strcasestr(name, wanted) != NULL;
}

bool decoder_offer_stream(Decoder *decoder, const char *name)
{
    RecordingFacts *facts = &decoder->facts;
    bool wanted =
        facts->stream < 0 && is_wanted_stream(decoder->options.stream, facts->stream_count, name);
    bool full = facts->stream_count == COUNT_OF(facts->stream_names);
    if (full && !wanted)
        return false;
    facts->stream_count += !full;
    int index = facts->stream_count - 1;
    char *listed = facts->stream_names[index];
    snprintf(listed, sizeof *facts->stream_names, "%s", name);
    for (; *listed; listed++)
        *listed = isprint((unsigned char)*listed) ? *listed : '?';
    facts->stream = wanted ? index : facts->stream;
    return wanted;
}

bool decoder_require_stream(const Decoder *decoder, LoomError *error)
{
    const RecordingFacts *facts = &decoder->facts;
    if (facts->stream >= 0)
        return true;
    if (!facts->stream_count)
        return loom_fail(error, "it has no stream of events");
    loom_fail(error, "it has no stream \"%.100s\", only", decoder->options.stream);
    for (int i = 0; i < facts->stream_count; i++) {
        size_t used = strlen(error->text);
        snprintf(error->text + used, sizeof error->text - used, "%s %d (%s)", i ? "," : "", i,
                 facts->stream_names[i]);
    }
    return false;
}

/*
 * Cameras with 10-bit converters store their values in 16 bits, unscaled. All of a file's frames
 * get one scale, so they count as such only if none has a larger value.
 */
static bool choose_shift(Decoder *decoder, const StoredFrame *frame, size_t row_bytes, int *shift,
                         LoomError *error)
{
    *shift = frame->bits ? frame->bits - 8 : frame->sample_bytes == 1 ? 0 : 8;
    if (frame->bits || frame->sample_bytes == 1 || decoder->frames_are_wide)
        return true;
    unsigned used = 0;
    for (int64_t y = 0; y < frame->height; y++)
        for (int64_t i = 0; i < frame->width * frame->channels; i++)
            used |= get_u16(frame->pixels + (size_t)y * row_bytes + 2 * i);
    decoder->frames_are_wide = used >> 10;
    if (decoder->frames_are_wide && decoder->frames_seem_narrow && !decoder->looking_ahead)
        return loom_fail(error, "a frame has more than the 10 bits of the earlier ones; read the "
                                "recording from a file, so that they can be scaled alike");
    decoder->frames_seem_narrow = !decoder->frames_are_wide;
    *shift = decoder->frames_are_wide ? 8 : 2;
    return true;
}

static void convert_row(const StoredFrame *frame, const uint8_t *from, int shift, uint8_t *to,
                        int channels)
{
    if (frame->channels == 1 && channels == 1 && frame->sample_bytes == 1) {
        memcpy(to, from, (size_t)frame->width);
        return;
    }
    NumberType type = {'u', (uint8_t)frame->sample_bytes, false};
    for (int64_t x = 0; x < frame->width; x++) {
        uint8_t rgb[3];
        for (int colour = 0; colour < 3; colour++) {
            int channel = frame->channels == 1 ? 0 : frame->blue_first ? 2 - colour : colour;
            const uint8_t *sample = from + (x * frame->channels + channel) * type.bytes;
            rgb[colour] = (uint8_t)(stored_integer(sample, type) >> shift);
        }
        if (channels == 3)
            memcpy(to + 3 * x, rgb, sizeof rgb);
        else
            to[x] = grey_of(rgb);
    }
}

static bool paint(Decoder *decoder, const StoredFrame *frame, size_t row_bytes, LoomError *error)
{
    RecordingFacts *facts = &decoder->facts;
    if (!facts->frame_size.width)
        facts->frame_size = (LoomSensor){(int32_t)frame->width, (int32_t)frame->height};
    if (!facts->frame_channels)
        facts->frame_channels = frame->channels == 1 ? 1 : 3;
    LoomSensor size = facts->frame_size;
    if (frame->x + frame->width > size.width || frame->y + frame->height > size.height)
        return loom_fail(error, "a frame reaches beyond the stream's size of %dx%d", size.width,
                         size.height);
    int channels = facts->frame_channels;
    size_t bytes = (size_t)size.width * (size_t)size.height * (size_t)channels;
    if (!decoder->canvas && !(decoder->canvas = arena_alloc(&decoder->arena, bytes, error)))
        return false;
    if (frame->width < size.width || frame->height < size.height)
        memset(decoder->canvas, 0, bytes);
    int shift = 0;
    if (!choose_shift(decoder, frame, row_bytes, &shift, error))
        return false;
    for (int64_t y = 0; y < frame->height; y++)
        convert_row(frame, frame->pixels + (size_t)y * row_bytes, shift,
                    decoder->canvas + ((frame->y + y) * size.width + frame->x) * channels,
                    channels);
    facts->frames_reduced += frame->sample_bytes > 1 || frame->channels > channels;
    return true;
}

static bool is_time(int64_t t)
{
    return t > -EVENT_MAX_TIME && t < EVENT_MAX_TIME;
}

bool decoder_take_frame(Decoder *decoder, const StoredFrame *frame, LoomError *error)
{
    decoder->facts.frames++;
    if (!decoder->options.frames || frame->t < decoder->frames_from)
        return true;
    if (MIN(frame->width, frame->height) < 1 || MIN(frame->x, frame->y) < 0 ||
        MAX(frame->width, frame->height) > LOOM_MAX_SIDE)
        return loom_fail(error, "a frame claims %" PRId64 "x%" PRId64 "; the limit is %d a side",
                         frame->width, frame->height, LOOM_MAX_SIDE);
    size_t used_bytes = (size_t)(frame->width * frame->channels * frame->sample_bytes);
    size_t row_bytes = MAX(frame->row_bytes, used_bytes);
    if (frame->bytes < (size_t)(frame->height - 1) * row_bytes + used_bytes)
        return loom_fail(error, "a frame has too few pixels for its size");
    if (!is_time(frame->t) || !is_time(frame->exposure_start) || !is_time(frame->exposure_end))
        return loom_fail(error, "a frame has an impossible time");
    if (!paint(decoder, frame, row_bytes, error))
        return false;
    decoder->frame =
        (RecordingFrame){frame->t, frame->exposure_start, frame->exposure_end, decoder->canvas};
    return true;
}

bool decoder_take_imu(Decoder *decoder, const LoomImu *sample, LoomError *error)
{
    if (sample->t < decoder->frames_from || sample->t >= decoder->samples_to)
        return true;
    decoder->facts.imu_samples++;
    if (!decoder->options.imu)
        return true;
    return is_time(sample->t) ? LIST_ADD(&decoder->imu, *sample, error)
                              : loom_fail(error, "an IMU sample has an impossible time");
}

bool decoder_take_trigger(Decoder *decoder, LoomTrigger trigger, LoomError *error)
{
    trigger.t += decoder->origin;
    if (trigger.t < decoder->frames_from || trigger.t >= decoder->samples_to)
        return true;
    decoder->facts.triggers++;
    if (!decoder->options.triggers)
        return true;
    return is_time(trigger.t) ? LIST_ADD(&decoder->triggers, trigger, error)
                              : loom_fail(error, "a trigger has an impossible time");
}

bool decoder_take_words(Decoder *decoder, EvtDecoding *decode, EvtState *state, Bytes *words,
                        size_t word_bytes, LoomEvents *events, size_t room, LoomError *error)
{
    LoomTrigger heard[2048];
    size_t count = words->count / word_bytes;
    bool selecting = decoder->frames_from > INT64_MIN || decoder->samples_to < INT64_MAX;
    bool hearing = (decoder->options.triggers || selecting) && decoder->frames_from < INT64_MAX;
    state->heard = hearing ? heard : NULL;
    state->triggers = 0;
    count = decode(state, words->at, hearing ? MIN(count, COUNT_OF(heard)) : count, events, room);
    state->heard = NULL;
    bytes_take(words, count * word_bytes);
    decoder->facts.triggers += hearing ? 0 : state->triggers;
    for (int64_t i = 0; hearing && i < state->triggers; i++) {
        if (!decoder_take_trigger(decoder, heard[i], error))
            return false;
    }
    return true;
}
