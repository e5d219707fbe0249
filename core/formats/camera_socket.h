/* Connecting to a camera's server. Nothing here listens. */
#ifndef FORMATS_CAMERA_SOCKET_H
#define FORMATS_CAMERA_SOCKET_H

#include <evloom/node.h>

/* Whether this is tcp://HOST:PORT, or the path of a local socket. */
bool camera_socket_is_named(const char *path);

/* Gives a descriptor, or -1. Reading it fails within ten seconds of the other host's going. */
int camera_socket_connect(const char *path, LoomError *error);

#endif
