/* Saves what passes an output as one NumPy array, in PyTorch's order of axes. */
#ifndef RUNTIME_OBSERVE_TAP_H
#define RUNTIME_OBSERVE_TAP_H

#include <evloom/node.h>

typedef struct Tap Tap;

/* The stream must outlast the tap. */
Tap *tap_open(const char *path, const LoomStream *stream, LoomError *error);

/* A blank becomes zeros for each of its windows. Dense messages must agree in their count. */
bool tap_write(Tap *tap, const LoomMessage *message, LoomError *error);

bool tap_commit(Tap *tap, LoomError *error);

/* NULL is harmless. */
void tap_close(Tap *tap);

#endif
