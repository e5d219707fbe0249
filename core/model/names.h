/* Darknet's .names files: a class on each line. */
#ifndef MODEL_NAMES_H
#define MODEL_NAMES_H

#include "model/model.h"

/* As a stream has them. A comma in a name becomes a semicolon. There must be `count`. */
bool names_read(const char *path, int count, char names[LOOM_CLASS_NAMES_BYTES], LoomError *error);

/*
 * Those of the model's own name, or else of the only file in its folder that has `count`. Without
 * either, `names` is left empty.
 */
bool names_find(const Model *model, int count, char names[LOOM_CLASS_NAMES_BYTES],
                LoomError *error);

#endif
