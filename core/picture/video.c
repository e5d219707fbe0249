#include "picture/video.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "picture/frame_clock.h"
#include "picture/image.h"
#include "picture/libav.h"
#include "picture/scaler.h"
#include "picture/video_end.h"

enum {
    MOST_THREADS = 8,
    USUAL_RATE = 25, /* FFmpeg's own, for a stream that states none */
};

struct Video {
    const Libav *av;
    const char *path;
    AVFormatContext *demuxer;
    AVStream *stream;
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *frame;
    bool holds_frame; /* the first, which opening has decoded */
    bool ended;
    Orientation orientation;
    FrameClock clock;
    Scaler scaler;
    Raster spare;
    double end_seconds; /* of the latest packet of any stream */
    int64_t end_byte;
    Complaint damage;
};

static bool succeeded(const Video *self, int status, LoomError *error)
{
    char text[AV_ERROR_MAX_STRING_SIZE];
    if (status >= 0)
        return true;
    self->av->av_strerror(status, text, sizeof text);
    return loom_fail(error, "%s", self->damage.written ? self->damage.text : text);
}

static bool open_demuxer(Video *self, LoomError *error)
{
    const Libav *av = self->av;
    char address[PATH_MAX + 8];
    snprintf(address, sizeof address, "file:%s", self->path);
    AVDictionary *options = NULL;
    av->av_dict_set(&options, "protocol_whitelist", "file", 0);
    av->av_dict_set(&options, "pattern_type", "none", 0); /* an image's name may hold a % */
    int status = av->avformat_open_input(&self->demuxer, address, NULL, &options);
    av->av_dict_free(&options);
    if (!succeeded(self, status, error) ||
        !succeeded(self, av->avformat_find_stream_info(self->demuxer, NULL), error))
        return false;
    for (unsigned i = 0; i < self->demuxer->nb_streams && !self->stream; i++) {
        AVStream *stream = self->demuxer->streams[i];
        if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
            !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC))
            self->stream = stream;
    }
    return self->stream || loom_fail(error, "it has no video stream");
}

static bool open_decoder(Video *self, LoomError *error)
{
    const Libav *av = self->av;
    const AVCodecParameters *parameters = self->stream->codecpar;
    const AVCodec *codec = av->avcodec_find_decoder(parameters->codec_id);
    if (!codec)
        return loom_fail(error, "FFmpeg has no decoder for its codec, %s",
                         av->avcodec_get_name(parameters->codec_id));
    if (!(self->decoder = av->avcodec_alloc_context3(codec)) ||
        !(self->packet = av->av_packet_alloc()) || !(self->frame = av->av_frame_alloc()))
        return loom_fail(error, "out of memory");
    self->decoder->pkt_timebase = self->stream->time_base;
    self->decoder->max_pixels = (int64_t)(LOOM_MAX_SIDE + 64) * (LOOM_MAX_SIDE + 64);
    self->decoder->thread_count =
        is_image_path(self->path) ? 1 : MIN(cores_available(), MOST_THREADS);
    libav_listen_to_decoder(self->decoder, &self->damage);
    return succeeded(self, av->avcodec_parameters_to_context(self->decoder, parameters), error) &&
           succeeded(self, av->avcodec_open2(self->decoder, codec, NULL), error);
}

static void note_failure(Video *self, int status)
{
    LoomError cause;
    if (!succeeded(self, status, &cause))
        complaint_add(&self->damage, "%s", cause.text);
}

static void note_packet(Video *self, const AVPacket *packet)
{
    double tick = av_q2d(self->demuxer->streams[packet->stream_index]->time_base);
    int64_t stamp = MAX(packet->pts, packet->dts);
    if (stamp != AV_NOPTS_VALUE)
        self->end_seconds =
            fmax(self->end_seconds, ((double)stamp + (double)packet->duration) * tick);
    self->end_byte = packet->pos + packet->size;
    if (packet->stream_index == self->stream->index && packet->flags & AV_PKT_FLAG_CORRUPT)
        complaint_add(&self->damage, "a frame is incomplete");
}

/* What the file says of its own length, in seconds; 0 if that is only an estimate. */
static double stated_seconds(const Video *self)
{
    const AVFormatContext *demuxer = self->demuxer;
    /* The demuxer shortens an AVI's duration to fit the file, but not its count of frames. */
    if (libav_is_format(demuxer, "avi"))
        return (double)self->stream->nb_frames * av_q2d(self->stream->time_base);
    bool stated = demuxer->duration_estimation_method == AVFMT_DURATION_FROM_STREAM;
    return stated && demuxer->duration > 0 ? (double)demuxer->duration / AV_TIME_BASE : 0;
}

/* A cut between two packets upsets no demuxer. */
static void check_length(Video *self)
{
    double stated = stated_seconds(self), slack = 0.1 + 2e-6 * self->clock.interval_us;
    if (self->end_seconds > 0 && self->end_seconds < stated - slack)
        complaint_add(&self->damage, "it ends after %.2f of its %.2f seconds", self->end_seconds,
                      stated);
    const char *tear = video_torn_end(self->av, self->demuxer, self->stream, self->end_byte);
    if (tear)
        complaint_add(&self->damage, "%s", tear);
}

/* Gives the decoder the stream's next packet, or word of its end. */
static bool feed(Video *self, LoomError *error)
{
    const Libav *av = self->av;
    int status = av->av_read_frame(self->demuxer, self->packet);
    if (status == AVERROR(ENOMEM))
        return succeeded(self, status, error);
    if (status < 0 && status != AVERROR(EAGAIN)) {
        note_failure(self, status == AVERROR_EOF ? 0 : status);
        check_length(self);
        self->ended = true;
        status = av->avcodec_send_packet(self->decoder, NULL);
    } else if (status >= 0) {
        note_packet(self, self->packet);
        if (self->packet->stream_index == self->stream->index && self->packet->size)
            status = av->avcodec_send_packet(self->decoder, self->packet);
        av->av_packet_unref(self->packet);
    }
    note_failure(self, status == AVERROR(EAGAIN) || status == AVERROR_EOF ? 0 : status);
    return true;
}

/* Passes over what cannot be decoded. At the end, `holds_frame` stays false. */
static bool decode(Video *self, LoomError *error)
{
    /* At the end each of the decoder's threads may still have a failure to report. */
    for (int failures = 0; !self->holds_frame && failures <= 2 * MOST_THREADS;) {
        int status = self->av->avcodec_receive_frame(self->decoder, self->frame);
        if (status == AVERROR_EOF)
            break;
        if (status == AVERROR(ENOMEM))
            return succeeded(self, status, error);
        self->holds_frame = status >= 0;
        note_failure(self, status == AVERROR(EAGAIN) ? 0 : status);
        failures += self->ended;
        if (!self->holds_frame && !self->ended && !feed(self, error))
            return false;
    }
    if (self->holds_frame && self->frame->decode_error_flags)
        complaint_add(&self->damage, "a frame has errors");
    return true;
}

static const int32_t *display_matrix(const Video *self)
{
    const AVFrameSideData *own =
        self->av->av_frame_get_side_data(self->frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (own)
        return (const int32_t *)own->data;
#if LIBAV_HAS_CODED_SIDE_DATA
    const AVCodecParameters *parameters = self->stream->codecpar;
    const AVPacketSideData *data = self->av->av_packet_side_data_get(
        parameters->coded_side_data, parameters->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return data ? (const int32_t *)data->data : NULL;
#else
    return (const int32_t *)self->av->av_stream_get_side_data(self->stream,
                                                              AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
}

/* The matrix takes (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y). */
static Orientation orientation_of(const int32_t *matrix)
{
    if (!matrix)
        return (Orientation){0};
    bool transposed = llabs(matrix[1]) > llabs(matrix[0]);
    return (Orientation){transposed, .mirror_x = matrix[transposed ? 3 : 0] < 0,
                         .mirror_y = matrix[transposed ? 1 : 4] < 0};
}

static double interval_of(AVRational rate, double otherwise)
{
    return rate.num > 0 && rate.den > 0 ? 1e6 * rate.den / rate.num : otherwise;
}

static bool begin(Video *self, VideoFacts *facts, LoomError *error)
{
    AVRational rate = self->av->av_guess_frame_rate(self->demuxer, self->stream, NULL);
    self->clock = (FrameClock){.tick_us = 1e6 * av_q2d(self->stream->time_base),
                               .interval_us = interval_of(rate, 1e6 / USUAL_RATE)};
    if (!open_decoder(self, error) || !decode(self, error))
        return false;
    if (!self->holds_frame)
        return loom_fail(error, "%s",
                         self->damage.written ? self->damage.text : "it has no frames");
    self->orientation = orientation_of(display_matrix(self));
    LoomSensor stored = {self->frame->width, self->frame->height};
    /* These demuxers give the mean of the whole file; the others, of its first frames at best. */
    AVRational mean =
        strstr(self->demuxer->iformat->name, "mp4") ? self->stream->avg_frame_rate : rate;
    *facts = (VideoFacts){oriented_size(stored, self->orientation),
                          interval_of(mean, self->clock.interval_us)};
    return true;
}

static Video *video_new(const char *path, LoomError *error)
{
    const Libav *av = libav_load(error);
    Video *self = av ? memory_new(sizeof *self, error) : NULL;
    if (self)
        *self = (Video){av, path, .damage.demuxer = &self->demuxer};
    return self;
}

Video *video_open(const char *path, VideoFacts *facts, LoomError *error)
{
    Video *self = NULL;
    if (access(path, R_OK) != 0)
        fail_errno(error, "cannot read %s", path);
    else if (!(self = video_new(path, error)))
        loom_fail_in(error, "cannot read %s", path);
    if (!self)
        return NULL;
    libav_listen(&self->damage);
    bool begun = open_demuxer(self, error) && begin(self, facts, error);
    libav_listen(NULL);
    if (begun && raster_check_size(path, facts->size.width, facts->size.height, error))
        return self;
    if (!begun)
        loom_fail_in(error, "%s is no %s that can be read", path,
                     is_image_path(path) ? "image" : "video");
    video_close(self);
    return NULL;
}

bool video_next(Video *self, LoomSensor size, Raster *frame, int64_t *t_us, LoomError *error)
{
    libav_listen(&self->damage);
    bool read = decode(self, error);
    libav_listen(NULL);
    if (read && self->holds_frame) {
        self->holds_frame = false;
        int64_t stamp = self->frame->best_effort_timestamp;
        *t_us = frame_clock_next(&self->clock, stamp == AV_NOPTS_VALUE ? NAN : (double)stamp);
        if (self->clock.went_back)
            complaint_add(&self->damage, "its clock goes back at %.2f s", 1e-6 * (double)*t_us);
        read = scaler_convert(&self->scaler, self->frame, oriented_size(size, self->orientation),
                              frame, error) &&
               raster_orient(frame, &self->spare, self->orientation, error);
    } else {
        raster_free(frame);
    }
    return read || loom_fail_in(error, "%s", self->path);
}

const char *video_damage(const Video *self)
{
    return self->damage.written ? self->damage.text : NULL;
}

void video_close(Video *self)
{
    if (!self)
        return;
    libav_listen(&self->damage);
    self->av->avcodec_free_context(&self->decoder);
    self->av->avformat_close_input(&self->demuxer);
    libav_listen(NULL);
    self->av->av_packet_free(&self->packet);
    self->av->av_frame_free(&self->frame);
    scaler_free(&self->scaler);
    raster_free(&self->spare);
    free(self);
}

bool video_probe(const char *path)
{
    LoomError ignored;
    Video *self = video_new(path, &ignored);
    if (!self)
        return false;
    libav_listen(&self->damage);
    /* Some demuxer or other makes a weak claim to most bytes; those of images end in "_pipe". */
    bool holds = open_demuxer(self, &ignored) && self->demuxer->probe_score > AVPROBE_SCORE_RETRY &&
                 !strstr(self->demuxer->iformat->name, "_pipe");
    video_close(self);
    return holds;
}
