/* Reading JPEG, PNG and BMP images. */
#ifndef PICTURE_IMAGE_H
#define PICTURE_IMAGE_H

#include "picture/picture.h"

/* Whether the path's extension is an image's. */
bool is_image_path(const char *path);

/* The pixels as they are stored, whatever orientation the file notes. End with picture_free(). */
bool image_read(const char *path, Picture *picture, LoomError *error);

/* Fails for a size that a stream cannot have. */
bool image_check_size(const char *path, long width, long height, LoomError *error);

#endif
