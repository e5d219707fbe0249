/* Reading images: JPEG, PNG and BMP, and through FFmpeg's libraries TIFF, WebP, PGM and PPM. */
#ifndef PICTURE_IMAGE_H
#define PICTURE_IMAGE_H

#include "picture/raster.h"

/* A folder of timed images may hold them in such a subfolder, and their times in such a list. */
#define IMAGE_FOLDER_NAMES "images", "imgs"
#define IMAGE_LIST_NAMES "images.txt", "timestamps.txt"

/* Whether the path's extension is an image's. */
bool is_image_path(const char *path);

/* Upright, if the file notes its orientation, and with 8 bits. End with picture_free(). */
bool image_read(const char *path, Picture *picture, LoomError *error);

/* Likewise, with all its depth. End with raster_free(). */
bool image_decode(const char *path, Raster *raster, LoomError *error);

#endif
