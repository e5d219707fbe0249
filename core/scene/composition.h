/* What a random scene shows of an album's photos, how large, and how it all moves. */
#ifndef SCENE_COMPOSITION_H
#define SCENE_COMPOSITION_H

#include "scene/collage.h"

enum {
    NO_FIGURES = -1
};

/* Fills an empty collage. Drawn people get the class `figure_class`, unless it is NO_FIGURES. */
void compose(Collage *collage, int figure_class);

#endif
