/* For the tests of sweeps: a source that only sets metrics, and a sink that holds a training. */
#include <evloom/node.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    double x, y;
    bool jackknife;
    const char *label, *reads, *writes, *opens, *gate;
} Probe;

static const LoomOption options[] = {
    LOOM_NUMBER(Probe, x, "x", "1", "becomes the metric x"),
    LOOM_NUMBER(Probe, y, "y", "0", "becomes the metric y"),
    LOOM_TEXT(Probe, label, "label", "",
              "\"crash\", \"fail\" and \"warn\" do that; any other names a metric"),
    LOOM_INPUT(Probe, reads, "reads", "", "is not read"),
    LOOM_OUTPUT(Probe, writes, "writes", "", "is not written"),
    LOOM_TEXT(Probe, opens, "opens", "", "this file's first byte becomes the metric byte"),
    LOOM_SWITCH(Probe, jackknife, "jackknife", "false", "set y without each of five groups"),
    LOOM_TEXT(Probe, gate, "gate", "", "where x is 3, the run waits until this file is there"),
    {0},
};

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    Probe *self = state;
    loom_metric(node, "x", self->x);
    loom_metric(node, "y", self->y);
    loom_metric(node, "lot", loom_uniform(loom_seed(node), 0));
    FILE *file = self->opens ? fopen(self->opens, "re") : NULL;
    if (file) {
        loom_metric(node, "byte", fgetc(file));
        fclose(file);
    }
    for (int group = 0; self->jackknife && group < 5; group++) {
        char name[32];
        snprintf(name, sizeof name, "y/without group %d", group);
        loom_metric(node, name, self->y * (0.98 + 0.01 * group));
    }
    if (self->gate && self->x == 3 && access(self->gate, F_OK) != 0)
        return usleep(10000) == 0;
    if (self->label && strcmp(self->label, "crash") == 0)
        raise(SIGKILL);
    if (self->label && strcmp(self->label, "fail") == 0)
        return loom_fail(error, "as <it> was told");
    if (self->label && strcmp(self->label, "warn") == 0)
        loom_warn(node, "x is <%g>", self->x);
    if (self->label)
        loom_metric(node, self->label, 1);
    loom_end(node);
    return true;
}

static const LoomPort outputs[] = {{.name = "boxes", .kinds = LOOM_BOXES, .about = "none"}, {0}};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *streams,
                  LoomError *error)
{
    (void)state;
    (void)node;
    (void)inputs;
    (void)error;
    *streams = (LoomStream){LOOM_BOXES, {1, 1}, 1, 1, .stride = 1};
    return true;
}

LOOM_NODE(sweep_probe, Probe, .about = "Sets metrics.", .outputs = outputs, .options = options,
          .start = start, .process = process);

typedef struct {
    bool validated;
} Gate;

static bool wait_at_gate(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)node;
    (void)error;
    Gate *self = state;
    bool training = input->header.flags & LOOM_TRAINING;
    self->validated |= !training;
    while (training && self->validated && access("gate", F_OK) != 0)
        usleep(10000);
    return true;
}

static const LoomPort gate_inputs[] = {{.name = "any", .kinds = LOOM_TENSOR, .about = "any"}, {0}};

LOOM_NODE(sweep_gate, Gate,
          .about = "After a validation, holds the training until the file `gate` is there.",
          .inputs = gate_inputs, .process = wait_at_gate);
