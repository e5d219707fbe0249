/* The XML in which an AEDAT4 file lists its streams. */
#ifndef FORMATS_AEDAT4_STREAMS_H
#define FORMATS_AEDAT4_STREAMS_H

#include <evloom/node.h>

#include "formats/bytes.h"

#define AEDAT4_MAGIC "#!AER-DAT4.0\r\n"

enum {
    AEDAT4_MAX_STREAMS = 64,
    AEDAT4_EVENT_BYTES = 16,
};

typedef struct {
    int64_t id, width, height;
    char type[8]; /* EVTS, FRME, IMUS, TRIG or another */
    char name[24], source[40];
} Aedat4Stream;

typedef struct {
    int count;
    Aedat4Stream items[AEDAT4_MAX_STREAMS];
} Aedat4Streams;

bool aedat4_parse_streams(Bytes xml, Aedat4Streams *streams, LoomError *error);

#endif
