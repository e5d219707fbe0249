#include "augmenter.h"

#include "../common/sending.h"
#include "data/boxes.h"
#include "data/view.h"

/* A node's own draws count from 0. */
enum {
    DRAW_CHOSEN = -2,
    DRAW_RATIO = -3,
};

const LoomPort augmenter_inputs[] = {
    {"events", LOOM_EVENTS, .about = "a data set's samples, or a recording, which is one sample"},
    {"labels", LOOM_BOXES, .about = "their boxes or classes", .optional = true},
    {0},
};

const LoomPort augmenter_outputs[] = {
    {"events", LOOM_EVENTS, .about = "augmented, except during validation"},
    {"labels", LOOM_BOXES, .about = "moved with their events", .optional = true},
    {0},
};

bool augmenter_start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                     LoomError *error)
{
    Augmenter *self = state;
    self->sieve = sieve_for(outputs);
    self->input_grid = (LoomSensor){inputs->width, inputs->height};
    self->view = inputs->view;
    self->graph_trains = loom_round(node).steps > 0;
    self->has_labels = inputs[LABELS].kind;
    if (self->has_labels)
        outputs[LABELS] = inputs[LABELS];
    else if (loom_wanted(node, LABELS))
        return loom_fail(error, "its output \"labels\" is used, but no edge feeds that input");
    return self->max_ratio == 0 || self->max_ratio >= self->ratio ||
           loom_fail(error, "max_ratio must be at least ratio, which is %g", self->ratio);
}

bool augmenter_start_moving(void *state, LoomNode *node, const LoomStream *inputs,
                            LoomStream *outputs, LoomError *error)
{
    if (loom_round(node).steps && !loom_wanted(node, LABELS))
        return loom_fail(error, "the labels must pass through this node too, to move with their "
                                "events; connect its ports \"labels\"");
    return augmenter_start(state, node, inputs, outputs, error);
}

bool augmenter_begin(Augmenter *self, const LoomNode *node, const LoomHeader *header)
{
    if (!self->begun || header->sample != self->sample) {
        bool training = header->flags & LOOM_TRAINING;
        self->sample = header->sample;
        self->key = loom_random(loom_seed(node), (uint64_t)header->sample);
        if (training) /* a sample keeps its number from epoch to epoch, but not its window */
            self->key = loom_random(self->key, (uint64_t)header->window);
        self->chosen = (training || !self->graph_trains) &&
                       augmenter_uniform(self, DRAW_CHOSEN) < self->probability;
        self->events_so_far = 0;
    }
    self->begun = !(header->flags & (LOOM_SAMPLE_END | LOOM_STEP_END));
    self->events_before = self->events_so_far;
    self->events_so_far += (uint64_t)header->count;
    return self->chosen;
}

double augmenter_uniform(const Augmenter *self, int n)
{
    return loom_uniform(self->key, (uint64_t)n);
}

int64_t augmenter_up_to(const Augmenter *self, int n, int64_t most)
{
    return (int64_t)(loom_random(self->key, (uint64_t)n) % ((uint64_t)most + 1));
}

double augmenter_ratio(const Augmenter *self)
{
    double range = self->max_ratio > 0 ? self->max_ratio - self->ratio : 0;
    return self->ratio + range * augmenter_uniform(self, DRAW_RATIO);
}

bool augmenter_send(const Augmenter *self, LoomNode *node, LoomMessage *events,
                    const LoomMessage *inputs, LoomError *error)
{
    return loom_send(node, EVENTS, events, error) &&
           (!self->has_labels || loom_forward(node, LABELS, &inputs[LABELS], error));
}

bool augmenter_pass(const Augmenter *self, LoomNode *node, const LoomMessage *inputs,
                    LoomError *error)
{
    return pass_on(node, inputs, 1 + self->has_labels, error);
}

bool augmenter_send_marked(const Augmenter *self, LoomNode *node, const LoomMessage *inputs,
                           BlockMarker *mark, LoomError *error)
{
    LoomMessage events;
    return sieve_events(&self->sieve, node, inputs, mark, self, &events, error) &&
           augmenter_send(self, node, &events, inputs, error);
}

bool augmenter_send_labels(const Augmenter *self, LoomNode *node, const LoomMessage *inputs,
                           BoxChange *change, const void *context, LoomMapping to_sensor,
                           LoomError *error)
{
    BoxSpan labels = boxes_of(&inputs[LABELS]);
    if (!labels.count)
        return !self->has_labels || loom_forward(node, LABELS, &inputs[LABELS], error);
    LoomMessage changed;
    if (!loom_message_new(node, LABELS, &inputs[LABELS].header, (int64_t)labels.count, &changed,
                          error))
        return false;
    LoomBox *boxes = changed.data;
    changed.header.count = 0;
    for (size_t i = 0; i < labels.count; i++) {
        LoomBox box = labels.boxes[i];
        if (box.w > 0 && box.h > 0) {
            box = box_to_grid(box, inputs->header.to_sensor, &self->view);
            if (!change(context, &box))
                continue;
            box = box_to_sensor(box, to_sensor, &self->view);
        }
        boxes[changed.header.count++] = box;
    }
    return loom_send(node, LABELS, &changed, error);
}

typedef struct {
    LoomMapping forward;
    LoomSensor grid;
    bool clips;
} BoxMove;

static bool move_box(const void *context, LoomBox *box)
{
    const BoxMove *move = context;
    *box = loom_box_mapped(*box, move->forward);
    return !move->clips || loom_box_clip(box, (float)move->grid.width, (float)move->grid.height);
}

bool augmenter_send_moved(const Augmenter *self, LoomNode *node, const LoomMessage *inputs,
                          const Move *move, LoomMapping to_input, LoomError *error)
{
    LoomMessage events;
    if (!move_events(&self->sieve, node, move, inputs, &events, error))
        return false;
    LoomMapping to_sensor = mapping_composed(to_input, inputs->header.to_sensor);
    events.header.to_sensor = to_sensor;
    BoxMove boxes = {mapping_inverse(move_undone(move)), self->sieve.grid, move->loses_events};
    return loom_send(node, EVENTS, &events, error) &&
           augmenter_send_labels(self, node, inputs, move_box, &boxes, to_sensor, error);
}
