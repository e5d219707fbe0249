#include "formats/unpacker.h"

#include "base/cores.h"
#include "base/numbers.h"

enum {
    /* Fewer are unpacked before another thread has woken. */
    LEAST_SHARED_BYTES = 128 << 10
};

typedef struct UnpackerPacket Packet;

static void unpack_early(void *context, size_t index)
{
    Unpacker *self = context;
    Packet *packet = &self->packets[index];
    packet->unpacked = packer_try_unpack(&packet->packer, self->packing, &packet->bytes);
}

static void add_packet(Unpacker *self, const Source *source, Bytes bytes)
{
    Packet *packet = &self->packets[self->count++];
    packet->offset = source_offset(source) + (bytes.at - source->next);
    packet->bytes = bytes;
    packet->unpacked = false;
}

static void look_ahead(Unpacker *self, const Source *source, RecordTaker *take, const void *context,
                       Bytes first)
{
    if (!self->most)
        self->most = cores_available() > 1 ? UNPACKER_MOST_PACKETS : 1;
    self->count = 0;
    /* Unpacking LZ4 takes no longer than fetching the result from another core's cache. */
    if (self->packing == PACKING_LZ4)
        return;
    add_packet(self, source, first);
    size_t total = first.count;
    for (Bytes rest = {source->next, source_left(source)};
         rest.count && self->count < self->most;) {
        Bytes packed = take(context, &rest);
        total += packed.count;
        if (packed.count)
            add_packet(self, source, packed);
    }
    if (self->count > 1 && total >= LEAST_SHARED_BYTES)
        cores_split(self->count, unpack_early, self);
    else
        self->count = 0;
}

static const Packet *find(const Unpacker *self, int64_t offset)
{
    for (const Packet *packet = self->packets; packet < self->packets + self->count; packet++)
        if (packet->offset == offset)
            return packet;
    return NULL;
}

bool unpacker_unpack(Unpacker *self, Packing packing, const Source *source, RecordTaker *take,
                     const void *context, Bytes *bytes, LoomError *error)
{
    if (packing == PACKING_NONE)
        return true;
    int64_t offset = source_offset(source) - (int64_t)bytes->count;
    if (packing != self->packing || !find(self, offset)) {
        self->packing = packing;
        look_ahead(self, source, take, context, *bytes);
    }
    const Packet *packet = find(self, offset);
    if (packet && packet->unpacked) {
        *bytes = packet->bytes;
        return true;
    }
    /* One buffer alone grows for large packets, and a damaged one is named in its turn. */
    self->packets->unpacked = false;
    return packer_unpack(&self->packets->packer, packing, bytes, error);
}

void unpacker_free(Unpacker *self)
{
    for (size_t i = 0; i < COUNT_OF(self->packets); i++)
        packer_free(&self->packets[i].packer);
}
