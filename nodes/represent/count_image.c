/* Each window's events, counted by pixel and polarity. */
#include <string.h>

#include "representation.h"

static const LoomOption options[] = {REPRESENTATION_OPTIONS, {0}};

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const Representation *self = state;
    float *image = memset(tensor->data, 0, tensor->bytes);
    for (size_t i = 0; i < events->count; i++)
        image[pixel_cell(self, events->x[i], events->y[i]) + events->p[i]]++;
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    return representation_start(state, node, input, outputs, 2, draw, error);
}

LOOM_NODE(count_image, Representation, REPRESENTATION_NODE,
          .about = "Counts each window's events by pixel, in two channels: OFF and ON.",
          .options = options, .start = start, .stop = representation_stop);
