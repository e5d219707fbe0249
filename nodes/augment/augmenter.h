/*
 * What the augmentations of events share: the draws for each sample, the passing of validation
 * samples, and labels that move with their events.
 */
#ifndef AUGMENT_AUGMENTER_H
#define AUGMENT_AUGMENTER_H

#include "../geometry/move.h"

enum {
    EVENTS,
    LABELS,
};

/* It begins an augmenting node's state, so the option rows below can name it as the State. */
typedef struct {
    double probability;
    double ratio, max_ratio;

    Sieve sieve;
    LoomSensor input_grid;
    LoomView view;
    bool has_labels, graph_trains;

    /* Of the sample in hand. */
    bool begun, chosen;
    int64_t sample;
    uint64_t key;
    uint64_t events_before, events_so_far; /* without and with the message in hand */
} Augmenter;

#define PROBABILITY_OPTION(fallback)                                                               \
    LOOM_NUMBER(Augmenter, probability, "p", fallback, "the probability of changing a sample",     \
                .min = 0, .max = 1)
#define RATIO_OPTIONS(fallback, about)                                                             \
    LOOM_NUMBER(Augmenter, ratio, "ratio", fallback, about, .min = 0, .max = 1),                   \
        LOOM_NUMBER(Augmenter, max_ratio, "max_ratio", "",                                         \
                    "if given, each sample draws its ratio from between the two", .min = 0,        \
                    .max = 1)

/* With the size of the output already set. It can be a node's `start`. */
bool augmenter_start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                     LoomError *error);

/* The same for a node that moves whole samples, which labels must not go round. */
bool augmenter_start_moving(void *state, LoomNode *node, const LoomStream *inputs,
                            LoomStream *outputs, LoomError *error);

/* Call it once for each message. It says whether the message's sample is to be changed. */
bool augmenter_begin(Augmenter *self, const LoomNode *node, const LoomHeader *header);

/* The sample's nth number of [0, 1), and its nth whole number from 0 to `most`. */
double augmenter_uniform(const Augmenter *self, int n);
int64_t augmenter_up_to(const Augmenter *self, int n, int64_t most);

/* The sample's value of the options `ratio` and `max_ratio`. */
double augmenter_ratio(const Augmenter *self);

/* The key of the random bits of the sample's events or pixels. */
static inline uint64_t augmenter_items_key(const Augmenter *self)
{
    return ~self->key;
}

/* Sends the events, and gives up the reference to them. The labels follow as they are. */
bool augmenter_send(const Augmenter *self, LoomNode *node, LoomMessage *events,
                    const LoomMessage *inputs, LoomError *error);

/* Sends the inputs as they are. */
bool augmenter_pass(const Augmenter *self, LoomNode *node, const LoomMessage *inputs,
                    LoomError *error);

/* Sends the events that `mark`, which gets the node's state, keeps. The labels stay as they are. */
bool augmenter_send_marked(const Augmenter *self, LoomNode *node, const LoomMessage *inputs,
                           BlockMarker *mark, LoomError *error);

/* Changes a box on the grid, or returns false to drop it. */
typedef bool BoxChange(const void *context, LoomBox *box);

/*
 * Sends the labels, changed. `to_sensor` is that of the events which were sent. A label without
 * area, such as a sample's class, stays as it is.
 */
bool augmenter_send_labels(const Augmenter *self, LoomNode *node, const LoomMessage *inputs,
                           BoxChange *change, const void *context, LoomMapping to_sensor,
                           LoomError *error);

/* Sends events and labels, moved. `to_input` takes the output's grid to the input's. */
bool augmenter_send_moved(const Augmenter *self, LoomNode *node, const LoomMessage *inputs,
                          const Move *move, LoomMapping to_input, LoomError *error);

#define SAME_GRID ((LoomMapping){.scale_x = 1, .scale_y = 1})

extern const LoomPort augmenter_inputs[], augmenter_outputs[];

/* The fields of LOOM_NODE that are the same for all of them. */
#define AUGMENTER_NODE                                                                             \
    .inputs = augmenter_inputs, .outputs = augmenter_outputs,                                      \
    .traits = LOOM_AUGMENTS | LOOM_SEES_BLANKS

#endif
