/*
 * A file that appears whole or not at all, even after kill -9. Open it in `start`, commit it in
 * `finish` and close it in `stop`. "-" is standard output. Pipes and devices are written directly.
 */
#ifndef EVLOOM_OUTPUT_H
#define EVLOOM_OUTPUT_H

#include <evloom/node.h>

#pragma GCC visibility push(default)

typedef struct OutputFile LoomOutput;

LoomOutput *loom_output_open(const char *path, LoomError *error);

/* Buffered. A failure names the path and the reason. */
bool loom_output_write(LoomOutput *file, const void *bytes, size_t count, LoomError *error);
bool loom_output_printf(LoomOutput *file, LoomError *error, const char *format, ...) LOOM_PRINTF(3);

/* The file takes the path's place, unless a signal has cut the run short. */
bool loom_output_commit(LoomOutput *file, LoomError *error);

/* Removes the file unless it was committed. NULL is harmless. */
void loom_output_close(LoomOutput *file);

#pragma GCC visibility pop

#endif
