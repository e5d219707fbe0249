/* Makes a node type of a LoomSubsampler. */
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "subsample/selector.h"

/* The node's state, which ends in the method's own. */
typedef struct {
    Selector selector;
    const LoomSubsampler *method;
    LoomSensor sensor;
    double asked;
    bool used;
    Arena memory;
    size_t own_size;
    /* That state, and then a copy of it from before its first `start`. */
    _Alignas(MEMORY_ALIGNMENT) char own[];
} Subsampler;

static const LoomOption mark_options[] = {KEEP_OPTIONS(Subsampler), {0}};
static const LoomOption score_options[] = {
    KEEP_OPTIONS(Subsampler), SCORE_OPTIONS(Subsampler), {0}};

/* Set while a method's `start` runs, which spares that callback a handle to pass along. */
static _Thread_local Subsampler *starting;

void *loom_subsampler_alloc(size_t bytes, LoomError *error)
{
    if (starting) {
        starting->selector.state_bytes += bytes;
        return arena_alloc(&starting->memory, bytes, error);
    }
    loom_fail(error, "a subsampler may allocate only in its start function");
    return NULL;
}

bool loom_pixel_times_init(LoomPixelTimes *pixels, LoomSensor sensor, LoomError *error)
{
    size_t row = (size_t)sensor.width + 2, count = row * ((size_t)sensor.height + 2);
    int64_t *times = loom_subsampler_alloc(count * sizeof *times, error);
    if (!times)
        return false;
    for (size_t i = 0; i < count; i++)
        times[i] = LOOM_LONG_AGO;
    *pixels = (LoomPixelTimes){times + row + 1, (ptrdiff_t)row};
    return true;
}

static bool start_afresh(Subsampler *self, LoomError *error)
{
    arena_free(&self->memory);
    memcpy(self->own, self->own + self->own_size, self->own_size);
    self->used = false;
    self->selector.state_bytes = MAX(self->own_size, 1);
    starting = self;
    bool started = !self->method->start || self->method->start(self->own, self->sensor, error);
    starting = NULL;
    return started;
}

static bool check_method(const LoomSubsampler *method, LoomError *error)
{
    if (!method->mark == !method->score)
        return loom_fail(error, "a subsampler needs either .mark or .score");
    for (int i = 0; method->options && method->options[i].name; i++)
        if (i == LOOM_MAX_SUBSAMPLER_OPTIONS)
            return loom_fail(error, "a subsampler may have at most %d options of its own", i);
    return true;
}

bool loom_subsampler_start(const LoomSubsamplerType *subsampler, void *state, LoomNode *node,
                           const LoomStream *input, LoomStream *output, LoomError *error)
{
    Subsampler *self = state;
    const LoomSubsampler *method = self->method = &subsampler->method;
    LoomSubsampling *plan = &self->selector.plan;
    if (!check_method(method, error) || !selector_start(&self->selector, node, input, error))
        return false;
    self->sensor = plan->grid;
    self->asked = plan->keep;
    if (method->prepare && !method->prepare(self->own, node, plan, error))
        return false;
    self->selector.move = method->move;
    self->selector.mover = self->own;
    output->width = plan->grid.width;
    output->height = plan->grid.height;

    self->own_size = (subsampler->type.state_size - sizeof *self) / 2;
    memcpy(self->own + self->own_size, self->own, self->own_size);
    return start_afresh(self, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    Subsampler *self = state;
    bool fresh;
    if (!selector_begin(&self->selector, node, input, &fresh, error) ||
        (fresh && self->used && !start_afresh(self, error)))
        return false;
    LoomEvents events = loom_events(input);
    if (events.count && !selector_drops(&self->selector)) {
        self->used = true;
        if (self->method->score)
            self->method->score(self->own, &events, self->selector.scores);
        else
            self->method->mark(self->own, &events, (bool *)self->selector.marks);
    }
    return selector_send(&self->selector, node, input, self->method->score, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    Subsampler *self = state;
    return selector_finish(&self->selector, node, self->asked, error);
}

static void stop(void *state)
{
    Subsampler *self = state;
    selector_stop(&self->selector);
    arena_free(&self->memory);
}

void loom_subsampler_complete(int interface, LoomSubsamplerType *subsampler)
{
    if (interface != LOOM_INTERFACE)
        return; /* its layout is unknown, and the catalog will refuse it */
    const LoomSubsampler *method = &subsampler->method;
    int count = 0;
    for (; method->options && method->options[count].name && count < LOOM_MAX_SUBSAMPLER_OPTIONS;
         count++) {
        subsampler->options[count] = method->options[count];
        subsampler->options[count].offset += offsetof(Subsampler, own);
    }
    for (const LoomOption *shared = method->score ? score_options : mark_options; shared->name;
         shared++)
        subsampler->options[count++] = *shared;

    LoomNodeType *type = &subsampler->type;
    type->about = method->about ? method->about : "A subsampler.";
    type->inputs = selector_inputs;
    type->outputs = selector_outputs;
    type->options = subsampler->options;
    type->state_size = sizeof(Subsampler) + 2 * type->state_size;
    type->traits = LOOM_SEES_BLANKS;
    type->process = process;
    type->finish = finish;
    type->stop = stop;
}
