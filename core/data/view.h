/* Boxes between a stream's grid and the sensor: through a header's mapping, and a stream's view. */
#ifndef DATA_VIEW_H
#define DATA_VIEW_H

#include <evloom/node.h>

/*
 * Through a lens a box goes as the ellipse inside it, since its corners would make it grow each
 * time. One that lies outside the picture is left without area.
 */
LoomBox box_to_sensor(LoomBox box, LoomMapping to_sensor, const LoomView *view);
LoomBox box_to_grid(LoomBox box, LoomMapping to_sensor, const LoomView *view);

/* The second half of box_to_sensor(), for a box that has been through the mapping. */
LoomBox box_from_view(LoomBox box, const LoomView *view);

LoomMapping mapping_composed(LoomMapping first, LoomMapping then);

#endif
