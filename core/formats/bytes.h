/* A stretch of bytes that belong to someone else. */
#ifndef FORMATS_BYTES_H
#define FORMATS_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *at;
    size_t count;
} Bytes;

/* Takes from the front. If there are too few, `at` becomes NULL, in the result and for good. */
static inline Bytes bytes_take(Bytes *bytes, size_t count)
{
    if (!bytes->at || count > bytes->count)
        return *bytes = (Bytes){0};
    Bytes front = {bytes->at, count};
    *bytes = (Bytes){bytes->at + count, bytes->count - count};
    return front;
}

/* Takes an unsigned little-endian number of up to 8 bytes, or gives 0 as bytes_take() fails. */
static inline uint64_t bytes_take_number(Bytes *bytes, size_t count)
{
    uint64_t number = 0;
    Bytes front = bytes_take(bytes, count);
    if (front.at)
        memcpy(&number, front.at, count);
    return number;
}

static inline uint64_t bytes_take_big_endian(Bytes *bytes, size_t count)
{
    return __builtin_bswap64(bytes_take_number(bytes, count)) >> (64 - 8 * count);
}

static inline bool bytes_are(Bytes bytes, const char *text)
{
    return bytes.at && bytes.count == strlen(text) && memcmp(bytes.at, text, bytes.count) == 0;
}

/* Whether there are none of the control bytes that all binary formats soon have. */
static inline bool bytes_are_text(Bytes bytes)
{
    for (size_t i = 0; i < bytes.count; i++) {
        if (bytes.at[i] < '\t' || (bytes.at[i] > '\r' && bytes.at[i] < 0x1A))
            return false;
    }
    return true;
}

#endif
