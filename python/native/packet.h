/* A message as a Python object. NumPy sees its data, uncopied, as an array of bytes. */
#ifndef NATIVE_PACKET_H
#define NATIVE_PACKET_H

#include "native.h"

typedef struct {
    PyObject base;
    LoomMessage message;
    LoomKind kind;
    LoomSensor grid;
    int channels, bins;
    PyObject *layout; /* the tuple of these, once it has been asked for */
    bool sole;        /* whoever else has a reference will only drop it */
} Packet;

/* Takes over the message, even on failure. */
PyObject *packet_new(LoomMessage *message, const LoomStream *stream);

/* For a node's input, whose reference stays the runtime's. */
PyObject *packet_of_input(const LoomMessage *input, const LoomStream *stream);

/* A packet with a copy of these bytes. */
PyObject *packet_of_bytes(const void *bytes, size_t count);

/* NULL, with an exception, for any other object. */
Packet *as_packet(PyObject *object);

/* Another reference to its message, for a node. */
LoomMessage packet_share(Packet *packet);

/* As message_allocate(), but the memory goes back to the system once it is dropped. */
bool message_allocate_alone(size_t bytes, LoomMessage *message, LoomError *error);

/* Sets the span of a message of events, as a reader does, and gives the grid that they fill. */
LoomSensor message_measure(LoomMessage *message);

#endif
