/* Darknet's .names files: a class on each line. */
#ifndef MODEL_NAMES_H
#define MODEL_NAMES_H

#include "model/model.h"

/* As a stream has them. A comma in a name becomes a semicolon. There must be `count`. */
bool names_read(const char *path, int count, char names[LOOM_CLASS_NAMES_BYTES], LoomError *error);

/*
 * Those that the model holds, or else the file of its name, or the only one in its folder that has
 * `count`. Without any, `names` is left empty.
 */
bool names_find(const Model *model, int count, char names[LOOM_CLASS_NAMES_BYTES],
                LoomError *error);

#endif
