/* MCAP's records. Each is a byte for its kind, a length of 64 bits, and its fields. */
#ifndef FORMATS_MCAP_H
#define FORMATS_MCAP_H

#define MCAP_MAGIC "\x89MCAP0\r\n"

enum {
    MCAP_HEADER = 1,
    MCAP_FOOTER,
    MCAP_SCHEMA,
    MCAP_CHANNEL,
    MCAP_MESSAGE,
    MCAP_CHUNK,
    MCAP_MESSAGE_INDEX,
    MCAP_CHUNK_INDEX,
    MCAP_STATISTICS = 11,
    MCAP_DATA_END = 15,
};

enum {
    MCAP_MAGIC_BYTES = sizeof MCAP_MAGIC - 1,
    MCAP_RECORD_HEADER_BYTES = 9,
    MCAP_FOOTER_BYTES = MCAP_RECORD_HEADER_BYTES + 20,
    /* A message's channel, sequence number, and times of logging and publishing. */
    MCAP_MESSAGE_HEADER_BYTES = 22,
};

#endif
