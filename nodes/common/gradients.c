#include "gradients.h"

#include <string.h>

void gradient_copy(const LoomBackward *pass, int port, size_t bytes, void *to)
{
    if (pass->output_gradients[port])
        memcpy(to, pass->output_gradients[port], bytes);
    else
        memset(to, 0, bytes);
}

const float *gradient_kept(const LoomBackward *pass, int port, size_t bytes, Workspace *room,
                           LoomError *error)
{
    if (workspace_reserve(room, bytes, error))
        gradient_copy(pass, port, bytes, room->data);
    return room->data;
}

const float *gradient_given(const LoomBackward *pass, int port, size_t bytes, Workspace *room,
                            LoomError *error)
{
    return pass->output_gradients[port] ? pass->output_gradients[port]
                                        : gradient_kept(pass, port, bytes, room, error);
}
