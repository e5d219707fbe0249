/* Packets that are compressed one by one. */
#ifndef FORMATS_PACKING_H
#define FORMATS_PACKING_H

#include <evloom/node.h>

#include "base/memory.h"
#include "formats/bytes.h"

/* The first three are in the order of COMPRESSION_CHOICES. */
typedef enum {
    PACKING_LZ4,
    PACKING_ZSTD,
    PACKING_NONE,
    PACKING_BZIP2,
} Packing;

/* Zeroed, it is ready. It keeps a buffer and the libraries' contexts from packet to packet. */
typedef struct {
    Workspace buffer;
    void *lz4_reader, *zstd_reader, *zstd_writer;
} Packer;

const char *packing_name(Packing packing);

/* These replace `bytes` by the result, which lasts until the next call. Only packing takes
 * PACKING_NONE. */
bool packer_unpack(Packer *packer, Packing packing, Bytes *bytes, LoomError *error);
bool packer_pack(Packer *packer, Packing packing, Bytes *bytes, LoomError *error);

/* Unpacks only what fits the buffer's usual size, and otherwise leaves `bytes` as they are. */
bool packer_try_unpack(Packer *packer, Packing packing, Bytes *bytes);

/* What can be unpacked of LZ4 or Zstd that is cut short: its whole blocks, up to that size. */
Bytes packer_salvage(Packer *packer, Packing packing, Bytes bytes);

void packer_free(Packer *packer);

#endif
