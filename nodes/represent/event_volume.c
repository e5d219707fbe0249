/* The input of grafted networks: signed polarities, summed in slices of time. */
#include <evloom/representation.h>

#include "kernels/draw.h"

enum {
    MODE_BILINEAR,
    MODE_SUM,
};

typedef struct {
    LoomRepresentation base;
    int64_t slices;
    int mode;
    Volume volume;
} EventVolume;

static const LoomOption options[] = {
    LOOM_REPRESENTATION_OPTIONS,
    LOOM_INTEGER(EventVolume, slices, "slices", "3",
                 "slices of time, from the window's first event to its last", .min = 1, .max = 256,
                 .recorded = true),
    LOOM_CHOICE(EventVolume, mode, "mode", "bilinear",
                "share each event between its two nearest slices, or add it to one",
                .choices = "bilinear|sum", .recorded = true),
    LOOM_SWITCH(EventVolume, volume.standardise, "standardise", "true",
                "give the cells that are not zero a mean of 0 and a deviation of 1",
                .recorded = true),
    {0},
};

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const EventVolume *self = state;
    PICK_KERNELS(draw)->volume(self->base.layout, events, &self->volume, tensor->data);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    EventVolume *self = state;
    if (!loom_representation_start(&self->base, node, input, outputs, self->slices,
                                   (LoomDrawer){.draw = draw}, error))
        return false;
    Volume *volume = &self->volume;
    size_t blocks = self->base.layout.cells / VOLUME_BLOCK + 1;
    volume->bilinear = self->mode == MODE_BILINEAR;
    volume->spills = loom_alloc(node, blocks * VOLUME_BLOCK * sizeof *volume->spills, error);
    volume->touched = loom_alloc(node, blocks, error);
    volume->list = loom_alloc(node, blocks * sizeof *volume->list, error);
    return volume->spills && volume->touched && volume->list;
}

LOOM_NODE(event_volume, EventVolume, LOOM_REPRESENTATION_NODE,
          .about = "Sums each window's polarities, as +1 and -1, in slices of time.",
          .options = options, .start = start);
