/* Ways to fail beyond those of the public header. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <evloom/node.h>

/* Sets "WHAT: the reason in errno" and returns false. */
bool fail_errno(LoomError *error, const char *format, ...) LOOM_PRINTF(2);

#endif
