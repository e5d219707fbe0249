/* Favours events at corners, by the Harris response of a threshold-ordinal surface. */
#include <evloom/numbers.h>

#include "kernels/corner.h"
#include "setting.h"

typedef struct {
    int64_t size, depth;
    double k;
    const CornerKernels *kernels;
    CornerSurface surface;
} Corner;

static const LoomOption options[] = {
    LOOM_INTEGER(Corner, size, "size", "7", "the odd side of the window that an event updates",
                 .min = 5, .max = CORNER_MAX_SIZE),
    LOOM_INTEGER(Corner, depth, "depth", "",
                 "the later events nearby that a pixel outlasts; twice the size unless given",
                 .min = 1, .max = 254),
    LOOM_NUMBER(Corner, k, "k", "0.04", "Harris's weight against edges", .min = 0, .max = 0.25),
    {0},
};

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    (void)node;
    Corner *self = state;
    self->kernels = PICK_KERNELS(corner);
    self->surface = (CornerSurface){.size = (int)self->size,
                                    .depth = (int)(self->depth ? self->depth : 2 * self->size),
                                    .k = (float)self->k};
    return require_odd(self->size, error) && require_setting(plan, "theta", plan->theta > 0, error);
}

/* Draws the window of an event whose x is `shift` past the start of a strip. */
static void draw_stamps(const CornerSurface *surface, int shift, CornerStamp *stamps)
{
    const int size = surface->size;
    for (int row = 0; row < size; row++)
        for (int column = shift; column < shift + size; column++) {
            int at = row * CORNER_STRIP + column % CORNER_STRIP;
            CornerStamp *stamp =
                &stamps[column / CORNER_STRIP * corner_blocks(size) + at / CORNER_BLOCK];
            stamp->lower[at % CORNER_BLOCK] = 1;
            if (row == size / 2 && column == shift + size / 2)
                stamp->raise[at % CORNER_BLOCK] = (uint8_t)(surface->depth + 1);
        }
}

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    CornerSurface *surface = &((Corner *)state)->surface;
    const int strips = corner_strips(surface->size), blocks = corner_blocks(surface->size);
    const size_t stamps = (size_t)strips * (size_t)blocks;
    surface->strip_cells = ROUND_UP((ptrdiff_t)sensor.height * CORNER_STRIP, CORNER_BLOCK) +
                           (ptrdiff_t)blocks * CORNER_BLOCK;
    int all_strips = sensor.width / CORNER_STRIP + strips + 1;
    surface->cells = loom_subsampler_alloc((size_t)(all_strips * surface->strip_cells), error);
    surface->stamps = loom_subsampler_alloc(CORNER_STRIP * stamps * sizeof(CornerStamp), error);
    if (!surface->cells || !surface->stamps)
        return false;
    for (int shift = 0; shift < CORNER_STRIP; shift++)
        draw_stamps(surface, shift, surface->stamps + (size_t)shift * stamps);
    return true;
}

static void score(void *state, const LoomEvents *events, float *scores)
{
    Corner *self = state;
    self->kernels->score(&self->surface, events, scores);
}

LOOM_SUBSAMPLER(subsample_corner, Corner,
                .about = "Favours events at corners, by their Harris response.", .options = options,
                .prepare = prepare, .start = start, .score = score);
