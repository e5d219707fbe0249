#include "data/warp.h"

#include <math.h>
#include <string.h>

#include "data/boxes.h"
#include "data/view.h"

enum {
    USUAL_CELL_BYTES = 20 /* ten bins of two polarities */
};

CellGrid cell_grid_of(const LoomStream *counts, LoomMapping to_sensor)
{
    LoomBox sensor = {.w = (float)counts->sensor.width, .h = (float)counts->sensor.height};
    /* An undistorted picture has the sensor's size. */
    sensor = box_to_grid(sensor, to_sensor, &(LoomView){.transposed = counts->view.transposed});
    return (CellGrid){.width = counts->width,
                      .height = counts->height,
                      .cell_bytes =
                          (size_t)counts->channels *
                          (counts->kind == LOOM_TENSOR ? sizeof(float) : (size_t)counts->bins),
                      .used = {(int32_t)fminf(ceilf(sensor.x + sensor.w), (float)counts->width),
                               (int32_t)fminf(ceilf(sensor.y + sensor.h), (float)counts->height)}};
}

/* The cell that lands on `index`, or -1. */
static int source_of(int index, float scale, float shift, int used)
{
    float place = ((float)index + 0.5F - shift) / scale;
    return index < used && place >= 0 && place < (float)used ? (int)place : -1;
}

static inline void copy_cells(const int16_t *columns, int first, int end, size_t cell_bytes,
                              const uint8_t *from, uint8_t *to)
{
    for (int x = first; x < end; x++)
        memcpy(to + (size_t)x * cell_bytes, from + (size_t)columns[x] * cell_bytes, cell_bytes);
}

void warp_cells(const CellGrid *grid, LoomMapping warp, const uint8_t *from, uint8_t *to)
{
    int16_t columns[LOOM_MAX_SIDE];
    int first = 0, end = 0;
    for (int x = 0; x < grid->used.width; x++) {
        columns[x] = (int16_t)source_of(x, warp.scale_x, warp.shift_x, grid->used.width);
        if (columns[x] >= 0) {
            first = end ? first : x;
            end = x + 1;
        }
    }
    size_t cell_bytes = grid->cell_bytes, row_bytes = (size_t)grid->width * cell_bytes;
    for (int y = 0; y < grid->height; y++, to += row_bytes) {
        int row = source_of(y, warp.scale_y, warp.shift_y, grid->used.height);
        if (row < 0 || end - first < grid->width)
            memset(to, 0, row_bytes);
        if (row < 0)
            continue;
        /* A constant size makes each copy two moves. */
        if (cell_bytes == USUAL_CELL_BYTES)
            copy_cells(columns, first, end, USUAL_CELL_BYTES, from + (size_t)row * row_bytes, to);
        else
            copy_cells(columns, first, end, cell_bytes, from + (size_t)row * row_bytes, to);
    }
}

void clear_cells(const CellGrid *grid, LoomBox box, uint8_t *cells)
{
    if (!loom_box_clip(&box, (float)grid->width, (float)grid->height))
        return;
    size_t left = (size_t)box.x, right = (size_t)fminf(ceilf(box.x + box.w), (float)grid->width);
    size_t bottom = (size_t)fminf(ceilf(box.y + box.h), (float)grid->height);
    for (size_t y = (size_t)box.y; y < bottom; y++)
        memset(cells + (y * (size_t)grid->width + left) * grid->cell_bytes, 0,
               (right - left) * grid->cell_bytes);
}
