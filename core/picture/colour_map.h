/* Colours for numbers. */
#ifndef PICTURE_COLOUR_MAP_H
#define PICTURE_COLOUR_MAP_H

#include "picture/picture.h"

#define COLOUR_MAP_CHOICES "viridis|magma|coolwarm|gray"

typedef enum {
    MAP_VIRIDIS,
    MAP_MAGMA,
    MAP_COOLWARM,
    MAP_GRAY,
} ColourMapName;

enum {
    MAP_LEVELS = 257 /* odd, so that the middle has a colour of its own */
};

typedef struct {
    Colour levels[MAP_LEVELS];
} ColourMap;

ColourMap colour_map(ColourMapName name);

/* `fraction` is clipped to the range from 0 to 1. What is not a number is pure green. */
static inline Colour colour_map_at(const ColourMap *map, float fraction)
{
    if (fraction != fraction)
        return (Colour){0, 255, 0};
    fraction = fraction < 0 ? 0 : fraction > 1 ? 1 : fraction;
    return map->levels[(int)(fraction * (MAP_LEVELS - 1) + 0.5F)];
}

#endif
