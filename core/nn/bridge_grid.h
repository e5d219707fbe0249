/* Lays out the planes of the bridge's attention; kernels/bridge_plane.h describes the layout. */
#ifndef NN_BRIDGE_GRID_H
#define NN_BRIDGE_GRID_H

#include "base/memory.h"
#include "nn/kernels/bridge_plane.h"

/* Set the width, height and bins first. The grid's tables last as long as the arena. */
bool sat_grid_lay_out(SatGrid *grid, Arena *arena, LoomError *error);

#endif
