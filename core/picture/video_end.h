/* Finds a torn last frame in containers whose demuxers pass over one without a word. */
#ifndef PICTURE_VIDEO_END_H
#define PICTURE_VIDEO_END_H

#include "picture/libav.h"

/* What is wrong, or NULL. Call it after the last packet, which ends at `end_byte`. */
const char *video_torn_end(const Libav *av, const AVFormatContext *demuxer, const AVStream *stream,
                           int64_t end_byte);

#endif
