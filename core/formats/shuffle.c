#include "formats/shuffle.h"

#include <string.h>

#include "base/vector.h"

enum {
    GROUP = 32
};

/* With a constant size, a group becomes vector code. */
INLINE void gather(const uint8_t *restrict from, uint8_t *restrict to, size_t items,
                   size_t item_bytes)
{
    size_t first = 0;
    for (; first + GROUP <= items; first += GROUP) {
        for (size_t i = first; i < first + GROUP; i++) {
            UNROLLED_BY(8)
            for (size_t byte = 0; byte < item_bytes; byte++)
                to[i * item_bytes + byte] = from[byte * items + i];
        }
    }
    for (size_t i = first; i < items; i++) {
        for (size_t byte = 0; byte < item_bytes; byte++)
            to[i * item_bytes + byte] = from[byte * items + i];
    }
}

void unshuffle_bytes(const uint8_t *from, uint8_t *to, size_t bytes, size_t item_bytes)
{
    size_t items = bytes / item_bytes, done = items * item_bytes;
    if (item_bytes == 2)
        gather(from, to, items, 2);
    else if (item_bytes == 4)
        gather(from, to, items, 4);
    else if (item_bytes == 8)
        gather(from, to, items, 8);
    else
        gather(from, to, items, item_bytes);
    memcpy(to + done, from + done, bytes - done);
}

/* Mirrors a square of 8 by 8 bits about its diagonal. */
static uint64_t transpose_bits(uint64_t square)
{
    uint64_t swap = (square ^ square >> 7) & 0x00AA00AA00AA00AA;
    square ^= swap ^ swap << 7;
    swap = (square ^ square >> 14) & 0x0000CCCC0000CCCC;
    square ^= swap ^ swap << 14;
    swap = (square ^ square >> 28) & 0x00000000F0F0F0F0;
    return square ^ swap ^ swap << 28;
}

void unshuffle_bits(const uint8_t *from, uint8_t *to, size_t bytes, size_t item_bytes)
{
    size_t groups = bytes / item_bytes / 8, done = 8 * groups * item_bytes;
    for (size_t byte = 0; byte < item_bytes; byte++) {
        for (size_t group = 0; group < groups; group++) {
            uint64_t square = 0;
            for (size_t bit = 0; bit < 8; bit++)
                square |= (uint64_t)from[(8 * byte + bit) * groups + group] << 8 * bit;
            square = transpose_bits(square);
            for (size_t i = 0; i < 8; i++)
                to[(8 * group + i) * item_bytes + byte] = (uint8_t)(square >> 8 * i);
        }
    }
    memcpy(to + done, from + done, bytes - done);
}
