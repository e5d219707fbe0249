/* Brings frames of any pixel format to RGB of a chosen size, by averaging areas. */
#ifndef PICTURE_SCALER_H
#define PICTURE_SCALER_H

#include "picture/raster.h"

struct AVFrame;

/* Zeroed, it is ready. */
typedef struct {
    struct SwsContext *context;
    struct ScalerJob {
        LoomSensor from, to;
        int format, colour_space, range;
    } job; /* that the context was made for */
} Scaler;

/* The result is deep if the frame has more than 8 bits to a colour. */
bool scaler_convert(Scaler *scaler, const struct AVFrame *frame, LoomSensor size, Raster *result,
                    LoomError *error);

bool scaler_resize(Scaler *scaler, const Raster *raster, LoomSensor size, Raster *result,
                   LoomError *error);

void scaler_free(Scaler *scaler);

#endif
