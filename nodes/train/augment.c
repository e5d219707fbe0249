/* The paper's mirror and zoom, and samples with nothing to find. One draw serves a whole sample. */
#include <evloom/node.h>

#include <math.h>
#include <string.h>

#include "../common/sending.h"
#include "data/boxes.h"
#include "data/view.h"
#include "data/warp.h"

enum {
    COUNTS,
    LABELS,
    PORTS,
};

/* The random numbers of a sample. */
enum {
    DRAW_MIRROR,
    DRAW_ZOOM,
    DRAW_INWARDS,
    DRAW_FACTOR,
    DRAW_BOX,
    DRAW_X,
    DRAW_Y,
    DRAW_CONTENT,
};

#define INWARDS_SHARE 0.8
#define PIECE_ZOOM_CHANCE 0.5
/* An object's events trail behind its box; this share of each side is erased around it. */
#define ERASED_MARGIN 0.15F

typedef struct {
    double mirror, zoom, zoom_in, zoom_out, empty, erase;
    LoomStream stream;
    Held held;
} Augment;

typedef struct {
    CellGrid grid;
    LoomMapping to_sensor, warp;
    const LoomView *view;
    bool emptied, erased;
} Change;

static const LoomOption options[] = {
    LOOM_NUMBER(Augment, mirror, "mirror", "0.5", "the chance of swapping left and right", .min = 0,
                .max = 1),
    LOOM_NUMBER(Augment, zoom, "zoom", "0.8", "the chance of zooming; four of five zooms go in",
                .min = 0, .max = 1),
    LOOM_NUMBER(Augment, zoom_in, "zoom_in", "1.5", "the largest factor inwards", .min = 1,
                .max = 8),
    LOOM_NUMBER(Augment, zoom_out, "zoom_out", "1.2", "the largest factor outwards", .min = 1,
                .max = 8),
    LOOM_NUMBER(Augment, empty, "empty", "0.01", "the chance of a sample with no events or boxes",
                .min = 0, .max = 1),
    LOOM_NUMBER(Augment, erase, "erase", "0.03",
                "the chance of a sample with its objects cut out, and no boxes", .min = 0,
                .max = 1),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)error;
    ((Augment *)state)->stream = inputs[COUNTS];
    memcpy(outputs, inputs, PORTS * sizeof *inputs);
    return true;
}

static LoomBox warped(const Change *change, LoomBox label)
{
    return loom_box_mapped(box_to_grid(label, change->to_sensor, change->view), change->warp);
}

/* One of the sample's latest boxes, as warped so far; without any, the whole view. */
static LoomBox box_to_keep(const Augment *self, const Change *change, uint64_t key)
{
    for (size_t call = self->held.count; call > 0; call -= PORTS) {
        BoxSpan labels = boxes_of(&self->held.items[call - PORTS + LABELS]);
        if (labels.count && is_labelled(labels))
            return warped(change, labels.boxes[loom_random(key, DRAW_BOX) % labels.count]);
    }
    return (LoomBox){.w = (float)change->grid.used.width, .h = (float)change->grid.used.height};
}

/* Where a crop of `side / factor` starts, so that it holds a span, or lies in a longer one. */
static float crop_start(float side, float factor, float start, float size, double chance)
{
    float crop = side / factor, other = start + size - crop;
    float low = fmaxf(fminf(start, other), 0), high = fminf(fmaxf(start, other), side - crop);
    return fminf(fmaxf(low + (high - low) * (float)chance, 0), side - crop);
}

static void add_zoom(const Augment *self, Change *change, uint64_t key, bool inwards)
{
    float width = (float)change->grid.used.width, height = (float)change->grid.used.height;
    double most = inwards ? self->zoom_in : self->zoom_out;
    float factor = (float)(1 + (most - 1) * loom_uniform(key, DRAW_FACTOR)), x, y;
    if (inwards) {
        LoomBox box = box_to_keep(self, change, key);
        x = -factor * crop_start(width, factor, box.x, box.w, loom_uniform(key, DRAW_X));
        y = -factor * crop_start(height, factor, box.y, box.h, loom_uniform(key, DRAW_Y));
    } else {
        factor = 1 / factor;
        x = width * (1 - factor) * (float)loom_uniform(key, DRAW_X);
        y = height * (1 - factor) * (float)loom_uniform(key, DRAW_Y);
    }
    change->warp =
        (LoomMapping){change->warp.scale_x * factor, factor, change->warp.shift_x * factor + x, y};
}

static Change draw_change(const Augment *self, uint64_t seed, const LoomHeader *header)
{
    uint64_t key = loom_random(seed, (uint64_t)header->sample);
    double content = loom_uniform(key, DRAW_CONTENT);
    Change change = {.grid = cell_grid_of(&self->stream, header->to_sensor),
                     .to_sensor = header->to_sensor,
                     .view = &self->stream.view,
                     .warp = {.scale_x = 1, .scale_y = 1},
                     .emptied = content < self->empty,
                     .erased = content < self->empty + self->erase};
    if (loom_uniform(key, DRAW_MIRROR) < self->mirror)
        change.warp = (LoomMapping){-1, 1, (float)change.grid.used.width, 0};
    bool piece = header->flags & LOOM_PIECE;
    if (loom_uniform(key, DRAW_ZOOM) < (piece ? fmin(self->zoom, PIECE_ZOOM_CHANCE) : self->zoom))
        add_zoom(self, &change, key, !piece && loom_uniform(key, DRAW_INWARDS) < INWARDS_SHARE);
    return change;
}

/* Clears wherever an object is at any time of the sample, since not every window has labels. */
static void erase_objects(const Augment *self, const Change *change, uint8_t *cells)
{
    for (size_t call = 0; call < self->held.count; call += PORTS) {
        BoxSpan labels = boxes_of(&self->held.items[call + LABELS]);
        for (size_t i = 0; i < labels.count; i++) {
            LoomBox box = warped(change, labels.boxes[i]);
            float across = ERASED_MARGIN * box.w, down = ERASED_MARGIN * box.h;
            box = (LoomBox){.x = box.x - across,
                            .y = box.y - down,
                            .w = box.w + 2 * across,
                            .h = box.h + 2 * down};
            clear_cells(&change->grid, box, cells);
        }
    }
}

static bool send_counts(const Augment *self, LoomNode *node, const Change *change,
                        const LoomMessage *input, LoomError *error)
{
    LoomMessage counts;
    if (!loom_message_new(node, COUNTS, &input->header, 1, &counts, error))
        return false;
    if (change->emptied) {
        counts.header.flags |= LOOM_SILENT;
        memset(counts.data, 0, counts.bytes);
    } else {
        warp_cells(&change->grid, change->warp, input->data, counts.data);
        if (change->erased)
            erase_objects(self, change, counts.data);
    }
    return loom_send(node, COUNTS, &counts, error);
}

static bool send_labels(LoomNode *node, const Change *change, const LoomMessage *input,
                        LoomError *error)
{
    BoxSpan labels = boxes_of(input);
    if (!is_labelled(labels))
        return send_boxes(node, LABELS, &input->header, labels, error);
    LoomMessage moved;
    if (!loom_message_new(node, LABELS, &input->header, input->header.count, &moved, error))
        return false;
    LoomBox *boxes = moved.data;
    moved.header.count = 0;
    for (size_t i = 0; i < labels.count && !change->erased; i++) {
        LoomBox box = warped(change, labels.boxes[i]);
        if (loom_box_clip(&box, (float)change->grid.used.width, (float)change->grid.used.height))
            boxes[moved.header.count++] = box_to_sensor(box, change->to_sensor, change->view);
    }
    return loom_send(node, LABELS, &moved, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Augment *self = state;
    const LoomHeader *header = &inputs->header;
    if (!(header->flags & LOOM_TRAINING))
        return pass_on(node, inputs, PORTS, error);
    if (header->count != 1)
        return loom_fail(error, "it takes single windows, and so stands before the batching");
    if (!hold_inputs(&self->held, inputs, PORTS, error))
        return false;
    if (self->stream.sequence > 1 && !(header->flags & LOOM_SAMPLE_END))
        return true;
    Change change = draw_change(self, loom_seed(node), header);
    for (size_t call = 0; call < self->held.count; call += PORTS)
        if (!send_counts(self, node, &change, &self->held.items[call + COUNTS], error) ||
            !send_labels(node, &change, &self->held.items[call + LABELS], error))
            return false;
    release_held(&self->held);
    return true;
}

static void stop(void *state)
{
    release_held(&((Augment *)state)->held);
}

static const LoomPort ports[] = {
    {.name = "counts",
     .kinds = LOOM_COUNTS | LOOM_TENSOR,
     .about = "histograms or images, sample by sample"},
    {.name = "labels", .kinds = LOOM_BOXES, .about = "their labels, in the sensor's pixels"},
    {0},
};

LOOM_NODE(augment, Augment,
          .about = "Mirrors, zooms and now and then empties training samples; the rest pass.",
          .inputs = ports, .outputs = ports, .options = options, .traits = LOOM_AUGMENTS,
          .start = start, .process = process, .stop = stop);
