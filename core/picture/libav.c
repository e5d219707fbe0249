#include "picture/libav.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Set once. The libraries cannot be unloaded safely. */
static Libav calls;
static LoomError failure;

static _Thread_local Complaint *listener;

static void add_complaint(Complaint *complaint, const char *format, va_list arguments)
{
    if (atomic_exchange(&complaint->taken, true))
        return;
    vsnprintf(complaint->text, sizeof complaint->text, format, arguments);
    complaint->text[strcspn(complaint->text, "\r\n")] = '\0';
    complaint->written = true;
}

void complaint_add(Complaint *complaint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_complaint(complaint, format, arguments);
    va_end(arguments);
}

/* A decoder that has this callback is ours, and so is its `opaque`. */
static enum AVPixelFormat choose_format(AVCodecContext *decoder, const enum AVPixelFormat *formats)
{
    return calls.avcodec_default_get_format(decoder, formats);
}

/* Several demuxers and decoders tell of damage in no other way than this. */
static void on_log(void *source, int level, const char *format, va_list arguments)
{
    const AVCodecContext *decoder = source;
    Complaint *complaint = NULL;
    if (source && *(const AVClass **)source == calls.avcodec_get_class() &&
        decoder->get_format == choose_format)
        complaint = decoder->opaque;
    else if (!listener)
        calls.av_log_default_callback(source, level, format, arguments);
    else if (source && listener->demuxer && source == *listener->demuxer)
        complaint = listener;
    if (complaint && (level & 0xFF) <= AV_LOG_ERROR)
        add_complaint(complaint, format, arguments);
}

void libav_listen(Complaint *complaint)
{
    listener = complaint;
}

void libav_listen_to_decoder(AVCodecContext *decoder, Complaint *complaint)
{
    decoder->opaque = complaint;
    decoder->get_format = choose_format;
}

static void *open_library(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        loom_fail(&failure, "FFmpeg's libraries are needed, and come with the package ffmpeg: %s",
                  dlerror());
    return library;
}

static void *find_call(void *format, void *scale, const char *name)
{
    void *call = dlsym(strncmp(name, "sws_", 4) == 0 ? scale : format, name);
    if (!call)
        loom_fail(&failure, "FFmpeg's libraries lack %s", name);
    return call;
}

static void load(void)
{
    /* libavcodec and libavutil come with the first. */
    void *format = open_library("libavformat.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR));
    void *scale = open_library("libswscale.so." AV_STRINGIFY(LIBSWSCALE_VERSION_MAJOR));
    if (!format || !scale)
        return;
#define FIND_CALL(name) calls.name = find_call(format, scale, #name);
    LIBAV_CALLS(FIND_CALL)
    if (!*failure.text)
        calls.av_log_set_callback(on_log);
}

const Libav *libav_load(LoomError *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*failure.text)
        *error = failure;
    return *failure.text ? NULL : &calls;
}
