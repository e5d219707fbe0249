#include "formats/ros_topics.h"

#include <stdlib.h>

#include "base/extension.h"
#include "base/numbers.h"

enum {
    /* Stamps within this of the events' times are on their clock. A larger change is a reset. */
    SAME_CLOCK_US = 1000000,
    /* Stamps jitter far more than two clocks drift, so the lead follows them this slowly. */
    SLEW_DIVISOR = 1000,
};

/* What belongs to a camera shares most of its topic. Its images are raw rather than rendered. */
static size_t kinship(const RosTopic *topic, const RosTopic *events)
{
    if (topic->kind == ROS_COMPRESSED_IMAGE)
        return 0;
    size_t shared = 0;
    while (events->name[shared] && events->name[shared] == topic->name[shared])
        shared++;
    return 1 + 2 * shared + (strstr(topic->name, "image_raw") != NULL);
}

static bool has_named_topics(const Decoder *decoder)
{
    return decoder->options.topics && *decoder->options.topics;
}

/* Takes the next name from a list with commas. */
static Bytes take_name(const char **list)
{
    Bytes name = {(const uint8_t *)*list, strcspn(*list, ",")};
    *list += name.count + ((*list)[name.count] == ',');
    return name;
}

/* Another camera's calibration would be worse than none. */
static bool may_accompany(const Decoder *decoder, const RosTopic *topic, const RosTopic *events)
{
    if (has_named_topics(decoder)) {
        for (const char *list = decoder->options.topics; *list;)
            if (bytes_are(take_name(&list), topic->name))
                return true;
        return false;
    }
    size_t folder = (size_t)(basename(events->name) - events->name);
    return topic->kind != ROS_CAMERA_INFO || (basename(topic->name) == topic->name + folder &&
                                              strncmp(topic->name, events->name, folder) == 0);
}

static void choose_companions(Decoder *decoder, RosTopics *self)
{
    const RosTopic **places[] = {&self->images, &self->imu, &self->camera_info, &self->triggers};
    for (const RosTopic *topic = self->topics; topic < self->topics + self->topic_count; topic++) {
        if (topic->kind <= ROS_EVENT_PACKET || !may_accompany(decoder, topic, self->events))
            continue;
        size_t place = MIN(MAX(topic->kind, ROS_IMAGE), ROS_TRIGGER) - ROS_IMAGE;
        const RosTopic **chosen = places[place];
        if (!*chosen || kinship(topic, self->events) > kinship(*chosen, self->events))
            *chosen = topic;
        decoder->facts.topics[place] = (*chosen)->name;
    }
}

bool ros_check_named_topics(const Decoder *decoder, LoomError *error)
{
    for (const char *list = has_named_topics(decoder) ? decoder->options.topics : ""; *list;) {
        Bytes name = take_name(&list);
        bool read = bytes_are(name, "none");
        for (size_t i = 0; i < COUNT_OF(decoder->facts.topics); i++)
            read |= decoder->facts.topics[i] && bytes_are(name, decoder->facts.topics[i]);
        if (!read)
            return loom_fail(error,
                             "it has no topic \"%.*s\" of images, IMU, triggers or camera info, or "
                             "two of one kind are named",
                             (int)MIN(name.count, 200), name.at);
    }
    return true;
}

static const RosTopic *find_topic(Decoder *decoder, RosTopics *self, Bytes name, RosKind kind)
{
    RosTopic added = {.kind = kind};
    ros_show_text(name, added.name, sizeof added.name);
    if (kind == ROS_EVENT_PACKET && has_extension(added.name, "trigger|triggers"))
        added.kind = ROS_TRIGGER_PACKET;
    RosTopic *topic = self->topics;
    for (; topic < self->topics + self->topic_count; topic++) {
        if (topic->kind == added.kind && strcmp(topic->name, added.name) == 0)
            return topic;
    }
    if (self->topic_count == ROS_MAX_CONNECTIONS)
        return NULL;
    self->topics[self->topic_count++] = added;
    if (added.kind <= ROS_EVENT_PACKET && decoder_offer_stream(decoder, added.name))
        self->events = topic;
    if (self->events)
        choose_companions(decoder, self);
    return topic;
}

static const RosConnection *find_connection(const RosTopics *self, uint64_t id)
{
    for (int i = 0; i < self->connection_count; i++) {
        if (self->connections[i].id == id)
            return &self->connections[i];
    }
    return NULL;
}

bool ros_add_connection(Decoder *decoder, RosTopics *self, uint64_t id, Bytes name, RosKind kind,
                        bool cdr, LoomError *error)
{
    if (kind == ROS_OTHER || !name.at || find_connection(self, id))
        return true;
    const RosTopic *topic = find_topic(decoder, self, name, kind);
    if (!topic || self->connection_count == ROS_MAX_CONNECTIONS)
        return loom_fail(error, "it has more connections than the limit of %d",
                         ROS_MAX_CONNECTIONS);
    self->connections[self->connection_count++] = (RosConnection){id, cdr, topic};
    return true;
}

const RosConnection *ros_wanted_connection(const RosTopics *self, uint64_t id)
{
    const RosConnection *connection = find_connection(self, id);
    const RosTopic *topic = connection ? connection->topic : NULL;
    return topic == self->events || topic == self->images || topic == self->imu ||
                   topic == self->triggers || topic == self->camera_info
               ? connection
               : NULL;
}

/* A message's stamp is ROS's time for its first event. EVT3 always has a clock of its own. */
static void follow_clock(const Decoder *decoder, RosTopics *self)
{
    int64_t t = 0, stamp = self->pending.stamp;
    if (!ros_peek_time(decoder, &self->pending, &t))
        return;
    bool own = self->pending.encoding == ROS_EVT3 || llabs(stamp - t) > SAME_CLOCK_US;
    int64_t lead = own && stamp ? stamp - t : 0;
    RosClock *clock = &self->clock;
    int64_t most = MAX(t - clock->at, 0) / SLEW_DIVISOR;
    if (!clock->known || llabs(lead - clock->lead) > SAME_CLOCK_US)
        *clock = (RosClock){.known = true, .lead = lead, .at = t};
    else if (most)
        *clock = (RosClock){true, clock->lead + MAX(-most, MIN(lead - clock->lead, most)), t};
}

/* A stamp that is nearer to the events' times than to their stamps is on their clock already. */
static int64_t on_events_clock(const RosClock *clock, int64_t stamp)
{
    bool already = llabs(clock->lead) > SAME_CLOCK_US &&
                   llabs(stamp - clock->at) < llabs(stamp - clock->at - clock->lead);
    return already ? stamp : stamp - clock->lead;
}

static bool take_trigger_packet(Decoder *decoder, RosMessage message, LoomError *error)
{
    RosEvents packet = {0};
    if (!ros_take_events(&packet, ROS_TRIGGER_PACKET, message, error))
        return false;
    while (packet.encoding == ROS_TRIGGERS && packet.bytes.count) {
        if (!ros_give_events(decoder, &packet, &(LoomEvents){0}, 0, error))
            return false;
    }
    return true;
}

bool ros_take_message(Decoder *decoder, RosTopics *self, const RosConnection *connection,
                      Bytes bytes, LoomError *error)
{
    RosKind kind = connection->topic->kind;
    RosMessage message;
    if (!ros_message_begin(&message, bytes, connection->cdr, error))
        return false;
    if (kind == ROS_COMPRESSED_IMAGE) {
        ros_take_header(&message);
        return ros_pass_over_image(decoder, ros_take_text(&message));
    }
    if (kind == ROS_CAMERA_INFO)
        return ros_take_camera_info(decoder, message, error);
    if (kind == ROS_TRIGGER)
        return ros_take_trigger(decoder, message, error);
    if (kind == ROS_TRIGGER_PACKET)
        return take_trigger_packet(decoder, message, error);
    if (kind == ROS_IMAGE || kind == ROS_IMU) {
        int64_t t = on_events_clock(&self->clock, ros_take_header(&message));
        return (kind == ROS_IMAGE ? ros_take_image : ros_take_imu)(decoder, message, t, error);
    }
    if (!ros_take_events(&self->pending, kind, message, error))
        return false;
    if (!self->clock.known || (decoder->options.frames && self->images) ||
        (decoder->options.imu && self->imu))
        follow_clock(decoder, self);
    return true;
}
