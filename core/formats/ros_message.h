/* The ROS 1 messages that event cameras send. */
#ifndef FORMATS_ROS_MESSAGE_H
#define FORMATS_ROS_MESSAGE_H

#include "formats/bytes.h"
#include "formats/decoder.h"

typedef enum {
    ROS_OTHER,
    ROS_EVENT_ARRAY,
    ROS_EVENT_PACKET,
    ROS_IMAGE,
    ROS_IMU,
} RosKind;

/* The messages of one topic, the latest of which is being given. It starts zeroed. */
typedef struct {
    bool started;
    RosKind kind;
    int64_t width, height;
    Bytes bytes; /* still to be given */
    EvtState words;
} RosEvents;

RosKind ros_kind(Bytes type);

/* Takes a count and that many elements, and gives the elements. */
static inline Bytes ros_take_array(Bytes *bytes, size_t element_bytes)
{
    return bytes_take(bytes, bytes_take_number(bytes, sizeof(uint32_t)) * element_bytes);
}

/* The message must last until its events have been given. */
bool ros_take_events(RosEvents *pending, RosKind kind, Bytes message, LoomError *error);

void ros_give_events(Decoder *decoder, RosEvents *pending, LoomEvents *events, size_t room);

bool ros_take_image(Decoder *decoder, Bytes message, LoomError *error);

#endif
