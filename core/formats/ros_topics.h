/* The topics of a bag of any kind: which are read, and on what clock. */
#ifndef FORMATS_ROS_TOPICS_H
#define FORMATS_ROS_TOPICS_H

#include "formats/ros_events.h"

enum {
    ROS_MAX_CONNECTIONS = 256
};

typedef struct {
    RosKind kind;
    char name[128];
} RosTopic;

typedef struct {
    uint64_t id;
    bool cdr;
    const RosTopic *topic;
} RosConnection;

/* How far the stamps of the messages run ahead of the events' own clock. */
typedef struct {
    bool known;
    int64_t lead, at; /* and the events' time when that was so */
} RosClock;

/* Zeroed, there are none. Only those of a kind that matters are kept. */
typedef struct {
    RosTopic topics[ROS_MAX_CONNECTIONS];
    RosConnection connections[ROS_MAX_CONNECTIONS]; /* of the file that is open */
    int topic_count, connection_count;
    const RosTopic *events, *images, *imu, *triggers, *camera_info;
    RosClock clock;
    RosEvents pending;
} RosTopics;

/* A connection that is known already is passed over. */
bool ros_add_connection(Decoder *decoder, RosTopics *topics, uint64_t id, Bytes name, RosKind kind,
                        bool cdr, LoomError *error);

/* Fails for a name in the option `topics` that is not being read. */
bool ros_check_named_topics(const Decoder *decoder, LoomError *error);

/* NULL unless its messages are read. */
const RosConnection *ros_wanted_connection(const RosTopics *topics, uint64_t id);

/* Events become pending, and the bytes must last until they have been given. */
bool ros_take_message(Decoder *decoder, RosTopics *topics, const RosConnection *connection,
                      Bytes bytes, LoomError *error);

#endif
