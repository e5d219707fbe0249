/* Mirroring and zooming a grid of cells, by nearest neighbour. */
#ifndef DATA_WARP_H
#define DATA_WARP_H

#include <evloom/node.h>

typedef struct {
    int width, height;
    size_t cell_bytes;
    LoomSensor used; /* the top left part that the sensor fills; the rest is padding */
} CellGrid;

/* The grid of a stream of counts or tensors, whose cells `to_sensor` takes to the sensor. */
CellGrid cell_grid_of(const LoomStream *counts, LoomMapping to_sensor);

/*
 * Each used cell of `to` takes the cell of `from` that `warp` brings to its centre. All others,
 * and those that would come from outside, become zero.
 */
void warp_cells(const CellGrid *grid, LoomMapping warp, const uint8_t *from, uint8_t *to);

/* Zeroes every cell that a box touches. */
void clear_cells(const CellGrid *grid, LoomBox box, uint8_t *cells);

#endif
