#include "picture/video_end.h"

#include "base/numbers.h"

#define TORN "a frame is incomplete"

enum {
    OGG_HEADER_BYTES = 27,
    OGG_MOST_PAGE_BYTES = OGG_HEADER_BYTES + 255 + 255 * 255,
    OGG_END_OF_STREAM = 4,
    TS_SYNC = 0x47,
    TS_HAS_PAYLOAD = 0x10,
    TS_HAS_ADAPTATION = 0x20,
    TS_HAS_CLOCK = 0x10,
    TS_CLOCK_BYTES = 6,
};

typedef struct {
    uint8_t at[OGG_MOST_PAGE_BYTES];
    int count;
} Tail;

/* A whole Ogg file ends in a page that has the flag for the end of a stream. */
static bool has_last_page(const Tail *tail)
{
    for (int at = tail->count - OGG_HEADER_BYTES; at >= 0; at--) {
        if (memcmp(tail->at + at, "OggS", 5) != 0)
            continue;
        int lengths = at + OGG_HEADER_BYTES, segments = tail->at[lengths - 1];
        int end = lengths + segments;
        for (int i = lengths; i < MIN(lengths + segments, tail->count); i++)
            end += tail->at[i];
        return tail->at[at + 5] & OGG_END_OF_STREAM && end <= tail->count;
    }
    return false;
}

/* MPEG-TS has packets of 188 bytes. M2TS puts a time before each, and DVB parity after it. */
typedef struct {
    int bytes, lead;
} TsFraming;

static bool ends_in_whole_packets(const Tail *tail, TsFraming framing)
{
    for (int back = framing.bytes; back <= MIN(tail->count, 3 * framing.bytes);
         back += framing.bytes)
        if (tail->at[tail->count - back + framing.lead] != TS_SYNC)
            return false;
    return tail->count >= framing.bytes;
}

/* The packet in which a frame ends is padded, unless the frame happens to fill it. */
static bool is_padded(const uint8_t *packet)
{
    int length = packet[4], flags = packet[5];
    return packet[3] & TS_HAS_ADAPTATION &&
           (!length || !flags || length > 1 + (flags & TS_HAS_CLOCK ? TS_CLOCK_BYTES : 0));
}

static bool has_padded_end(const Tail *tail, TsFraming framing, int id)
{
    for (int back = framing.bytes; back <= tail->count; back += framing.bytes) {
        const uint8_t *packet = tail->at + tail->count - back + framing.lead;
        if (((packet[1] & 0x1F) << 8 | packet[2]) == id && packet[3] & TS_HAS_PAYLOAD)
            return is_padded(packet);
    }
    return true;
}

static const char *torn_transport_stream(const Tail *tail, const AVStream *stream)
{
    static const TsFraming framings[] = {{188, 0}, {192, 4}, {204, 0}};
    /* Other decoders nearly always notice a short frame, and are spared a false alarm. */
    bool unnoticed = stream->codecpar->codec_id == AV_CODEC_ID_HEVC;
    for (size_t i = 0; i < COUNT_OF(framings); i++)
        if (ends_in_whole_packets(tail, framings[i]))
            return unnoticed && !has_padded_end(tail, framings[i], stream->id)
                       ? "its last frame seems incomplete"
                       : NULL;
    return TORN;
}

const char *video_torn_end(const Libav *av, const AVFormatContext *demuxer, const AVStream *stream,
                           int64_t end_byte)
{
    AVIOContext *file = demuxer->pb;
    int64_t size = file ? av->avio_size(file) : 0;
    Tail tail = {.count = (int)MIN(size, (int64_t)sizeof tail.at)};
    if (size <= 0 || av->avio_seek(file, size - tail.count, SEEK_SET) < 0 ||
        av->avio_read(file, tail.at, tail.count) != tail.count)
        return NULL; /* it cannot be told */
    if (libav_is_format(demuxer, "mpegts"))
        return torn_transport_stream(&tail, stream);
    bool torn = (libav_is_format(demuxer, "ogg") && !has_last_page(&tail)) ||
                (libav_is_format(demuxer, "nut") && end_byte >= size) || /* it lacks its index */
                (libav_is_format(demuxer, "gif") && tail.at[tail.count - 1] != ';') ||
                (libav_is_format(demuxer, "yuv4mpegpipe") && end_byte < size);
    return torn ? TORN : NULL;
}
