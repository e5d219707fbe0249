#include "picture/scaler.h"

#include <string.h>

#include "picture/libav.h"

static enum AVPixelFormat format_of(bool deep)
{
    return deep ? AV_PIX_FMT_RGB48 : AV_PIX_FMT_RGB24;
}

/* Left alone, libswscale takes every frame for BT.601 of its pixel format's usual range. */
static void follow_colours(const Libav *av, const Scaler *self)
{
    int *from, *to, full, full_result, brightness, contrast, saturation;
    if (av->sws_getColorspaceDetails(self->context, &from, &full, &to, &full_result, &brightness,
                                     &contrast, &saturation) < 0)
        return;
    const int *matrix = av->sws_getCoefficients(self->job.colour_space);
    if (self->job.range != AVCOL_RANGE_UNSPECIFIED)
        full = self->job.range == AVCOL_RANGE_JPEG;
    av->sws_setColorspaceDetails(self->context, matrix, full, matrix, full_result, brightness,
                                 contrast, saturation);
}

static bool prepare(const Libav *av, Scaler *self, struct ScalerJob job, bool deep)
{
    if (self->context && memcmp(&job, &self->job, sizeof job) == 0)
        return true;
    av->sws_freeContext(self->context);
    self->job = job;
    self->context = av->sws_getContext(
        job.from.width, job.from.height, job.format, job.to.width, job.to.height, format_of(deep),
        SWS_AREA | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, NULL, NULL, NULL);
    if (self->context)
        follow_colours(av, self);
    return self->context;
}

bool scaler_convert(Scaler *scaler, const AVFrame *frame, LoomSensor size, Raster *result,
                    LoomError *error)
{
    const Libav *av = libav_load(error);
    if (!av)
        return false;
    const AVPixFmtDescriptor *format = av->av_pix_fmt_desc_get(frame->format);
    /* A Bayer format shares a pixel's bits among its three colours. */
    bool deep = format->comp[0].depth > (format->flags & AV_PIX_FMT_FLAG_BAYER ? 2 : 8);
    if (!raster_reshape(result, size, deep, error))
        return false;
    struct ScalerJob job = {
        {frame->width, frame->height}, size, frame->format, frame->colorspace, frame->color_range};
    libav_listen(&(Complaint){0});
    bool scaled = prepare(av, scaler, job, deep) &&
                  av->sws_scale(scaler->context, (const uint8_t *const *)frame->data,
                                frame->linesize, 0, frame->height, (uint8_t *[4]){result->pixels},
                                (int[4]){(int)raster_row_bytes(result)}) > 0;
    libav_listen(NULL);
    return scaled || loom_fail(error, "%s pixels of %dx%d cannot be made RGB of %dx%d",
                               format->name, frame->width, frame->height, size.width, size.height);
}

bool scaler_resize(Scaler *scaler, const Raster *raster, LoomSensor size, Raster *result,
                   LoomError *error)
{
    AVFrame frame = {.data = {raster->pixels},
                     .linesize = {(int)raster_row_bytes(raster)},
                     .width = raster->size.width,
                     .height = raster->size.height,
                     .format = format_of(raster->deep)};
    return scaler_convert(scaler, &frame, size, result, error);
}

void scaler_free(Scaler *scaler)
{
    if (scaler->context)
        libav_load(&(LoomError){0})->sws_freeContext(scaler->context);
    *scaler = (Scaler){0};
}
