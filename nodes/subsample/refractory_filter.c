/* Drops the events that follow another of their pixel too soon. */
#include "kernels/refractory.h"

static const LoomOption options[] = {
    LOOM_DURATION(Refractory, period_us, "period", "1ms",
                  "an event passes if its pixel's last one was more than this before", .min = 0,
                  .max = 100e6),
    LOOM_CHOICE(Refractory, after_any, "after", "kept",
                "which events start the period: those that pass, or any", .choices = "kept|any"),
    {0},
};

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    Refractory *self = state;
    self->width = (uint32_t)sensor.width;
    self->pixels = self->width * (uint32_t)sensor.height;
    self->centre = LOOM_LONG_AGO;
    self->last = loom_subsampler_alloc(self->pixels * sizeof *self->last, error);
    return self->last;
}

/* Only a message's first leap back is followed, or unsorted times would take for ever. */
static void mark(void *state, const LoomEvents *events, bool *keep)
{
    Refractory *self = state;
    const RefractoryKernels *kernels = PICK_KERNELS(refractory);
    bool leapt_back = false;
    for (size_t i = 0; (i = kernels->mark_near(self, events, i, keep)) < events->count;) {
        bool back = events->t[i] < self->centre;
        if (back && leapt_back)
            keep[i++] = true;
        else
            kernels->move_centre(self, events->t[i]);
        leapt_back |= back;
    }
}

LOOM_SUBSAMPLER(refractory_filter, Refractory,
                .about = "Drops the events that follow another of their pixel too soon.",
                .options = options, .start = start, .mark = mark);
