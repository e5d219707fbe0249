/* Drawn things that move or flicker and are not to be found. Without them, any blob is an object.
 */
#ifndef SCENE_CLUTTER_H
#define SCENE_CLUTTER_H

#include "scene/collage.h"

/* Adds one, of a random kind, that takes up about this much of the view. */
void clutter_add(Collage *collage, LoomBox place, Affine motion);

#endif
