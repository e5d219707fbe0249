#include <evloom/representation.h>

#include <string.h>

#include "data/handover.h"
#include "data/message.h"
#include "data/windower.h"

enum {
    TENSOR,
    EVENTS,
    PORTS,
};

enum {
    MAX_CELLS = 1 << 28,
    CANVASES = 6,
};

/*
 * A tensor that was sent, to be used again once its receivers have let go. Where its window had few
 * events, clearing their pixels is far cheaper than clearing all.
 */
typedef struct {
    LoomMessage tensor;
    LoomMessage window; /* if it had few */
} Canvas;

struct LoomCanvases {
    bool given_away;        /* none is used again, since its receiver may write to it */
    Canvas items[CANVASES]; /* the latest first */
    bool begun;             /* parts of the open window are on the first */
};

static void canvas_drop(Canvas *canvas)
{
    loom_message_drop(&canvas->tensor);
    loom_message_drop(&canvas->window);
}

/* Brings to the front a canvas that nobody else holds, or else an empty place for a new one. */
static Canvas *next_canvas(LoomRepresentation *self)
{
    Canvas *canvases = self->canvases->items;
    size_t at = 0;
    while (at + 1 < CANVASES && canvases[at].tensor.data && message_is_shared(&canvases[at].tensor))
        at++;
    Canvas chosen = canvases[at];
    if (chosen.tensor.data && message_is_shared(&chosen.tensor))
        canvas_drop(&chosen);
    memmove(canvases + 1, canvases, at * sizeof chosen);
    canvases[0] = chosen;
    return canvases;
}

static void canvas_clear(Canvas *canvas, LoomTensorLayout layout)
{
    const size_t pixel_bytes = layout.channels * sizeof(float);
    char *bytes = canvas->tensor.data;
    if (!canvas->window.data)
        memset(bytes, 0, canvas->tensor.bytes);
    LoomEvents drawn = loom_events(&canvas->window);
    for (size_t i = 0; i < drawn.count; i++)
        memset(bytes + ((size_t)drawn.y[i] * layout.width + drawn.x[i]) * pixel_bytes, 0,
               pixel_bytes);
    loom_message_drop(&canvas->window);
}

/* Keeps the whole of a window, if clearing its pixels will cost less than clearing all. */
static void canvas_remember(Canvas *canvas, LoomTensorLayout layout, const LoomMessage *window)
{
    const size_t cost_in_bytes = 256 + layout.channels * sizeof(float);
    if ((size_t)window->header.count * cost_in_bytes < canvas->tensor.bytes)
        canvas->window = loom_message_keep(window);
}

static bool begin(LoomRepresentation *self, LoomNode *node, const LoomHeader *window,
                  LoomError *error)
{
    Canvas *canvas = next_canvas(self);
    if (!canvas->tensor.data && !loom_message_new(node, TENSOR, window, 1, &canvas->tensor, error))
        return false;
    canvas->tensor.header = *window;
    if (self->drawer.fill)
        self->drawer.fill(self, &canvas->tensor);
    else
        canvas_clear(canvas, self->layout);
    self->canvases->begun = true;
    return true;
}

static bool take_part(void *state, LoomNode *node, const LoomHeader *window,
                      const LoomEvents *events, LoomError *error)
{
    LoomRepresentation *self = state;
    if (!self->canvases->begun && !begin(self, node, window, error))
        return false;
    if (events->count)
        self->drawer.draw(state, events, &self->canvases->items->tensor);
    return true;
}

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    LoomRepresentation *self = state;
    LoomMessage tensor = {.header = window->header};
    if (!(window->header.flags & LOOM_BLANK)) {
        const bool whole = !self->canvases->begun;
        LoomEvents events = loom_events(window);
        if (!take_part(state, node, &window->header, &events, error))
            return false;
        self->canvases->begun = false;
        if (self->drawer.complete)
            self->drawer.complete(state, &self->canvases->items->tensor);
        if (whole && !self->drawer.fill)
            canvas_remember(self->canvases->items, self->layout, window);
        tensor = loom_message_keep(&self->canvases->items->tensor);
        tensor.header = window->header;
        tensor.header.count = 1;
        if (self->canvases->given_away)
            canvas_drop(self->canvases->items);
    }
    return loom_send(node, TENSOR, &tensor, error) && loom_forward(node, EVENTS, window, error);
}

bool loom_representation_start(LoomRepresentation *self, LoomNode *node, const LoomStream *input,
                               LoomStream *outputs, int64_t channels, LoomDrawer drawer,
                               LoomError *error)
{
    self->drawer = drawer;
    if (!(self->canvases = loom_alloc(node, sizeof *self->canvases, error)))
        return false;
    self->canvases->given_away = !drawer.fill && output_is_taken_over(node, TENSOR);
    int64_t cells = channels * input->width * input->height;
    self->layout = (LoomTensorLayout){(uint32_t)input->width, (uint32_t)channels, (uint32_t)cells};
    if (cells > MAX_CELLS)
        return loom_fail(error, "%d channels of %dx%d take more than 1 GiB a window", (int)channels,
                         input->width, input->height);
    if (!loom_cutter_start(&self->cutter, node, input, outputs, PORTS, take, error))
        return false;
    if (drawer.in_parts && !loom_wanted(node, EVENTS))
        windower_allow_parts(self->cutter.windower, take_part);
    if (drawer.timeless && !loom_wanted(node, EVENTS))
        windower_allow_disorder(self->cutter.windower);
    outputs[TENSOR].channels = (int32_t)channels;
    outputs[TENSOR].stride = 1;
    return true;
}

void loom_representation_stop(void *state)
{
    LoomRepresentation *self = state;
    for (size_t i = 0; self->canvases && i < CANVASES; i++)
        canvas_drop(&self->canvases->items[i]);
    loom_cutter_stop(state);
}
