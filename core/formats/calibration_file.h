/* The entries of a calibration, whether a document, a .npz or a bag's camera info holds them. */
#ifndef FORMATS_CALIBRATION_FILE_H
#define FORMATS_CALIBRATION_FILE_H

#include <cJSON.h>
#include <evloom/node.h>

/*
 * A tree as document.h gives it. A bag gives only `*camera`, which is then set to NULL: it names
 * the topic of the events, as `stream` does, or that of the camera info.
 */
cJSON *calibration_file_read(const char *path, const char **camera, LoomError *error);

#endif
