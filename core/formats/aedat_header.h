/* The header of "#" lines that AEDAT 1, 2 and 3 share, and the cameras that it names. */
#ifndef FORMATS_AEDAT_HEADER_H
#define FORMATS_AEDAT_HEADER_H

#include "formats/source.h"

enum {
    AEDAT_LINE_BYTES = 256
};

/* Takes the next line, cut to fit and without its end. After the header it gives an empty one. */
bool aedat_next_line(Source *source, char line[AEDAT_LINE_BYTES], LoomError *error);

/* The size of the camera that a text names, or zero. */
LoomSensor aedat_camera_size(const char *text);

#endif
