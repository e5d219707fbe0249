/* Telling a video from a recording of events. */
#ifndef PICTURE_VIDEO_PATH_H
#define PICTURE_VIDEO_PATH_H

#include <stdbool.h>

/*
 * Whether the path is a video's file, or a folder of images. The usual extensions of videos, images
 * and recordings decide; a file with any other is looked into.
 */
bool is_video_path(const char *path);

#endif
