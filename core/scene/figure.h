/* A drawn person who walks or stands. Photos have few poses, and no true motion of the limbs. */
#ifndef SCENE_FIGURE_H
#define SCENE_FIGURE_H

#include "scene/collage.h"

/* Adds its sprites and its target. `hips` and `height` are in the view's pixels. */
void figure_add(Collage *collage, int class_id, Point hips, float height);

#endif
