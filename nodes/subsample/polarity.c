/* Keeps the events of one polarity. */
#include "kernels/gates.h"

typedef struct {
    int only;
    const GateKernels *kernels;
} Polarity;

static const LoomOption options[] = {
    LOOM_CHOICE(Polarity, only, "only", "on", "the polarity to keep", .choices = "off|on"),
    {0},
};

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    (void)sensor;
    (void)error;
    ((Polarity *)state)->kernels = PICK_KERNELS(gates);
    return true;
}

static void mark(void *state, const LoomEvents *events, bool *keep)
{
    const Polarity *self = state;
    self->kernels->polarity(events, (uint8_t)self->only, keep);
}

LOOM_SUBSAMPLER(polarity, Polarity, .about = "Keeps the events of one polarity.",
                .options = options, .start = start, .mark = mark);
