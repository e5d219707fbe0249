/* Brings a large sensor's events onto a classifier's grid, so that none is lost to resizing. */
#include "base/numbers.h"
#include "model/model.h"
#include "move.h"

typedef struct {
    Mover mover;
    const char *model;
    LoomSensor size;
} Shrink;

static const LoomOption options[] = {
    LOOM_INPUT(Shrink, model, "model", NULL,
               "the classifier; events move to its size if both their sides are larger",
               .recorded = true),
    LOOM_SIZE(Shrink, size, "size", "", "the most cells across and down, in place of that rule",
              .recorded = true),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    (void)node;
    Shrink *self = state;
    LoomSensor from = {input->width, input->height}, to = self->size;
    if (!to.width) {
        Model model = {0};
        bool read = model_read(&model, self->model, error);
        to = (LoomSensor){model.input.width, model.input.height};
        model_free(&model);
        if (!read)
            return false;
        if (from.width <= to.width || from.height <= to.height)
            to = from;
    }
    self->size = (LoomSensor){MIN(to.width, from.width), MIN(to.height, from.height)};
    mover_start_resizing(&self->mover, self->size, output);
    return true;
}

LOOM_NODE(shrink_events, Shrink, MOVER_NODE,
          .about = "Moves events to the coarser grid of a classifier, where neighbours add up.",
          .options = options, .start = start, .process = mover_process);
