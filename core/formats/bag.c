/* Reads ROS bags: one file of any container, or the files of a bag's folder in turn. */
#include "formats/bag.h"

#include "base/numbers.h"
#include "formats/parts.h"

#define ZSTD_MAGIC "\x28\xB5\x2F\xFD"

typedef struct {
    Bag bag;
    const BagContainer *container; /* of the file that is open, or NULL */
    size_t part;
    RosClock first_clock;
    bool can_jump;
} BagReader;

static const BagContainer *const containers[] = {&rosbag_container, &mcap_container,
                                                 &db3_container};

static const BagContainer *find_container(const Source *source)
{
    for (size_t i = 0; i < COUNT_OF(containers); i++) {
        if (source_starts_with(source, containers[i]->magic))
            return containers[i];
    }
    return NULL;
}

static bool recognises(const Decoder *decoder)
{
    return decoder->parts.count || find_container(&decoder->source);
}

bool bag_take_message(Bag *bag, uint64_t id, Bytes bytes, LoomError *error)
{
    const RosConnection *connection = ros_wanted_connection(&bag->topics, id);
    if (!connection)
        return true;
    /* rosbag2 can compress each message, and none in CDR begins so. */
    if (connection->cdr && bytes_are(bytes_take(&(Bytes){bytes.at, bytes.count}, 4), ZSTD_MAGIC)) {
        bag->decoder->facts.compression = packing_name(PACKING_ZSTD);
        if (!packer_unpack(&bag->message_packer, PACKING_ZSTD, &bytes, error))
            return false;
    }
    return ros_take_message(bag->decoder, &bag->topics, connection, bytes, error);
}

static void close_container(BagReader *self)
{
    if (self->container && self->container->close)
        self->container->close(&self->bag);
    self->container = NULL;
}

static bool open_container(Decoder *decoder, LoomError *error)
{
    BagReader *self = decoder->state;
    Bag *bag = &self->bag;
    const BagContainer *container = find_container(&decoder->source);
    if (!container)
        return loom_fail(error, "it is not a bag of MCAP or SQLite");
    size_t most = 0;
    for (size_t i = 0; i < COUNT_OF(containers); i++)
        most = MAX(most, containers[i]->state_size);
    if (!bag->state && !(bag->state = arena_alloc(&decoder->arena, most, error)))
        return false;
    memset(bag->state, 0, container->state_size);
    bag->indexed = decoder->ended = false;
    bag->topics.connection_count = 0;
    bag->unpacker.count = 0;
    self->container = container;
    decoder->facts.format = container->name;
    return container->open(bag, error);
}

static bool name_part(const Decoder *decoder, LoomError *error)
{
    const BagReader *self = decoder->state;
    if (decoder->parts.count)
        loom_fail_in(error, "%.200s", strrchr(decoder->parts.items[self->part], '/') + 1);
    return false;
}

static bool open_part(Decoder *decoder, size_t part, LoomError *error)
{
    BagReader *self = decoder->state;
    close_container(self);
    self->part = part;
    return (parts_open(decoder, part, error) && open_container(decoder, error)) ||
           name_part(decoder, error);
}

static bool next_record(Decoder *decoder, LoomError *error)
{
    BagReader *self = decoder->state;
    if (!self->container)
        return loom_fail(error, "one of its files could not be read");
    if (!self->container->next(&self->bag, error))
        return name_part(decoder, error);
    return !decoder->ended || self->part + 1 >= decoder->parts.count ||
           open_part(decoder, self->part + 1, error);
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    BagReader *self = decoder->state;
    self->bag.topics.pending = (RosEvents){0};
    self->bag.topics.clock = self->first_clock;
    decoder->ended = false;
    return self->part || !self->container
               ? open_part(decoder, 0, error)
               : self->container->jump(&self->bag, self->can_jump ? fraction : 0, error);
}

/* Without an index, the topics are known only once all has been read. */
static bool list_topics(Decoder *decoder, LoomError *error)
{
    BagReader *self = decoder->state;
    if (self->bag.indexed || !decoder->source.seekable)
        return true;
    /* Damage is named when reading comes to it. */
    while (!decoder->ended && self->container->next(&self->bag, &(LoomError){0}))
        continue;
    return jump(decoder, 0, error);
}

static bool require_events(const Decoder *decoder, LoomError *error)
{
    return decoder->facts.stream_count
               ? decoder_require_stream(decoder, error)
               : loom_fail(error, "it has no stream of events: no topic is of a type such as "
                                  "event_camera_msgs/EventPacket or dvs_msgs/EventArray");
}

/* Only messages state the sensor's size and the events' clock. A pipe keeps what it has read. */
static bool read_to_first_events(Decoder *decoder, LoomError *error)
{
    BagReader *self = decoder->state;
    RosTopics *topics = &self->bag.topics;
    bool again = decoder->source.seekable;
    if (self->bag.indexed && decoder->parts.count < 2 && !require_events(decoder, error))
        return false;
    while (!decoder->ended && !(again ? topics->clock.known : topics->pending.started)) {
        if (again && topics->pending.bytes.count) {
            DecodingRoom room;
            LoomEvents events = decoding_room_events(&room);
            if (!ros_give_events(decoder, &topics->pending, &events, DECODING_MIN_ROOM, error))
                return false;
        } else if (!next_record(decoder, error)) {
            return false;
        }
    }
    return require_events(decoder, error) &&
           decoder_set_sensor(decoder, topics->pending.width, topics->pending.height, error);
}

static bool read_to_calibration(Decoder *decoder, LoomError *error)
{
    const RosTopics *topics = &((BagReader *)decoder->state)->bag.topics;
    while (decoder->options.calibration && topics->camera_info && !decoder->ended &&
           !decoder->facts.calibration.size.width)
        if (!next_record(decoder, error))
            return false;
    return true;
}

static bool open_bag(Decoder *decoder, LoomError *error)
{
    BagReader *self = decoder->state;
    RosTopics *topics = &self->bag.topics;
    self->bag.decoder = decoder;
    const RecordingOptions *options = &decoder->options;
    if ((options->frames || options->imu || options->triggers || options->calibration) &&
        !source_make_seekable(&decoder->source, NULL, error))
        return false;
    decoder->frames_from = decoder->source.seekable ? INT64_MAX : INT64_MIN;
    if (!(open_container(decoder, error) || name_part(decoder, error)) ||
        !list_topics(decoder, error) || !read_to_first_events(decoder, error))
        return false;
    decoder->may_have_frames = topics->images;
    decoder->facts.has_imu = topics->imu;
    decoder->facts.has_triggers = topics->triggers || topics->pending.encoding == ROS_EVT3 ||
                                  topics->pending.encoding == ROS_TRIGGERS;
    self->first_clock = topics->clock;
    self->can_jump =
        decoder->parts.count < 2 && topics->pending.encoding != ROS_EVT3 && !topics->clock.lead;
    if (!ros_check_named_topics(decoder, error) || !read_to_calibration(decoder, error))
        return false;
    decoder->frames_from = INT64_MIN;
    if (!decoder->source.seekable)
        return true;
    decoder->facts.frames = decoder->facts.imu_samples = decoder->facts.triggers = 0;
    return jump(decoder, 0, error);
}

static bool read_bag(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    RosEvents *pending = &((BagReader *)decoder->state)->bag.topics.pending;
    return pending->bytes.count ? ros_give_events(decoder, pending, events, room, error)
                                : next_record(decoder, error);
}

static void close_bag(Decoder *decoder)
{
    BagReader *self = decoder->state;
    close_container(self);
    unpacker_free(&self->bag.unpacker);
    packer_free(&self->bag.message_packer);
}

const RecordingFormat bag_format = {
    .name = "bag",
    .state_size = sizeof(BagReader),
    .recognises = recognises,
    .open = open_bag,
    .read = read_bag,
    .jump = jump,
    .close = close_bag,
};
