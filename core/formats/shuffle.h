/* Undoes the shuffles that help numbers to compress. Bytes that were left over are copied. */
#ifndef FORMATS_SHUFFLE_H
#define FORMATS_SHUFFLE_H

#include <stddef.h>
#include <stdint.h>

/* From all the items' first bytes, then all their second ones, and so on. */
void unshuffle_bytes(const uint8_t *from, uint8_t *to, size_t bytes, size_t item_bytes);

/* The same with bits, for whole groups of eight items. */
void unshuffle_bits(const uint8_t *from, uint8_t *to, size_t bytes, size_t item_bytes);

#endif
