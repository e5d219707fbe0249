/* An output's gradient. None comes where every reader passed over the message; it is then zero. */
#ifndef COMMON_GRADIENTS_H
#define COMMON_GRADIENTS_H

#include "base/memory.h"

/* A copy that outlasts the call. NULL with an error. */
const float *gradient_kept(const LoomBackward *pass, int port, size_t bytes, Workspace *room,
                           LoomError *error);

#endif
