/* Unpacks a file's packets in turn, and those that follow at the same time on idle cores. */
#ifndef FORMATS_UNPACKER_H
#define FORMATS_UNPACKER_H

#include "formats/packing.h"
#include "formats/source.h"

enum {
    UNPACKER_MOST_PACKETS = 8
};

/* Zeroed, it is ready. */
typedef struct {
    Packing packing;
    size_t count, most;
    struct UnpackerPacket {
        int64_t offset; /* in the file */
        Bytes bytes;
        bool unpacked;
        Packer packer;
    } packets[UNPACKER_MOST_PACKETS];
} Unpacker;

/* Takes a whole record from `rest`, and gives its packed bytes only if they will be wanted. */
typedef Bytes RecordTaker(const void *context, Bytes *rest);

/*
 * Replaces `bytes`, which end where the source's window begins, by the result. That lasts until the
 * next call. Only packets that the window already holds are unpacked early, so it never waits.
 */
bool unpacker_unpack(Unpacker *unpacker, Packing packing, const Source *source, RecordTaker *take,
                     const void *context, Bytes *bytes, LoomError *error);

void unpacker_free(Unpacker *unpacker);

#endif
