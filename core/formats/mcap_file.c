#include "formats/mcap_file.h"

#include <isa-l/crc.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/mcap.h"
#include "formats/stored_number.h"

enum {
    CHUNK_BYTES = 768 << 10,
    /* A chunk also ends after so long, so that a slow stream reaches a pipe in time. */
    CHUNK_NS = 1000000000,
    /* A channel's id and a number. */
    PAIR_BYTES = 10,
};

static const McapTimes no_times = {UINT64_MAX, 0};

/* Gives the place of its fields, for end_record(). */
static size_t begin_record(ByteList *list, int kind)
{
    byte_list_add_number(list, (uint64_t)kind, 1);
    byte_list_add_number(list, 0, sizeof(uint64_t));
    return list->count;
}

/* `more` of its bytes are yet to follow. */
static void end_record(ByteList *list, size_t fields, size_t more)
{
    if (!list->failed)
        put_u64(list->items + fields - sizeof(uint64_t), list->count - fields + more);
}

static void add_u64(ByteList *list, uint64_t number)
{
    byte_list_add_number(list, number, sizeof number);
}

/* Ids in the file count from 1. A channel's schema has the same. */
static void add_id(ByteList *list, int channel)
{
    byte_list_add_number(list, (uint64_t)channel + 1, sizeof(uint16_t));
}

static bool emit(McapFile *self, const void *bytes, size_t count, LoomError *error)
{
    self->offset += count;
    return !count || output_file_write(self->file, bytes, count, error);
}

static bool emit_list(McapFile *self, ByteList *list, LoomError *error)
{
    size_t count = list->count;
    list->count = 0;
    return list->failed ? loom_fail(error, "out of memory") : emit(self, list->items, count, error);
}

bool mcap_file_begin(McapFile *self, LoomError *error)
{
    self->times = self->chunk_times = no_times;
    ByteList *list = &self->records;
    byte_list_add(list, MCAP_MAGIC, MCAP_MAGIC_BYTES);
    size_t fields = begin_record(list, MCAP_HEADER);
    byte_list_add_text(list, "ros2");
    byte_list_add_text(list, "evloom");
    end_record(list, fields, 0);
    return emit_list(self, list, error);
}

static void add_schema(ByteList *list, const McapChannel *channel)
{
    size_t fields = begin_record(list, MCAP_SCHEMA);
    add_id(list, channel->id);
    byte_list_add_text(list, channel->type);
    byte_list_add_text(list, "ros2msg");
    byte_list_add_text(list, channel->definition);
    end_record(list, fields, 0);
}

static void add_channel(ByteList *list, const McapChannel *channel)
{
    static const char key[] = "offered_qos_profiles"; /* ROS 2 Humble needs it, even if empty */
    size_t fields = begin_record(list, MCAP_CHANNEL);
    add_id(list, channel->id);
    add_id(list, channel->id);
    byte_list_add_text(list, channel->topic);
    byte_list_add_text(list, "cdr");
    byte_list_add_number(list, strlen(key) + 2 * sizeof(uint32_t), sizeof(uint32_t));
    byte_list_add_text(list, key);
    byte_list_add_text(list, "");
    end_record(list, fields, 0);
}

/* A map from channels to numbers, without those that are 0. */
static void add_map(ByteList *list, const uint64_t numbers[MCAP_FILE_CHANNELS])
{
    size_t count = 0;
    for (int id = 0; id < MCAP_FILE_CHANNELS; id++)
        count += numbers[id] != 0;
    byte_list_add_number(list, count * PAIR_BYTES, sizeof(uint32_t));
    for (int id = 0; id < MCAP_FILE_CHANNELS; id++) {
        if (!numbers[id])
            continue;
        add_id(list, id);
        add_u64(list, numbers[id]);
    }
}

static const char *compression_name(const McapFile *self)
{
    return self->packing == PACKING_NONE ? "" : packing_name(self->packing);
}

static bool emit_chunk(McapFile *self, Bytes packed, LoomError *error)
{
    ByteList *list = &self->records;
    size_t fields = begin_record(list, MCAP_CHUNK);
    byte_list_add(list, &self->chunk_times, sizeof self->chunk_times);
    add_u64(list, self->chunk.count);
    byte_list_add_number(list, crc32_gzip_refl(0, self->chunk.items, self->chunk.count),
                         sizeof(uint32_t));
    byte_list_add_text(list, compression_name(self));
    add_u64(list, packed.count);
    end_record(list, fields, packed.count);
    return emit_list(self, list, error) && emit(self, packed.at, packed.count, error);
}

static bool emit_message_indexes(McapFile *self, uint64_t *offsets, LoomError *error)
{
    ByteList *list = &self->records;
    for (int id = 0; id < MCAP_FILE_CHANNELS; id++) {
        ByteList *index = &self->message_indexes[id];
        list->failed |= index->failed;
        if (!index->count)
            continue;
        offsets[id] = self->offset + list->count;
        size_t fields = begin_record(list, MCAP_MESSAGE_INDEX);
        add_id(list, id);
        byte_list_add_counted(list, index->items, index->count);
        end_record(list, fields, 0);
        index->count = 0;
    }
    return emit_list(self, list, error);
}

static bool flush_chunk(McapFile *self, LoomError *error)
{
    Bytes packed = {self->chunk.items, self->chunk.count};
    uint64_t start = self->offset, offsets[MCAP_FILE_CHANNELS] = {0};
    if (!packed.count)
        return true;
    if (!packer_pack(&self->packer, self->packing, &packed, error) ||
        !emit_chunk(self, packed, error))
        return false;
    uint64_t end = self->offset;
    if (!emit_message_indexes(self, offsets, error))
        return false;
    ByteList *list = &self->chunk_indexes;
    size_t fields = begin_record(list, MCAP_CHUNK_INDEX);
    byte_list_add(list, &self->chunk_times, sizeof self->chunk_times);
    add_u64(list, start);
    add_u64(list, end - start);
    add_map(list, offsets);
    add_u64(list, self->offset - end);
    byte_list_add_text(list, compression_name(self));
    add_u64(list, packed.count);
    add_u64(list, self->chunk.count);
    end_record(list, fields, 0);
    self->chunks++;
    self->chunk.count = 0;
    self->chunk_times = no_times;
    return true;
}

static void widen(McapTimes *times, uint64_t t)
{
    *times = (McapTimes){MIN(times->first, t), MAX(times->last, t)};
}

bool mcap_file_add(McapFile *self, const McapChannel *channel, uint64_t nanoseconds,
                   const ByteList *head, Bytes tail, LoomError *error)
{
    ByteList *chunk = &self->chunk;
    if (!self->channels[channel->id]) {
        self->channels[channel->id] = channel;
        add_schema(chunk, channel);
        add_channel(chunk, channel);
    }
    add_u64(&self->message_indexes[channel->id], nanoseconds);
    add_u64(&self->message_indexes[channel->id], chunk->count);
    size_t fields = begin_record(chunk, MCAP_MESSAGE);
    add_id(chunk, channel->id);
    byte_list_add_number(chunk, self->messages[channel->id]++, sizeof(uint32_t));
    add_u64(chunk, nanoseconds); /* when it was logged */
    add_u64(chunk, nanoseconds); /* and published */
    byte_list_add(chunk, head->items, head->count);
    byte_list_add(chunk, tail.at, tail.count);
    end_record(chunk, fields, 0);
    if (head->failed || chunk->failed)
        return loom_fail(error, "out of memory");
    widen(&self->times, nanoseconds);
    widen(&self->chunk_times, nanoseconds);
    bool full = chunk->count >= CHUNK_BYTES || nanoseconds - self->chunk_times.first >= CHUNK_NS;
    return !full || flush_chunk(self, error);
}

static void add_statistics(const McapFile *self, ByteList *list)
{
    uint64_t messages = 0, channels = 0;
    for (int id = 0; id < MCAP_FILE_CHANNELS; id++) {
        messages += self->messages[id];
        channels += self->channels[id] != NULL;
    }
    size_t fields = begin_record(list, MCAP_STATISTICS);
    add_u64(list, messages);
    byte_list_add_number(list, channels, sizeof(uint16_t)); /* schemas */
    byte_list_add_number(list, channels, sizeof(uint32_t));
    add_u64(list, 0); /* no attachments, and no metadata */
    byte_list_add_number(list, self->chunks, sizeof(uint32_t));
    add_u64(list, MIN(self->times.first, self->times.last));
    add_u64(list, self->times.last);
    add_map(list, self->messages);
    end_record(list, fields, 0);
}

/* A checksum of 0 stands for none. Each chunk has its own. */
bool mcap_file_end(McapFile *self, LoomError *error)
{
    if (!flush_chunk(self, error))
        return false;
    ByteList *list = &self->records;
    size_t fields = begin_record(list, MCAP_DATA_END);
    byte_list_add_number(list, 0, sizeof(uint32_t));
    end_record(list, fields, 0);
    uint64_t summary = self->offset + list->count;
    for (int id = 0; id < MCAP_FILE_CHANNELS; id++)
        if (self->channels[id])
            add_schema(list, self->channels[id]);
    for (int id = 0; id < MCAP_FILE_CHANNELS; id++)
        if (self->channels[id])
            add_channel(list, self->channels[id]);
    add_statistics(self, list);
    if (!emit_list(self, list, error) || !emit_list(self, &self->chunk_indexes, error))
        return false;
    fields = begin_record(list, MCAP_FOOTER);
    add_u64(list, summary);
    add_u64(list, 0); /* no table of the summary's parts */
    byte_list_add_number(list, 0, sizeof(uint32_t));
    end_record(list, fields, 0);
    byte_list_add(list, MCAP_MAGIC, MCAP_MAGIC_BYTES);
    return emit_list(self, list, error);
}

void mcap_file_free(McapFile *self)
{
    packer_free(&self->packer);
    free(self->chunk.items);
    free(self->records.items);
    free(self->chunk_indexes.items);
    for (int id = 0; id < MCAP_FILE_CHANNELS; id++)
        free(self->message_indexes[id].items);
}
