/* Numbers as files store them: unaligned, and little-endian unless a name says otherwise. */
#ifndef FORMATS_STORED_NUMBER_H
#define FORMATS_STORED_NUMBER_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian hosts are supported");

typedef struct {
    char kind;     /* 'i', 'u' or 'f' */
    uint8_t bytes; /* 1, 2, 4 or 8; a float has 4 or 8 */
    bool big_endian;
} NumberType;

static inline uint16_t get_u16(const void *from)
{
    uint16_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint32_t get_u32(const void *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint64_t get_u64(const void *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline float get_float16(const void *from)
{
    unsigned bits = get_u16(from);
    int exponent = (int)(bits >> 10 & 31);
    unsigned fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

static inline float get_bfloat16(const void *from)
{
    uint32_t bits = (uint32_t)get_u16(from) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* These return the place after the number. */
static inline uint8_t *put_u16(uint8_t *to, uint16_t value)
{
    return (uint8_t *)memcpy(to, &value, sizeof value) + sizeof value;
}

static inline uint8_t *put_u32(uint8_t *to, uint32_t value)
{
    return (uint8_t *)memcpy(to, &value, sizeof value) + sizeof value;
}

static inline uint8_t *put_u64(uint8_t *to, uint64_t value)
{
    return (uint8_t *)memcpy(to, &value, sizeof value) + sizeof value;
}

/* For a float, its bits. */
static inline int64_t stored_integer(const void *from, NumberType type)
{
    int spare = 64 - 8 * type.bytes;
    uint64_t bits = type.bytes == 1   ? *(const uint8_t *)from
                    : type.bytes == 2 ? get_u16(from)
                    : type.bytes == 4 ? get_u32(from)
                                      : get_u64(from);
    if (type.big_endian)
        bits = __builtin_bswap64(bits) >> spare;
    return type.kind == 'i' ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
}

static inline double stored_number(const void *from, NumberType type)
{
    union {
        int64_t integer;
        float single;
        double number;
    } value = {.integer = stored_integer(from, type)};
    if (type.kind == 'f')
        return type.bytes == 4 ? value.single : value.number;
    return type.kind == 'u' ? (double)(uint64_t)value.integer : (double)value.integer;
}

#endif
