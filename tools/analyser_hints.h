/* Included only by `make lint`: tells clang's analyser that the ways to fail return false. */
#ifndef TOOLS_ANALYSER_HINTS_H
#define TOOLS_ANALYSER_HINTS_H

#include "base/error.h"

static inline bool known_false(bool result)
{
    (void)result;
    return false;
}

#define loom_fail(...) known_false(loom_fail(__VA_ARGS__))
#define loom_fail_in(...) known_false(loom_fail_in(__VA_ARGS__))
#define fail_errno(...) known_false(fail_errno(__VA_ARGS__))

#endif
