/* Writing the container MCAP, with the indexes by which ROS 2 seeks. It can go down a pipe. */
#ifndef FORMATS_MCAP_FILE_H
#define FORMATS_MCAP_FILE_H

#include "base/output_file.h"
#include "formats/byte_list.h"
#include "formats/packing.h"

enum {
    MCAP_FILE_CHANNELS = 5
};

typedef struct {
    int id; /* from 0, below MCAP_FILE_CHANNELS */
    const char *topic, *type, *definition;
} McapChannel;

typedef struct {
    uint64_t first, last;
} McapTimes;

/* Zero all but the first two fields. */
typedef struct {
    OutputFile *file;
    Packing packing;
    Packer packer;
    uint64_t offset; /* of the next byte in the file */
    ByteList chunk;  /* its records so far */
    ByteList records, chunk_indexes;
    ByteList message_indexes[MCAP_FILE_CHANNELS];    /* of the chunk */
    const McapChannel *channels[MCAP_FILE_CHANNELS]; /* those that have had a message */
    uint64_t messages[MCAP_FILE_CHANNELS];
    uint32_t chunks;
    McapTimes chunk_times, times;
} McapFile;

bool mcap_file_begin(McapFile *file, LoomError *error);

/* A message in CDR, which is `head` and then `tail`. The channel must last. */
bool mcap_file_add(McapFile *file, const McapChannel *channel, uint64_t nanoseconds,
                   const ByteList *head, Bytes tail, LoomError *error);

bool mcap_file_end(McapFile *file, LoomError *error);

void mcap_file_free(McapFile *file);

#endif
