/* The brightness of a pixel, as ITU-R BT.601 weighs its colours. */
#ifndef DATA_LUMA_H
#define DATA_LUMA_H

#include <stdint.h>

enum {
    LUMA_UNIT = 1000
};

/* In thousandths of a colour's unit, for colours of up to 16 bits. */
static inline uint32_t luma_of_colours(uint32_t red, uint32_t green, uint32_t blue)
{
    return 299 * red + 587 * green + 114 * blue;
}

/* Of a grey or RGB pixel, from 0 to 255 * LUMA_UNIT. */
static inline uint32_t luma_of(const uint8_t *pixel, int channels)
{
    return channels == 1 ? LUMA_UNIT * pixel[0] : luma_of_colours(pixel[0], pixel[1], pixel[2]);
}

static inline uint8_t grey_of(const uint8_t *rgb)
{
    return (uint8_t)((luma_of(rgb, 3) + LUMA_UNIT / 2) / LUMA_UNIT);
}

#endif
