#include "formats/ros_message.h"

#include <ctype.h>
#include <math.h>

#include "base/numbers.h"

RosKind ros_kind(Bytes type)
{
    static const struct {
        const char *package, *name;
        RosKind kind;
    } types[] = {
        {"dvs_msgs/", "EventArray", ROS_EVENT_ARRAY},
        {"dv_ros_msgs/", "EventArray", ROS_EVENT_ARRAY},
        {"dv_ros2_msgs/", "EventArray", ROS_EVENT_ARRAY},
        {"prophesee_event_msgs/", "EventArray", ROS_EVENT_ARRAY},
        {"event_camera_msgs/", "EventPacket", ROS_EVENT_PACKET},
        {"event_array_msgs/", "EventArray", ROS_EVENT_PACKET},
        {"dv_ros_msgs/", "Trigger", ROS_TRIGGER},
        {"dv_ros2_msgs/", "Trigger", ROS_TRIGGER},
        {"sensor_msgs/", "CompressedImage", ROS_COMPRESSED_IMAGE},
        {"sensor_msgs/", "Image", ROS_IMAGE},
        {"sensor_msgs/", "Imu", ROS_IMU},
        {"sensor_msgs/", "CameraInfo", ROS_CAMERA_INFO},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        Bytes name = type;
        if (!bytes_are(bytes_take(&name, strlen(types[i].package)), types[i].package))
            continue;
        Bytes rest = name;
        if (bytes_are(bytes_are(bytes_take(&rest, strlen("msg/")), "msg/") ? rest : name,
                      types[i].name))
            return types[i].kind;
    }
    return ROS_OTHER;
}

bool ros_message_begin(RosMessage *message, Bytes bytes, bool cdr, LoomError *error)
{
    Bytes header = bytes_take(&bytes, cdr ? CDR_HEADER_BYTES : 0);
    *message = (RosMessage){.rest = bytes, .origin = cdr ? bytes.at : NULL};
    return !cdr || (header.at && header.at[0] == 0 && header.at[1] == 1) ||
           loom_fail(error, "a message is not in little-endian CDR");
}

uint64_t ros_take_number(RosMessage *message, size_t bytes)
{
    if (message->origin && message->rest.at)
        bytes_take(&message->rest, (size_t)(message->origin - message->rest.at) & (bytes - 1));
    return bytes_take_number(&message->rest, bytes);
}

Bytes ros_take_bytes(RosMessage *message)
{
    return bytes_take(&message->rest, ros_take_number(message, sizeof(uint32_t)));
}

Bytes ros_take_text(RosMessage *message)
{
    Bytes text = ros_take_bytes(message);
    text.count -= message->origin && text.count;
    return text;
}

static int64_t take_time(RosMessage *message)
{
    uint64_t seconds = ros_take_number(message, sizeof(uint32_t));
    return ros_microseconds(seconds | ros_take_number(message, sizeof(uint32_t)) << 32);
}

int64_t ros_take_header(RosMessage *message)
{
    if (!message->origin)
        ros_take_number(message, sizeof(uint32_t)); /* the sequence number */
    int64_t stamp = take_time(message);
    ros_take_text(message); /* the name of a coordinate frame */
    return stamp;
}

void ros_show_text(Bytes text, char *shown, size_t room)
{
    size_t count = MIN(text.count, room - 1);
    for (size_t i = 0; i < count; i++)
        shown[i] = (char)(isprint(text.at[i]) ? text.at[i] : '?');
    shown[count] = '\0';
}

static void take_doubles(RosMessage *message, double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = ros_take_number(message, sizeof bits);
        memcpy(&values[i], &bits, sizeof bits);
    }
}

/* Takes three numbers and their covariance, which begins with -1 if they are not given. */
static void take_vector(RosMessage *message, double *vector)
{
    double covariance[9];
    take_doubles(message, vector, 3);
    take_doubles(message, covariance, COUNT_OF(covariance));
    if (*covariance == -1)
        vector[0] = vector[1] = vector[2] = NAN;
}

bool ros_take_camera_info(Decoder *decoder, RosMessage message, LoomError *error)
{
    LoomCameraInfo found = {0};
    ros_take_header(&message);
    uint64_t height = ros_take_number(&message, sizeof(uint32_t));
    uint64_t width = ros_take_number(&message, sizeof(uint32_t));
    ros_show_text(ros_take_text(&message), found.model, sizeof found.model);
    size_t count = ros_take_number(&message, sizeof(uint32_t));
    take_doubles(&message, found.distortion, MIN(count, COUNT_OF(found.distortion)));
    take_doubles(&message, found.k, COUNT_OF(found.k));
    take_doubles(&message, found.r, COUNT_OF(found.r));
    take_doubles(&message, found.p, COUNT_OF(found.p));
    if (!message.rest.at || count > COUNT_OF(found.distortion) || MAX(width, height) > INT32_MAX)
        return loom_fail(error, "a message of camera info is damaged");
    found.size = (LoomSensor){(int32_t)width, (int32_t)height};
    found.distortion_count = (int)count;
    if (!decoder->facts.calibration.size.width && found.k[0] > 0)
        decoder->facts.calibration = found;
    return true;
}

bool ros_take_imu(Decoder *decoder, RosMessage message, int64_t t, LoomError *error)
{
    LoomImu sample = {.t = t, .magnetic = {NAN, NAN, NAN}, .temperature = NAN};
    ros_take_number(&message, sizeof(double)); /* an orientation has four */
    take_vector(&message, sample.rotation);
    take_vector(&message, sample.rotation);
    take_vector(&message, sample.acceleration);
    return message.rest.at ? decoder_take_imu(decoder, &sample, error)
                           : loom_fail(error, "a message of an IMU is damaged");
}

bool ros_take_trigger(Decoder *decoder, RosMessage message, LoomError *error)
{
    LoomTrigger trigger = {.kind = (int8_t)ros_take_number(&message, 1)};
    trigger.t = take_time(&message);
    return message.rest.at ? decoder_take_trigger(decoder, trigger, error)
                           : loom_fail(error, "a message of a trigger is damaged");
}

bool ros_pass_over_image(Decoder *decoder, Bytes encoding)
{
    RecordingFacts *facts = &decoder->facts;
    ros_show_text(encoding, facts->unread_images, sizeof facts->unread_images);
    facts->frames++;
    return true;
}

bool ros_take_image(Decoder *decoder, RosMessage message, int64_t t, LoomError *error)
{
    static const struct {
        const char *name;
        int channels, sample_bytes;
    } encodings[] = {{"mono8", 1, 1}, {"8UC1", 1, 1}, {"mono16", 1, 2}, {"rgb8", 3, 1},
                     {"bgr8", 3, 1},  {"8UC3", 3, 1}, {"rgba8", 4, 1},  {"bgra8", 4, 1}};
    StoredFrame frame = {.t = t, .exposure_start = t, .exposure_end = t};
    frame.height = (int64_t)ros_take_number(&message, sizeof(uint32_t));
    frame.width = (int64_t)ros_take_number(&message, sizeof(uint32_t));
    Bytes encoding = ros_take_text(&message);
    bool big_endian = ros_take_number(&message, 1);
    frame.row_bytes = ros_take_number(&message, sizeof(uint32_t));
    Bytes pixels = ros_take_bytes(&message);
    if (!message.rest.at)
        return loom_fail(error, "a message with an image is damaged");
    frame.pixels = pixels.at;
    frame.bytes = pixels.count;
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        if (!bytes_are(encoding, encodings[i].name) ||
            (big_endian && encodings[i].sample_bytes > 1))
            continue;
        frame.channels = encodings[i].channels;
        frame.sample_bytes = encodings[i].sample_bytes;
        frame.blue_first = encodings[i].name[0] != 'r';
    }
    return frame.channels ? decoder_take_frame(decoder, &frame, error)
                          : ros_pass_over_image(decoder, encoding);
}
