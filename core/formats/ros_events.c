#include "formats/ros_events.h"

#include "base/numbers.h"
#include "formats/kernels/ros_words.h"

enum {
    PACKED_EVENT_BYTES = 13,
    ALIGNED_EVENT_BYTES = 16,
    SHOWN_BYTES = 40,
};

static const struct {
    const char *name;
    size_t word_bytes;
} encodings[] = {
    [ROS_EVT3] = {"evt3", 2},        [ROS_MONO] = {"mono", 8},
    [ROS_LIBCAER] = {"libcaer", 8},  [ROS_LIBCAER_CMP] = {"libcaer_cmp", 2},
    [ROS_TRIGGERS] = {"trigger", 8},
};

static bool damaged(LoomError *error)
{
    return loom_fail(error, "a message of events is damaged");
}

static bool take_packet(RosEvents *pending, RosMessage *message, LoomError *error)
{
    ros_take_number(message, sizeof(uint64_t)); /* a sequence number */
    pending->base_ns = ros_take_number(message, sizeof(uint64_t));
    Bytes name = ros_take_text(message);
    bool big_endian = ros_take_number(message, 1);
    Bytes bytes = ros_take_bytes(message);
    if (!bytes.at)
        return damaged(error);
    size_t index = 0;
    while (index < COUNT_OF(encodings) && !bytes_are(name, encodings[index].name))
        index++;
    if (big_endian || index == COUNT_OF(encodings))
        return loom_fail(error,
                         "the packets' encoding \"%.*s\"%s is not supported, only evt3, mono, "
                         "libcaer, libcaer_cmp and trigger",
                         (int)MIN(name.count, SHOWN_BYTES), name.at,
                         big_endian ? ", big-endian," : "");
    if (bytes.count % encodings[index].word_bytes)
        return damaged(error);
    pending->encoding = (RosEncoding)index;
    pending->bytes = bytes;
    if (pending->encoding != ROS_EVT3)
        pending->words.high = pending->words.low = 0;
    return true;
}

bool ros_take_events(RosEvents *pending, RosKind kind, RosMessage message, LoomError *error)
{
    pending->started = pending->at_first = true;
    pending->stamp = ros_take_header(&message);
    pending->height = (int64_t)ros_take_number(&message, sizeof(uint32_t));
    pending->width = (int64_t)ros_take_number(&message, sizeof(uint32_t));
    if (kind != ROS_EVENT_ARRAY)
        return take_packet(pending, &message, error);
    size_t count = ros_take_number(&message, sizeof(uint32_t));
    size_t stride = message.origin ? ALIGNED_EVENT_BYTES : PACKED_EVENT_BYTES;
    pending->encoding = message.origin ? ROS_ALIGNED_EVENTS : ROS_PACKED_EVENTS;
    pending->bytes =
        bytes_take(&message.rest, count ? (count - 1) * stride + PACKED_EVENT_BYTES : 0);
    return message.rest.at || damaged(error);
}

static void give_array(RosEvents *pending, size_t stride, LoomEvents *events, size_t room)
{
    LoomEvents out = *events;
    size_t count = MIN(DIVIDE_UP(pending->bytes.count, stride), room - out.count);
    const uint8_t *event =
        bytes_take(&pending->bytes, MIN(count * stride, pending->bytes.count)).at;
    /* In CDR, each x but the first follows the last polarity closely, two bytes early. */
    size_t early = stride == ALIGNED_EVENT_BYTES ? 2 : 0, lead = pending->at_first ? 0 : early;
    for (; event && count; count--, event += stride, lead = early)
        append_event(&out, ros_microseconds(get_u64(event + 4)), get_u16(event - lead),
                     get_u16(event + 2 - lead), event[12]);
    *events = out;
}

/* To the nearest microsecond. */
static int64_t after_base(uint64_t base_ns, uint32_t nanoseconds)
{
    return (int64_t)((base_ns + nanoseconds + 500) / 1000);
}

static void give_mono(RosEvents *pending, LoomEvents *events, size_t room)
{
    size_t count = MIN(pending->bytes.count / 8, room - events->count);
    const uint8_t *words = bytes_take(&pending->bytes, 8 * count).at;
    PICK_KERNELS(ros_words)->mono(pending->base_ns, words, count, events);
}

/* Records as in AEDAT 3.1, whose counter of 31 bits may wrap within a message. */
static void give_libcaer(RosEvents *pending, LoomEvents *events, size_t room)
{
    LoomEvents out = *events;
    size_t count = MIN(pending->bytes.count / 8, room - out.count);
    const uint8_t *event = bytes_take(&pending->bytes, 8 * count).at;
    int64_t base = after_base(pending->base_ns, 0), counter = pending->words.high;
    for (; event && count; count--, event += 8) {
        uint32_t word = get_u32(event);
        counter = unwrap(counter, get_u32(event + 4) & INT32_MAX, 31);
        append_event(&out, base + counter, word >> 17, word >> 2 & 0x7FFF, word >> 1 & 1);
    }
    pending->words.high = counter;
    *events = out;
}

/* Words like EVT3's, with columns in place of rows. Each message counts time from its base. */
static void give_libcaer_cmp(RosEvents *pending, LoomEvents *events, size_t room)
{
    enum {
        TIME_HIGH,
        TIME_LOW,
        ADDR_X,
        ADDR_Y,
        VECT_BASE_Y,
        VECT_8,
    };
    LoomEvents out = *events;
    EvtState now = pending->words;
    int64_t base = after_base(pending->base_ns, 0);
    size_t used = 0;
    for (const Bytes bytes = pending->bytes; used < bytes.count && out.count + 8 <= room;
         used += 2) {
        unsigned word = get_u16(bytes.at + used), type = word >> 12, value = word & 4095;
        /* The commonest words take no branch: each is stored as an event, and few are kept. */
        now.high = type == TIME_HIGH ? value : now.high;
        now.low = type == TIME_LOW ? (int32_t)value : now.low;
        now.y = type == ADDR_X ? (int32_t)(value & 2047) : now.y;
        int64_t t = base + now.high * 4096 + now.low;
        append_event(&out, t, (unsigned)now.y, value & 2047, value >> 11);
        out.count -= type != ADDR_Y;
        if (type < VECT_BASE_Y)
            continue;
        if (type == VECT_BASE_Y)
            now.base = (int32_t)((value & 2047) | value >> 11 << 16);
        if (type != VECT_8)
            continue;
        for (unsigned mask = value & 255; mask; mask &= mask - 1)
            append_event(&out, t, (unsigned)now.y,
                         (now.base & 0xFFFF) + (unsigned)__builtin_ctz(mask), now.base >> 16);
        now.base += (now.base & 0xFFFF) < LOOM_MAX_SIDE ? 8 : 0;
    }
    bytes_take(&pending->bytes, used);
    pending->words = now;
    *events = out;
}

/* All but EVT3 and triggers, which need the decoder. */
static void give_plain(RosEvents *pending, LoomEvents *events, size_t room)
{
    if (pending->encoding == ROS_MONO)
        give_mono(pending, events, room);
    else if (pending->encoding == ROS_LIBCAER)
        give_libcaer(pending, events, room);
    else if (pending->encoding == ROS_LIBCAER_CMP)
        give_libcaer_cmp(pending, events, room);
    else
        give_array(pending,
                   pending->encoding == ROS_PACKED_EVENTS ? PACKED_EVENT_BYTES
                                                          : ALIGNED_EVENT_BYTES,
                   events, room);
    pending->at_first = false;
}

bool ros_give_events(Decoder *decoder, RosEvents *pending, LoomEvents *events, size_t room,
                     LoomError *error)
{
    if (pending->encoding == ROS_EVT3)
        return decoder_take_words(decoder, decoder->kernels->evt3, &pending->words, &pending->bytes,
                                  2, events, room, error);
    if (pending->encoding != ROS_TRIGGERS) {
        give_plain(pending, events, room);
        return true;
    }
    uint64_t word = bytes_take_number(&pending->bytes, sizeof word);
    LoomTrigger trigger = {after_base(pending->base_ns, (uint32_t)word), (uint16_t)(word >> 32),
                           (uint8_t)(word >> 48)};
    if (!(word >> 48 & ROS_OTHER_TRIGGER))
        trigger.kind = word >> 63 ? LOOM_RISING : LOOM_FALLING;
    return decoder_take_trigger(decoder, trigger, error);
}

bool ros_peek_time(const Decoder *decoder, const RosEvents *pending, int64_t *t)
{
    DecodingRoom room;
    LoomEvents events = decoding_room_events(&room);
    for (RosEvents copy = *pending;
         copy.bytes.count && copy.encoding != ROS_TRIGGERS && !events.count;) {
        if (copy.encoding == ROS_EVT3)
            bytes_take(&copy.bytes,
                       2 * decoder->kernels->evt3(&copy.words, copy.bytes.at, copy.bytes.count / 2,
                                                  &events, DECODING_MIN_ROOM));
        else
            give_plain(&copy, &events, 8);
    }
    *t = events.count ? room.t[0] : 0;
    return events.count;
}
