#include "picture/colour_map.h"

#include "base/numbers.h"

enum {
    SPANS = 16,
    LEVELS_A_SPAN = (MAP_LEVELS - 1) / SPANS,
};

/* Evenly spaced colours of Smith and van der Walt's two maps (CC0), and of Moreland's. */
static const uint32_t stops[][SPANS + 1] = {
    [MAP_VIRIDIS] = {0x440154, 0x48186A, 0x472D7B, 0x424086, 0x3B528B, 0x33638D, 0x2C728E, 0x26828E,
                     0x21918C, 0x1FA088, 0x28AE80, 0x3FBC73, 0x5EC962, 0x84D44B, 0xADDC30, 0xD8E219,
                     0xFDE725},
    [MAP_MAGMA] = {0x000004, 0x0A0822, 0x1D1147, 0x36106B, 0x51127C, 0x6A1C81, 0x832681, 0x9C2E7F,
                   0xB73779, 0xD0416F, 0xE75263, 0xF56B5C, 0xFC8961, 0xFEA772, 0xFEC488, 0xFDE2A3,
                   0xFCFDBF},
    [MAP_COOLWARM] = {0x3B4CC0, 0x4E68D8, 0x6282EA, 0x779AF7, 0x8DB0FE, 0xA3C2FE, 0xB9D0F9,
                      0xCCD9ED, 0xDDDCDC, 0xECD3C5, 0xF5C4AC, 0xF7B093, 0xF4987A, 0xEB7D62,
                      0xDD5F4B, 0xCA3B37, 0xB40426},
};

static Colour stop_of(ColourMapName name, int stop)
{
    uint32_t bits =
        name == MAP_GRAY ? 0x010101U * (uint32_t)(255 * stop / SPANS) : stops[name][stop];
    return (Colour){(uint8_t)(bits >> 16), (uint8_t)(bits >> 8), (uint8_t)bits};
}

ColourMap colour_map(ColourMapName name)
{
    ColourMap map;
    for (int level = 0; level < MAP_LEVELS; level++) {
        int stop = level / LEVELS_A_SPAN;
        map.levels[level] = colour_mixed(stop_of(name, stop), stop_of(name, MIN(stop + 1, SPANS)),
                                         (float)(level % LEVELS_A_SPAN) / LEVELS_A_SPAN);
    }
    return map;
}
