/* The small text files of a data set, line by line. */
#ifndef DATASETS_LINES_H
#define DATASETS_LINES_H

#include <evloom/node.h>

/* Cuts the white space off both ends, in place. */
char *trimmed(char *line);

/*
 * Gives `take` each line that is not empty, without a byte order mark or the space around it. A
 * failure is prefixed with the path and the line's number.
 */
bool read_lines(const char *path, bool (*take)(void *context, char *line, LoomError *error),
                void *context, LoomError *error);

#endif
