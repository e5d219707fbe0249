/* The hybrid detector's input: each window's events, counted by pixel, time bin and polarity. */
#include <evloom/numbers.h>
#include <evloom/windows.h>

#include "histogram.h"

enum {
    COUNTS,
    EVENTS,
    PORTS,
};

enum {
    MEMORY_CARRY,
    MEMORY_RESET,
};

enum {
    HALVE_AUTO,
    HALVE_ALWAYS,
    HALVE_NEVER,
};

enum {
    COARSEST_STRIDE = 32,
    MAX_BYTES = 1 << 30,
};

typedef struct {
    LoomCutter cutter;
    int64_t bins;
    int memory, halve, halving;
    HistogramShape shape;
} StackedHistogram;

static const LoomOption options[] = {
    LOOM_WINDOW_OPTION(LoomCutter, .recorded = true),
    LOOM_INTEGER(StackedHistogram, bins, "bins", "10",
                 "time bins in a window; unless given, as many as the weights need", .min = 1,
                 .max = HISTOGRAM_MAX_BINS, .recorded = true),
    LOOM_CHOICE(StackedHistogram, memory, "memory", "carry",
                "whether the nodes behind it carry their state from window to window",
                .choices = "carry|reset", .recorded = true),
    LOOM_FORGET_OPTION(LoomCutter, .recorded = true),
    LOOM_CHOICE(StackedHistogram, halve, "halve", "auto",
                "whether to halve width and height; auto does from about 1280x720 up",
                .choices = "auto|always|never", .recorded = true),
    LOOM_CHOICE(StackedHistogram, halving, "halving", "sum",
                "sum 2x2 pixels, or keep those with odd x and y as the Gen4 recipe does",
                .choices = "sum|odd", .recorded = true),
    {0},
};

static bool send_counts(StackedHistogram *self, LoomNode *node, const LoomMessage *window,
                        LoomError *error)
{
    LoomMessage counts = {.header = window->header};
    if (self->shape.halving != HALVING_NONE) {
        counts.header.to_sensor.scale_x *= 2;
        counts.header.to_sensor.scale_y *= 2;
    }
    if (!(window->header.flags & LOOM_BLANK)) {
        LoomHeader header = counts.header;
        if (!loom_message_new(node, COUNTS, &header, 1, &counts, error))
            return false;
        LoomEvents events = loom_events(window);
        histogram_count(self->shape, &events, counts.data);
    }
    return loom_send(node, COUNTS, &counts, error);
}

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    return send_counts(state, node, window, error) && loom_forward(node, EVENTS, window, error);
}

/* A size that was found from the events falls short where the last rows are silent. */
static bool is_large(const LoomStream *input)
{
    return MAX(input->width, input->height) >= 1280 * 9 / 10 &&
           MIN(input->width, input->height) >= 720 * 9 / 10;
}

static HistogramShape shape_for(const StackedHistogram *self, const LoomStream *input)
{
    bool halved = self->halve == HALVE_ALWAYS || (self->halve == HALVE_AUTO && is_large(input));
    HistogramShape shape = {input->width, input->height, (int)self->bins,
                            halved ? (Halving)self->halving : HALVING_NONE};
    if (halved) {
        int last_counts = shape.halving == HALVING_SUM;
        shape.width = MAX((shape.width + last_counts) / 2, 1);
        shape.height = MAX((shape.height + last_counts) / 2, 1);
    }
    shape.width = ROUND_UP(shape.width, COARSEST_STRIDE);
    shape.height = ROUND_UP(shape.height, COARSEST_STRIDE);
    return shape;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    StackedHistogram *self = state;
    LoomShape readout;
    /* A bridge's readout goes from bins to bins. The bridge refuses one that does not. */
    if (!loom_given(node, "bins") && loom_stored_shape(node, "*.readout.weight", &readout) &&
        readout.rank > 1 && readout.sizes[0] == readout.sizes[1]) {
        self->bins = readout.sizes[0];
        if (self->bins < 1 || self->bins > HISTOGRAM_MAX_BINS)
            return loom_fail(error,
                             "the weights' readout.weight has %lld bins; 1 to %d can be made",
                             (long long)self->bins, HISTOGRAM_MAX_BINS);
    }
    if (self->halve == HALVE_AUTO && loom_round(node).steps) /* for the weights to record */
        self->halve = is_large(inputs) ? HALVE_ALWAYS : HALVE_NEVER;
    HistogramShape shape = self->shape = shape_for(self, inputs);
    if ((int64_t)shape.width * shape.height * shape.bins * 2 > MAX_BYTES)
        return loom_fail(error, "%d bins of %dx%d take more than 1 GiB a window", shape.bins,
                         shape.width, shape.height);
    if (inputs->sequence) /* so that trained weights record what the data set really does */
        self->memory = inputs->sequence == 1 ? MEMORY_RESET : MEMORY_CARRY;
    self->cutter.rule.reset_each = self->memory == MEMORY_RESET;
    LoomStream *counts = &outputs[COUNTS];
    counts->width = shape.width;
    counts->height = shape.height;
    counts->bins = shape.bins;
    counts->channels = 2;
    counts->stride = 1;
    return loom_cutter_start(&self->cutter, node, inputs, outputs, PORTS, take, error);
}

static const LoomPort outputs[] = {
    {.name = "counts",
     .kinds = LOOM_COUNTS,
     .about = "at most 10 a cell, padded right and below to a multiple of 32"},
    {.name = "events", .kinds = LOOM_EVENTS, .about = "the same window's events"},
    {0},
};

LOOM_NODE(stacked_histogram, StackedHistogram, LOOM_CUTTER_NODE,
          .about = "Counts each window's events by pixel, time bin and polarity.",
          .outputs = outputs, .options = options, .start = start, .process = loom_cutter_process,
          .stop = loom_cutter_stop);
