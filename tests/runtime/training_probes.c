/* A plugin of small trainable nodes, which tests/cli/test_runtime_training.py repeats in NumPy. */
#include <evloom/node.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "say.h"

enum {
    VALUES = 3, /* in a message: one sample, one pixel */
    WINDOWS = 4,
};

static const LoomPort one_input[] = {{.name = "in", .kinds = LOOM_TENSOR, .about = "x"}, {0}};
static const LoomPort one_output[] = {{.name = "out", .kinds = LOOM_TENSOR, .about = "y"}, {0}};

static bool send_values(LoomNode *node, int port, const LoomHeader *header, const float *values,
                        LoomError *error)
{
    LoomMessage message;
    if (!loom_message_new(node, port, header, 1, &message, error))
        return false;
    memcpy(message.data, values, VALUES * sizeof(float));
    return loom_send(node, port, &message, error);
}

/* ---- A source of WINDOWS windows to a round ---- */

typedef struct {
    int64_t poison, blank;
    int64_t window;
} Lessons;

static const LoomOption lessons_options[] = {
    LOOM_INTEGER(Lessons, poison, "poison", "0", "the step whose truth is not a number",
                 .unbound = true),
    LOOM_INTEGER(Lessons, blank, "blank", "-1", "the window of each round whose truth is blank"),
    {0},
};

static const LoomPort lessons_outputs[] = {
    {.name = "x", .kinds = LOOM_TENSOR, .about = "sin(n)"},
    {.name = "truth", .kinds = LOOM_TENSOR, .about = "cos(n)"},
    {0},
};

static bool lessons_start(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                          LoomError *error)
{
    (void)state, (void)node, (void)in, (void)error;
    out[0] = (LoomStream){.kind = LOOM_TENSOR, .width = 1, .height = 1, .channels = VALUES};
    out[1] = out[0];
    return true;
}

static bool lessons_process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    (void)in;
    Lessons *self = state;
    LoomRound round = loom_round(node);
    int64_t window = self->window++ % WINDOWS;
    LoomHeader header = {.window = window, .flags = window == WINDOWS - 1 ? LOOM_STEP_END : 0};
    float x[VALUES];
    float truth[VALUES];
    for (int i = 0; i < VALUES; i++) {
        double n = (double)(((round.training ? round.step : -1) * WINDOWS + window) * VALUES + i);
        x[i] = (float)sin(n);
        truth[i] = round.step + 1 == self->poison && round.training ? NAN : (float)cos(n);
    }
    if (!send_values(node, 0, &header, x, error))
        return false;
    header.flags |= window == self->blank ? LOOM_BLANK : 0;
    return send_values(node, 1, &header, truth, error);
}

LOOM_NODE(probe_lessons, Lessons, .about = "Sines and cosines.", .outputs = lessons_outputs,
          .options = lessons_options, .traits = LOOM_CUTS_WINDOWS, .start = lessons_start,
          .process = lessons_process);

/* ---- y = tanh(gain * (w x + u y_before)); in training, y_before carries over to the next step
 * ---- */

typedef struct {
    double gain;
    int64_t poison;
    LoomParameter *w, *u, *seen;
    float before[VALUES];
    float later_gradient[VALUES];
} Cell;

static const LoomOption cell_options[] = {
    LOOM_NUMBER(Cell, gain, "gain", "1", "a constant factor", .recorded = true),
    LOOM_INTEGER(Cell, poison, "poison", "0", "the step whose gradient is infinite",
                 .unbound = true),
    {0},
};

static bool cell_start(void *state, LoomNode *node, const LoomStream *in, LoomStream *out,
                       LoomError *error)
{
    (void)in, (void)out;
    Cell *self = state;
    size_t bytes = 0;
    const void *saved = loom_saved(node, "before", &bytes);
    if (saved && bytes == sizeof self->before)
        memcpy(self->before, saved, bytes);
    loom_metric(node, "gain", self->gain);
    const LoomParameterSpec specs[] = {
        {.name = "w", .shape = {1, {VALUES}}, .spread = 1},
        {.name = "u", .shape = {1, {VALUES}}, .centre = 0.5F, .spread = 0.25F, .per_class = true},
        {.name = "seen", .statistic = true},
    };
    LoomParameter **parameters[] = {&self->w, &self->u, &self->seen};
    for (int i = 0; i < 3; i++) {
        *parameters[i] = loom_parameter(node, &specs[i], error);
        if (!*parameters[i])
            return false;
    }
    return true;
}

static bool cell_process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    Cell *self = state;
    bool training = in->header.flags & LOOM_TRAINING;
    float *before = loom_notes(node, sizeof self->before, error);
    if (!before)
        return false;
    const float *x = in->data;
    float y[VALUES];
    for (int i = 0; i < VALUES; i++) {
        before[i] = training ? self->before[i] : 0;
        y[i] =
            tanhf((float)self->gain * (self->w->values[i] * x[i] + self->u->values[i] * before[i]));
        self->before[i] = training ? y[i] : self->before[i];
        self->later_gradient[i] = 0;
    }
    self->seen->values[0] += training && loom_learns(node) ? 1 : 0;
    return send_values(node, 0, &in->header, y, error);
}

static bool cell_backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)error;
    Cell *self = state;
    const float *x = pass->inputs->data;
    const float *y = pass->outputs->data;
    const float *before = pass->notes;
    for (int i = 0; i < VALUES; i++) {
        float from_output = pass->output_gradients[0] ? pass->output_gradients[0][i] : 0;
        float inner =
            (from_output + self->later_gradient[i]) * (1 - y[i] * y[i]) * (float)self->gain;
        self->later_gradient[i] = inner * self->u->values[i];
        if (pass->input_gradients[0])
            pass->input_gradients[0][i] = inner * self->w->values[i];
        if (loom_learns(node)) {
            self->w->gradient[i] += inner * x[i];
            self->u->gradient[i] +=
                pass->inputs->header.step + 1 == self->poison ? INFINITY : inner * before[i];
        }
    }
    return true;
}

static bool cell_save(void *state, LoomNode *node, LoomError *error)
{
    const Cell *self = state;
    return loom_save(node, "before", self->before, sizeof self->before, error);
}

LOOM_NODE(probe_cell, Cell, .about = "A recurrent cell.", .inputs = one_input,
          .outputs = one_output, .options = cell_options, .start = cell_start,
          .process = cell_process, .backward = cell_backward, .save = cell_save);

/* ---- Sums a round's windows into one message, and gives zeros as its truth ---- */

typedef struct {
    float sum[VALUES], gradient[VALUES];
} Total;

static const LoomPort total_outputs[] = {
    {.name = "guess", .kinds = LOOM_TENSOR, .about = "the sum"},
    {.name = "truth", .kinds = LOOM_TENSOR, .about = "zeros"},
    {0},
};

static bool total_process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    Total *self = state;
    for (int i = 0; i < VALUES; i++)
        self->sum[i] += ((const float *)in->data)[i];
    if (!(in->header.flags & LOOM_STEP_END))
        return true;
    Total full = *self;
    *self = (Total){0};
    return send_values(node, 0, &in->header, full.sum, error) &&
           send_values(node, 1, &in->header, self->sum, error);
}

static bool total_backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node, (void)error;
    Total *self = state;
    if (pass->output_gradients[0])
        memcpy(self->gradient, pass->output_gradients[0], sizeof self->gradient);
    memcpy(pass->input_gradients[0], self->gradient, sizeof self->gradient);
    return true;
}

LOOM_NODE(probe_total, Total, .about = "Gathers a round.", .inputs = one_input,
          .outputs = total_outputs, .traits = LOOM_UNCUTS | LOOM_CUTS_WINDOWS,
          .process = total_process, .backward = total_backward);

/* ---- Scores a validation by its nearness to step 20, and prints the history at the end ---- */

static bool judge_process(void *state, LoomNode *node, const LoomMessage *in, LoomError *error)
{
    (void)state, (void)error;
    if (!(in->header.flags & LOOM_TRAINING))
        loom_metric(node, "score", -fabs((double)in->header.step - 20));
    return true;
}

static bool judge_finish(void *state, LoomNode *node, LoomError *error)
{
    (void)state;
    LoomHistory history;
    if (!loom_history(node, &history, error))
        return false;
    for (const LoomCurve *curve = history.curves; curve < history.curves + history.count; curve++)
        if (!say(error, "%s.%s %s %zu %g\n", curve->node, curve->name,
                 curve->validation ? "validation" : "training", curve->count,
                 curve->points[curve->count - 1].step))
            return false;
    return true;
}

LOOM_NODE(probe_judge, char, .about = "Scores and reports.", .inputs = one_input,
          .process = judge_process, .finish = judge_finish);
