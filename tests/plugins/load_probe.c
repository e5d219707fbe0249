/* A stage that takes a set time for each window and each event. It sleeps, to spare the cores. */
#include <evloom/node.h>

#include <time.h>

typedef struct {
    int64_t fixed_us;
    double each_us;
} Load;

static const LoomOption options[] = {
    LOOM_DURATION(Load, fixed_us, "fixed", "", "for each window"),
    LOOM_NUMBER(Load, each_us, "each", "", "microseconds for each event"),
    {0},
};

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    const Load *self = state;
    int64_t us = self->fixed_us + (int64_t)(self->each_us * (double)input->header.count);
    nanosleep(&(struct timespec){us / 1000000, us % 1000000 * 1000}, NULL);
    LoomMessage same = loom_message_keep(input);
    return loom_send(node, 0, &same, error);
}

static const LoomPort ports[] = {{.name = "events", .kinds = LOOM_EVENTS, .about = "windows"}, {0}};

LOOM_NODE(probe_load, Load, .about = "Passes windows on, slowly.", .inputs = ports,
          .outputs = ports, .options = options, .process = process);
