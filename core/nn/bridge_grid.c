#include "nn/bridge_grid.h"

#include <string.h>

#include "base/numbers.h"

enum {
    MAX_PIXELS = 1 << 20 /* well below where a float can no longer address every cell */
};

static bool start_order(SatOrder *order, int count, Arena *arena, LoomError *error)
{
    order->count = count;
    order->pixel = arena_alloc(arena, sizeof(int32_t) * count, error);
    order->filled = arena_alloc(arena, sizeof(float) * count, error);
    if (!order->pixel || !order->filled)
        return false;
    memset(order->pixel, -1, sizeof(int32_t) * count);
    return true;
}

static void place_pixel(SatGrid *grid, int y, int x)
{
    int padded = y * grid->pitch + x;
    int slot = sat_slot(y / SAT_TILE_ROWS * grid->width + x, y % SAT_TILE_ROWS);
    grid->padded.pixel[padded] = grid->slots.pixel[slot] = y * grid->width + x;
    grid->padded.filled[padded] = grid->slots.filled[slot] = 1;
    grid->slot_y[slot] = (float)y;
    grid->slot_x[slot] = (float)x;
}

bool sat_grid_lay_out(SatGrid *grid, Arena *arena, LoomError *error)
{
    if ((int64_t)grid->width * grid->height > MAX_PIXELS)
        return loom_fail(error, "its input is %dx%d, but may have at most %d pixels", grid->width,
                         grid->height, MAX_PIXELS);
    grid->tens = DIVIDE_UP(grid->bins, SAT_TEN);
    grid->bands = DIVIDE_UP(grid->height, SAT_TILE_ROWS);
    grid->tiles = ROUND_UP(grid->bands * grid->width, SAT_BLOCK);
    grid->pitch = grid->width + SAT_REACH; /* one row's right margin is the next one's left */
    grid->origin = ROUND_UP(SAT_REACH * grid->pitch + SAT_REACH, SAT_BLOCK);
    /* Loops run past the last row by up to three blocks. An odd number spreads the cache's sets. */
    int end = grid->origin + (grid->bands * SAT_TILE_ROWS + SAT_REACH) * grid->pitch;
    grid->area = ((DIVIDE_UP(end, SAT_BLOCK) + 3) | 1) * SAT_BLOCK;

    int slots = grid->tiles * SAT_TILE_ROWS;
    grid->slot_y = arena_alloc(arena, sizeof(float) * slots, error);
    grid->slot_x = arena_alloc(arena, sizeof(float) * slots, error);
    if (!grid->slot_y || !grid->slot_x || !start_order(&grid->slots, slots, arena, error) ||
        !start_order(&grid->padded, ROUND_UP(grid->height * grid->pitch, 2 * SAT_BLOCK), arena,
                     error))
        return false;
    for (int y = 0; y < grid->height; y++)
        for (int x = 0; x < grid->width; x++)
            place_pixel(grid, y, x);
    return true;
}
