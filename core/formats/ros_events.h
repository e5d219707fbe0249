/* The events in ROS messages: arrays of dvs_msgs, and the encodings of event_camera_msgs. */
#ifndef FORMATS_ROS_EVENTS_H
#define FORMATS_ROS_EVENTS_H

#include "formats/ros_message.h"

typedef enum {
    ROS_EVT3,
    ROS_MONO,
    ROS_LIBCAER,
    ROS_LIBCAER_CMP,
    ROS_TRIGGERS,
    ROS_PACKED_EVENTS,  /* dvs_msgs in ROS 1 */
    ROS_ALIGNED_EVENTS, /* and in CDR */
} RosEncoding;

/*
 * A trigger's word is laid out as an event's in `mono`, with its edge as the polarity. evloom keeps
 * the channel in place of x, and a kind that is no edge, with this bit, in place of y.
 */
enum {
    ROS_OTHER_TRIGGER = 1 << 8
};

/* The messages of one topic, the latest of which is being given. It starts zeroed. */
typedef struct {
    bool started;
    RosEncoding encoding;
    int64_t stamp, width, height;
    uint64_t base_ns;
    Bytes bytes;    /* still to be given */
    bool at_first;  /* of the message's events */
    EvtState words; /* of evt3; libcaer_cmp has x in `y`, and libcaer its counter in `high` */
} RosEvents;

/* The message must last until its events have been given. */
bool ros_take_events(RosEvents *pending, RosKind kind, RosMessage message, LoomError *error);

bool ros_give_events(Decoder *decoder, RosEvents *pending, LoomEvents *events, size_t room,
                     LoomError *error);

/* The time of the next event, which stays pending. False if the message has no more. */
bool ros_peek_time(const Decoder *decoder, const RosEvents *pending, int64_t *t);

#endif
