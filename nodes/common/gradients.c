#include "gradients.h"

#include <string.h>

const float *gradient_kept(const LoomBackward *pass, int port, size_t bytes, Workspace *room,
                           LoomError *error)
{
    if (!workspace_reserve(room, bytes, error))
        return NULL;
    const float *given = pass->output_gradients[port];
    return given ? memcpy(room->data, given, bytes) : memset(room->data, 0, bytes);
}
