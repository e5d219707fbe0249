/* Small files, read whole. What these return ends with a zero byte, and goes to free(). */
#ifndef BASE_TEXT_FILE_H
#define BASE_TEXT_FILE_H

#include <evloom/node.h>

/* Stops one byte past `most`, so that the caller can tell a file that is too large. */
char *whole_file_read(const char *path, size_t most, size_t *bytes, LoomError *error);

/* UTF-8 text without a byte order mark, whose lines end with \n however the file ends them. */
char *text_file_read(const char *path, size_t most, LoomError *error);

#endif
