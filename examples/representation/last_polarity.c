/* Each pixel's last polarity in the window: `level` for ON, minus that for OFF, and else 0. */
#include <evloom/representation.h>

typedef struct {
    LoomRepresentation base; /* must come first */
    double level;
} State;

static const LoomOption options[] = {
    LOOM_REPRESENTATION_OPTIONS,
    LOOM_NUMBER(State, level, "level", "1", "the value of an ON event"),
    {0},
};

/* The tensor is float [y][x][channel], and begins each window as zeros. */
static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const State *self = state;
    float *pixels = tensor->data, level = (float)self->level;
    for (size_t i = 0; i < events->count; i++)
        pixels[events->y[i] * self->base.layout.width + events->x[i]] =
            events->p[i] ? level : -level;
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    const int channels = 1;
    return loom_representation_start(state, node, input, outputs, channels,
                                     (LoomDrawer){.draw = draw, .in_parts = true}, error);
}

LOOM_NODE(last_polarity, State, LOOM_REPRESENTATION_NODE,
          .about = "Gives each pixel's last polarity in the window.", .options = options,
          .start = start);
