/* The ROS messages that event cameras send, as ROS 1 packs them or ROS 2 does in CDR. */
#ifndef FORMATS_ROS_MESSAGE_H
#define FORMATS_ROS_MESSAGE_H

#include "formats/bytes.h"
#include "formats/decoder.h"

enum {
    CDR_HEADER_BYTES = 4
};

typedef enum {
    ROS_OTHER,
    ROS_EVENT_ARRAY,
    ROS_EVENT_PACKET,
    ROS_COMPRESSED_IMAGE, /* which is only counted */
    ROS_IMAGE,
    ROS_IMU,
    ROS_CAMERA_INFO,
    ROS_TRIGGER,
    ROS_TRIGGER_PACKET, /* an EventPacket on a topic of triggers */
} RosKind;

/* `type` is such as "sensor_msgs/Imu" or "sensor_msgs/msg/Imu". */
RosKind ros_kind(Bytes type);

/* What is left of a message. `rest.at` becomes NULL if it is too short. */
typedef struct {
    Bytes rest;
    const uint8_t *origin; /* from which CDR aligns its numbers; NULL in ROS 1 */
} RosMessage;

bool ros_message_begin(RosMessage *message, Bytes bytes, bool cdr, LoomError *error);

uint64_t ros_take_number(RosMessage *message, size_t bytes);

/* Takes a count and that many bytes, as both ROS 1's records and its messages have them. */
static inline Bytes ros_take_counted(Bytes *bytes)
{
    return bytes_take(bytes, bytes_take_number(bytes, sizeof(uint32_t)));
}

Bytes ros_take_bytes(RosMessage *message);

/* Without CDR's NUL at its end. */
Bytes ros_take_text(RosMessage *message);

/* Copies as much as fits, with ? for what cannot be printed. */
void ros_show_text(Bytes text, char *shown, size_t room);

/* Seconds in the low half and nanoseconds in the high one, to the nearest microsecond. */
static inline int64_t ros_microseconds(uint64_t time)
{
    return (int64_t)((uint32_t)time * UINT64_C(1000000) + ((time >> 32) + 500) / 1000);
}

/* Takes a std_msgs/Header, and gives its time stamp. */
int64_t ros_take_header(RosMessage *message);

/* These take what follows the header, and are given the time. */
bool ros_take_image(Decoder *decoder, RosMessage message, int64_t t, LoomError *error);
bool ros_take_imu(Decoder *decoder, RosMessage message, int64_t t, LoomError *error);

/* Counts an image that cannot be read, and notes why. It never fails. */
bool ros_pass_over_image(Decoder *decoder, Bytes encoding);

/* Keeps the first that has a calibration. */
bool ros_take_camera_info(Decoder *decoder, RosMessage message, LoomError *error);

/* iniVation's, which has no header. */
bool ros_take_trigger(Decoder *decoder, RosMessage message, LoomError *error);

#endif
