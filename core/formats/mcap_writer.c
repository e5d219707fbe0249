/* Writes a ROS 2 bag in MCAP, with the topics and messages of an event camera's driver. */
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/encoder.h"
#include "formats/kernels/ros_words.h"
#include "formats/mcap_file.h"
#include "formats/ros_events.h"
#include "formats/stored_number.h"

/* A type's definition is followed by those of the types that it uses. */
#define USED(type)                                                                                 \
    "================================================================================\n"           \
    "MSG: " type "\n"
/* clang-format off */
#define HEADER_TYPES                                                                               \
    USED("std_msgs/Header") "builtin_interfaces/Time stamp\nstring frame_id\n"                     \
    USED("builtin_interfaces/Time") "int32 sec\nuint32 nanosec\n"

static const char packet_definition[] =
    "std_msgs/Header header\nuint32 height\nuint32 width\nuint64 seq\nuint64 time_base\n"
    "string encoding\nbool is_bigendian\nuint8[] events\n" HEADER_TYPES;

static const char image_definition[] =
    "std_msgs/Header header\nuint32 height\nuint32 width\nstring encoding\nuint8 is_bigendian\n"
    "uint32 step\nuint8[] data\n" HEADER_TYPES;

static const char imu_definition[] =
    "std_msgs/Header header\n"
    "geometry_msgs/Quaternion orientation\nfloat64[9] orientation_covariance\n"
    "geometry_msgs/Vector3 angular_velocity\nfloat64[9] angular_velocity_covariance\n"
    "geometry_msgs/Vector3 linear_acceleration\nfloat64[9] linear_acceleration_covariance\n"
    USED("geometry_msgs/Quaternion") "float64 x 0\nfloat64 y 0\nfloat64 z 0\nfloat64 w 1\n"
    USED("geometry_msgs/Vector3") "float64 x\nfloat64 y\nfloat64 z\n" HEADER_TYPES;

static const char camera_info_definition[] =
    "std_msgs/Header header\nuint32 height\nuint32 width\nstring distortion_model\n"
    "float64[] d\nfloat64[9] k\nfloat64[9] r\nfloat64[12] p\nuint32 binning_x\nuint32 binning_y\n"
    "sensor_msgs/RegionOfInterest roi\n"
    USED("sensor_msgs/RegionOfInterest")
    "uint32 x_offset\nuint32 y_offset\nuint32 height\nuint32 width\nbool do_rectify\n" HEADER_TYPES;
/* clang-format on */

#define PACKET_TYPE "event_camera_msgs/msg/EventPacket", packet_definition

static const McapChannel events_channel = {0, "/event_camera/events", PACKET_TYPE},
                         triggers_channel = {1, "/event_camera/trigger", PACKET_TYPE},
                         images_channel = {2, "/event_camera/image_raw", "sensor_msgs/msg/Image",
                                           image_definition},
                         imu_channel = {3, "/event_camera/imu", "sensor_msgs/msg/Imu",
                                        imu_definition},
                         camera_info_channel = {4, "/event_camera/camera_info",
                                                "sensor_msgs/msg/CameraInfo",
                                                camera_info_definition};

enum {
    PACKET_EVENTS = 32768,
    STRIP_EVENTS = 256, /* what lies past a packet's end is encoded in vain */
    PACKET_US = 10000,  /* so that `ros2 bag play` gives the events about when they happened */
};

typedef struct {
    McapFile file;
    ByteList message; /* but for the array at its end */
    int64_t t_first, t_last;
    size_t held;
    uint64_t words[PACKET_EVENTS];
} McapWriter;

/* ROS 2 counts seconds in 31 bits. */
static bool can_follow(int64_t previous, int64_t t)
{
    (void)previous;
    return t >= 0 && t < (INT64_C(1) << 31) * 1000000;
}

static bool begin(Encoder *encoder, LoomError *error)
{
    McapWriter *self = encoder->state;
    self->file =
        (McapFile){.file = encoder->file, .packing = (Packing)encoder->options.compression};
    return mcap_file_begin(&self->file, error);
}

/* CDR aligns a number to its size. */
static void align(ByteList *message, size_t bytes)
{
    byte_list_add_number(message, 0, (CDR_HEADER_BYTES - message->count) & (bytes - 1));
}

static void add_number(ByteList *message, uint64_t number, size_t bytes)
{
    align(message, bytes);
    byte_list_add_number(message, number, bytes);
}

static void add_text(ByteList *message, const char *text)
{
    add_number(message, strlen(text) + 1, sizeof(uint32_t));
    byte_list_add(message, text, strlen(text) + 1);
}

static ByteList *begin_message(McapWriter *self, int64_t t)
{
    ByteList *message = &self->message;
    message->count = 0;
    byte_list_add(message, "\0\1\0", CDR_HEADER_BYTES); /* little-endian */
    add_number(message, (uint64_t)(t / 1000000), sizeof(uint32_t));
    add_number(message, (uint64_t)(t % 1000000 * 1000), sizeof(uint32_t));
    add_text(message, "event_camera");
    return message;
}

static void add_size(ByteList *message, LoomSensor size)
{
    add_number(message, (uint64_t)size.height, sizeof(uint32_t));
    add_number(message, (uint64_t)size.width, sizeof(uint32_t));
}

static void add_doubles(ByteList *message, const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_number(message, get_u64(&values[i]), sizeof *values);
}

/* ROS pairs each image with camera info of the same stamp. */
static bool write_camera_info(Encoder *encoder, int64_t t, LoomError *error)
{
    McapWriter *self = encoder->state;
    const LoomCameraInfo *camera = &encoder->options.camera;
    if (!camera->size.width)
        return true;
    ByteList *message = begin_message(self, t);
    add_size(message, camera->size);
    add_text(message, camera->model);
    add_number(message, (uint64_t)camera->distortion_count, sizeof(uint32_t));
    add_doubles(message, camera->distortion, (size_t)camera->distortion_count);
    add_doubles(message, camera->k, COUNT_OF(camera->k));
    add_doubles(message, camera->r, COUNT_OF(camera->r));
    add_doubles(message, camera->p, COUNT_OF(camera->p));
    static const uint8_t whole_sensor[6 * sizeof(uint32_t) + 1]; /* no binning, and no region */
    return mcap_file_add(&self->file, &camera_info_channel, (uint64_t)t * 1000, message,
                         (Bytes){whole_sensor, sizeof whole_sensor}, error);
}

/* It is logged at the time of its last word, as a recorder would. */
static bool write_packet(Encoder *encoder, const McapChannel *channel, int64_t t_first,
                         int64_t t_last, Bytes words, LoomError *error)
{
    McapWriter *self = encoder->state;
    ByteList *message = begin_message(self, t_first);
    add_size(message, encoder->options.sensor);
    add_number(message, self->file.messages[channel->id], sizeof(uint64_t));
    add_number(message, (uint64_t)t_first * 1000, sizeof(uint64_t));
    add_text(message, channel == &events_channel ? "mono" : "trigger");
    add_number(message, false, 1);
    add_number(message, words.count, sizeof(uint32_t));
    return mcap_file_add(&self->file, channel, (uint64_t)t_last * 1000, message, words, error);
}

static bool flush_events(Encoder *encoder, LoomError *error)
{
    McapWriter *self = encoder->state;
    Bytes words = {(const uint8_t *)self->words, self->held * sizeof *self->words};
    self->held = 0;
    return (self->file.messages[camera_info_channel.id] ||
            write_camera_info(encoder, self->t_first, error)) &&
           write_packet(encoder, &events_channel, self->t_first, self->t_last, words, error);
}

/* In the encoding `mono`, which holds any time and place that an event may have. */
static bool write_events(Encoder *encoder, const LoomEvents *piece, LoomError *error)
{
    McapWriter *self = encoder->state;
    for (size_t i = 0; i < piece->count;) {
        self->t_first = self->held ? self->t_first : piece->t[i];
        size_t most = MIN(MIN(piece->count - i, PACKET_EVENTS - self->held), STRIP_EVENTS);
        size_t count = PICK_KERNELS(ros_words)->to_mono(self->t_first, PACKET_US, piece, i, most,
                                                        self->words + self->held);
        i += count;
        self->held += count;
        self->t_last = count ? piece->t[i - 1] : self->t_last;
        if (!count && !flush_events(encoder, error))
            return false;
    }
    return true;
}

/* Other readers take only the edge. */
static bool write_trigger(Encoder *encoder, const LoomTrigger *trigger, LoomError *error)
{
    bool falling = trigger->kind == LOOM_FALLING, edge = falling || trigger->kind == LOOM_RISING;
    uint64_t kind = edge ? 0 : ROS_OTHER_TRIGGER | (uint8_t)trigger->kind;
    uint64_t word = (uint64_t)!falling << 63 | kind << 48 | (uint64_t)trigger->channel << 32;
    return write_packet(encoder, &triggers_channel, trigger->t, trigger->t,
                        (Bytes){(const uint8_t *)&word, sizeof word}, error);
}

static bool write_frame(Encoder *encoder, const RecordingFrame *frame, LoomError *error)
{
    McapWriter *self = encoder->state;
    const EventFileOptions *options = &encoder->options;
    size_t row_bytes = (size_t)options->frame_size.width * (size_t)options->frame_channels;
    Bytes pixels = {frame->pixels, row_bytes * (size_t)options->frame_size.height};
    ByteList *message = begin_message(self, frame->t);
    add_size(message, options->frame_size);
    add_text(message, options->frame_channels == 1 ? "mono8" : "rgb8");
    add_number(message, false, 1);
    add_number(message, row_bytes, sizeof(uint32_t));
    add_number(message, pixels.count, sizeof(uint32_t));
    return mcap_file_add(&self->file, &images_channel, (uint64_t)frame->t * 1000, message, pixels,
                         error) &&
           write_camera_info(encoder, frame->t, error);
}

static bool write_imu(Encoder *encoder, const LoomImu *sample, LoomError *error)
{
    McapWriter *self = encoder->state;
    struct {
        double orientation[4], orientation_covariance[9];
        double rotation[3], rotation_covariance[9];
        double acceleration[3], acceleration_covariance[9];
    } body = {.orientation = {0, 0, 0, 1}, .orientation_covariance = {-1 /* there is none */}};
    memcpy(body.rotation, sample->rotation, sizeof body.rotation);
    memcpy(body.acceleration, sample->acceleration, sizeof body.acceleration);
    ByteList *message = begin_message(self, sample->t);
    align(message, sizeof(double));
    return mcap_file_add(&self->file, &imu_channel, (uint64_t)sample->t * 1000, message,
                         (Bytes){(const uint8_t *)&body, sizeof body}, error);
}

/* Even an empty packet states the sensor's size. */
static bool end(Encoder *encoder, LoomError *error)
{
    McapWriter *self = encoder->state;
    return flush_events(encoder, error) && mcap_file_end(&self->file, error);
}

static void close_writer(Encoder *encoder)
{
    McapWriter *self = encoder->state;
    mcap_file_free(&self->file);
    free(self->message.items);
}

const EventFileFormat mcap_writer = {
    .name = "MCAP",
    .extensions = {".mcap"},
    .state_size = sizeof(McapWriter),
    .trigger_channels = 1 << 16,
    .holds_camera_info = true,
    .can_follow = can_follow,
    .begin = begin,
    .write = write_events,
    .write_frame = write_frame,
    .write_imu = write_imu,
    .write_trigger = write_trigger,
    .end = end,
    .close = close_writer,
};
