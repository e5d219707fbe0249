/* What a container of ROS messages implements, so that bag.c can read it as a recording. */
#ifndef FORMATS_BAG_H
#define FORMATS_BAG_H

#include "formats/ros_topics.h"
#include "formats/unpacker.h"

typedef struct {
    Decoder *decoder;
    RosTopics topics;
    void *state;  /* the container's own; zeroed before `open` */
    bool indexed; /* all of this file's connections are known */
    Unpacker unpacker;
    Packer message_packer;
} Bag;

typedef struct {
    const char *name;
    const char *magic;
    size_t state_size;

    /* Adds the connections that the file has an index of, and stands at its first record. */
    bool (*open)(Bag *bag, LoomError *error);

    /* Takes one record, or ends the decoder. */
    bool (*next)(Bag *bag, LoomError *error);

    /* As a format's. */
    bool (*jump)(Bag *bag, double fraction, LoomError *error);

    /* Optional. Called if `open` was, even if that failed. */
    void (*close)(Bag *bag);
} BagContainer;

extern const BagContainer rosbag_container, mcap_container, db3_container;

/* Passes over a message that is not wanted. The bytes must last until the next record is taken. */
bool bag_take_message(Bag *bag, uint64_t connection, Bytes bytes, LoomError *error);

#endif
