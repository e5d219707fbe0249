/* Whether the system's limits leave room, asked ahead of a library that cannot be refused. */
#ifndef BASE_RESOURCES_H
#define BASE_RESOURCES_H

#include <evloom/node.h>

/* For so many more open files, and threads or processes. A failure names the limit. */
bool resources_check(int descriptors, int threads, LoomError *error);

#endif
