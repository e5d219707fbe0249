#include "formats/ros_message.h"

#include "base/numbers.h"

enum {
    ROS_EVENT_BYTES = 13,
    SHOWN_BYTES = 40,
};

RosKind ros_kind(Bytes type)
{
    static const struct {
        const char *type;
        RosKind kind;
    } types[] = {
        {"dvs_msgs/EventArray", ROS_EVENT_ARRAY},
        {"dv_ros_msgs/EventArray", ROS_EVENT_ARRAY},
        {"prophesee_event_msgs/EventArray", ROS_EVENT_ARRAY},
        {"event_camera_msgs/EventPacket", ROS_EVENT_PACKET},
        {"event_array_msgs/EventArray", ROS_EVENT_PACKET},
        {"sensor_msgs/Image", ROS_IMAGE},
        {"sensor_msgs/Imu", ROS_IMU},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (bytes_are(type, types[i].type))
            return types[i].kind;
    }
    return ROS_OTHER;
}

static int64_t microseconds(uint64_t time)
{
    return (int64_t)((uint32_t)time * UINT64_C(1000000) + ((time >> 32) + 500) / 1000);
}

/* Takes what all these messages begin with, and gives their time stamp. */
static int64_t take_header(Bytes *message, int64_t *width, int64_t *height)
{
    bytes_take(message, sizeof(uint32_t)); /* the sequence number */
    int64_t stamp = microseconds(bytes_take_number(message, sizeof(uint64_t)));
    ros_take_array(message, 1); /* the name of a coordinate frame */
    *height = (int64_t)bytes_take_number(message, sizeof(uint32_t));
    *width = (int64_t)bytes_take_number(message, sizeof(uint32_t));
    return stamp;
}

bool ros_take_events(RosEvents *pending, RosKind kind, Bytes message, LoomError *error)
{
    pending->started = true;
    pending->kind = kind;
    take_header(&message, &pending->width, &pending->height);
    if (kind == ROS_EVENT_PACKET) {
        bytes_take(&message, 2 * sizeof(uint64_t)); /* a sequence number and an unused time base */
        Bytes encoding = ros_take_array(&message, 1);
        bool big_endian = bytes_take_number(&message, 1);
        if (message.at && (big_endian || !bytes_are(encoding, "evt3")))
            return loom_fail(error, "the packets' encoding \"%.*s\"%s is not supported, only evt3",
                             (int)MIN(encoding.count, SHOWN_BYTES), encoding.at,
                             big_endian ? ", big-endian," : "");
    }
    pending->bytes = ros_take_array(&message, kind == ROS_EVENT_ARRAY ? ROS_EVENT_BYTES : 1);
    return (message.at && (kind == ROS_EVENT_ARRAY || pending->bytes.count % 2 == 0)) ||
           loom_fail(error, "a message of events is damaged");
}

void ros_give_events(Decoder *decoder, RosEvents *pending, LoomEvents *events, size_t room)
{
    Bytes *bytes = &pending->bytes;
    if (pending->kind == ROS_EVENT_PACKET) {
        pending->words.triggers = 0;
        bytes_take(bytes, 2 * decoder->kernels->evt3(&pending->words, bytes->at, bytes->count / 2,
                                                     events, room));
        decoder->facts.triggers += pending->words.triggers;
        return;
    }
    LoomEvents out = *events;
    size_t count = MIN(bytes->count / ROS_EVENT_BYTES, room - out.count);
    const uint8_t *event = bytes_take(bytes, count * ROS_EVENT_BYTES).at;
    for (; event && count; count--, event += ROS_EVENT_BYTES)
        append_event(&out, microseconds(get_u64(event + 4)), get_u16(event), get_u16(event + 2),
                     event[12]);
    *events = out;
}

bool ros_take_image(Decoder *decoder, Bytes message, LoomError *error)
{
    static const struct {
        const char *name;
        int channels, sample_bytes;
    } encodings[] = {{"mono8", 1, 1}, {"8UC1", 1, 1},  {"mono16", 1, 2}, {"rgb8", 3, 1},
                     {"bgr8", 3, 1},  {"rgba8", 4, 1}, {"bgra8", 4, 1}};
    StoredFrame frame = {0};
    frame.t = take_header(&message, &frame.width, &frame.height);
    frame.exposure_start = frame.exposure_end = frame.t;
    Bytes encoding = ros_take_array(&message, 1);
    bool big_endian = bytes_take_number(&message, 1);
    frame.row_bytes = bytes_take_number(&message, sizeof(uint32_t));
    Bytes pixels = ros_take_array(&message, 1);
    if (!message.at)
        return loom_fail(error, "a message with an image is damaged");
    frame.pixels = pixels.at;
    frame.bytes = pixels.count;
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        if (!bytes_are(encoding, encodings[i].name) ||
            (big_endian && encodings[i].sample_bytes > 1))
            continue;
        frame.channels = encodings[i].channels;
        frame.sample_bytes = encodings[i].sample_bytes;
        frame.blue_first = encodings[i].name[0] == 'b';
    }
    if (!frame.channels && decoder->options.frames)
        return loom_fail(error, "the images' encoding \"%.*s\" is not supported",
                         (int)MIN(encoding.count, SHOWN_BYTES), encoding.at);
    return decoder_take_frame(decoder, &frame, error);
}
