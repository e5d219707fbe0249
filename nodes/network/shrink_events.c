/* Brings a large sensor's events onto a classifier's grid, so that none is lost to resizing. */
#include <string.h>

#include "base/numbers.h"
#include "model/model.h"

typedef struct {
    const char *model;
    LoomSensor size, from;
    uint16_t *columns, *rows; /* the cell of each of the input's */
} Shrink;

static const LoomOption options[] = {
    LOOM_INPUT(Shrink, model, "model", NULL,
               "the classifier; events move to its size if both their sides are larger",
               .recorded = true),
    LOOM_SIZE(Shrink, size, "size", "", "the most cells across and down, in place of that rule",
              .recorded = true),
    {0},
};

static uint16_t *plan_axis(LoomNode *node, int from, int to, LoomError *error)
{
    uint16_t *cells = loom_alloc(node, (size_t)from * sizeof *cells, error);
    for (int i = 0; cells && i < from; i++)
        cells[i] = (uint16_t)(i * to / from);
    return cells;
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    Shrink *self = state;
    LoomSensor from = self->from = (LoomSensor){input->width, input->height}, to = self->size;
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
    output->width = MIN(to.width, from.width);
    output->height = MIN(to.height, from.height);
    self->size = (LoomSensor){output->width, output->height};
    self->columns = plan_axis(node, from.width, output->width, error);
    self->rows = plan_axis(node, from.height, output->height, error);
    return self->columns && self->rows;
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    const Shrink *self = state;
    LoomMessage output;
    if (!input->header.count || memcmp(&self->size, &self->from, sizeof self->size) == 0) {
        output = loom_message_keep(input);
    } else {
        if (!loom_message_new(node, 0, &input->header, input->header.count, &output, error))
            return false;
        LoomEvents from = loom_events(input), to = loom_events(&output);
        memcpy(to.t, from.t, from.count * sizeof *to.t);
        memcpy(to.p, from.p, from.count);
        for (size_t i = 0; i < from.count; i++) {
            to.x[i] = self->columns[from.x[i]];
            to.y[i] = self->rows[from.y[i]];
        }
    }
    output.header.to_sensor.scale_x *= (float)self->from.width / (float)self->size.width;
    output.header.to_sensor.scale_y *= (float)self->from.height / (float)self->size.height;
    return loom_send(node, 0, &output, error);
}

static const LoomPort inputs[] = {{"events", LOOM_EVENTS, .about = "any events"}, {0}};
static const LoomPort outputs[] = {{"events", LOOM_EVENTS, .about = "all of them, in cells"}, {0}};

LOOM_NODE(shrink_events, Shrink,
          .about = "Moves events to the coarser grid of a classifier, where neighbours add up.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process);
