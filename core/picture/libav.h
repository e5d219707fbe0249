/*
 * FFmpeg's libraries. They bring some two hundred others with them, so they are loaded only when a
 * video needs them, in the versions whose headers the program was built with.
 */
#ifndef PICTURE_LIBAV_H
#define PICTURE_LIBAV_H

#include <evloom/node.h>
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
#include <string.h>

/* FFmpeg 6.1 moved a stream's side data into its codec's parameters. */
#define LIBAV_HAS_CODED_SIDE_DATA (LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 102))
#if LIBAV_HAS_CODED_SIDE_DATA
#define LIBAV_SIDE_DATA_CALL(X) X(av_packet_side_data_get)
#else
#define LIBAV_SIDE_DATA_CALL(X) X(av_stream_get_side_data)
#endif

#define LIBAV_CALLS(X)                                                                             \
    LIBAV_SIDE_DATA_CALL(X)                                                                        \
    X(av_dict_free)                                                                                \
    X(av_dict_set)                                                                                 \
    X(av_frame_alloc)                                                                              \
    X(av_frame_free)                                                                               \
    X(av_frame_get_side_data)                                                                      \
    X(av_guess_frame_rate)                                                                         \
    X(av_log_default_callback)                                                                     \
    X(av_log_set_callback)                                                                         \
    X(av_packet_alloc)                                                                             \
    X(av_packet_free)                                                                              \
    X(av_packet_unref)                                                                             \
    X(av_pix_fmt_desc_get)                                                                         \
    X(av_read_frame)                                                                               \
    X(av_strerror)                                                                                 \
    X(avcodec_alloc_context3)                                                                      \
    X(avcodec_default_get_format)                                                                  \
    X(avcodec_find_decoder)                                                                        \
    X(avcodec_free_context)                                                                        \
    X(avcodec_get_class)                                                                           \
    X(avcodec_get_name)                                                                            \
    X(avcodec_open2)                                                                               \
    X(avcodec_parameters_to_context)                                                               \
    X(avcodec_receive_frame)                                                                       \
    X(avcodec_send_packet)                                                                         \
    X(avformat_close_input)                                                                        \
    X(avformat_find_stream_info)                                                                   \
    X(avformat_open_input)                                                                         \
    X(avio_read)                                                                                   \
    X(avio_seek)                                                                                   \
    X(avio_size)                                                                                   \
    X(sws_freeContext)                                                                             \
    X(sws_getCoefficients)                                                                         \
    X(sws_getColorspaceDetails)                                                                    \
    X(sws_getContext)                                                                              \
    X(sws_scale)                                                                                   \
    X(sws_setColorspaceDetails)

typedef struct {
#define LIBAV_MEMBER(name) __typeof__(name) *(name);
    LIBAV_CALLS(LIBAV_MEMBER)
} Libav;

/* The same for every caller. NULL if the libraries are not installed. */
const Libav *libav_load(LoomError *error);

static inline bool libav_is_format(const AVFormatContext *demuxer, const char *name)
{
    return strcmp(demuxer->iformat->name, name) == 0;
}

/* Keeps the first error that a demuxer or its decoder logs. Zeroed, there is none. */
typedef struct {
    _Atomic bool taken, written;
    char text[200];
    AVFormatContext *const *demuxer; /* may be NULL */
} Complaint;

/*
 * From now until a call with NULL, the libraries print nothing of what this thread asks of them.
 * What the rest of the program asks is logged as FFmpeg does by default.
 */
void libav_listen(Complaint *complaint);

/* Likewise for all threads of a decoder that is about to be opened. */
void libav_listen_to_decoder(AVCodecContext *decoder, Complaint *complaint);

void complaint_add(Complaint *complaint, const char *format, ...) LOOM_PRINTF(2);

#endif
