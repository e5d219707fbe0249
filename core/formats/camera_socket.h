/* Connecting to a camera's server, or listening for its datagrams. */
#ifndef FORMATS_CAMERA_SOCKET_H
#define FORMATS_CAMERA_SOCKET_H

#include <evloom/node.h>

/* Whether this is tcp://HOST:PORT, udp://HOST:PORT or the path of a local socket. */
bool camera_socket_is_named(const char *path);

/* Gives a descriptor, or -1. Reading it fails within ten seconds of the other host's going. */
int camera_socket_connect(const char *path, LoomError *error);

/* For udp://HOST:PORT the socket is bound and not connected, since such a camera only sends. */
bool camera_socket_is_udp(const char *path);

/* The datagrams for which such a socket has had no room. */
int64_t camera_socket_losses(int descriptor);

#endif
