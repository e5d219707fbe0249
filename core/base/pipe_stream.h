/* Writing to a pipe or a socket, whose reader must not hold up a run that has failed. */
#ifndef BASE_PIPE_STREAM_H
#define BASE_PIPE_STREAM_H

#include <stdio.h>

/* As open() for writing. It waits for a named pipe's reader only until the run stops. */
int pipe_open(const char *path);

/* As fdopen() for writing. On a pipe or a socket, the stream has no fileno(). */
FILE *pipe_stream_new(int descriptor);

#endif
