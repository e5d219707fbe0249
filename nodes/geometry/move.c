#include "move.h"

#include <string.h>

#include "base/numbers.h"
#include "data/message.h"
#include "data/view.h"

static bool scales(AxisMove axis)
{
    return axis.numerator != axis.denominator;
}

static bool moves(AxisMove axis)
{
    return scales(axis) || axis.mirrored || axis.shift;
}

static float scale_undone(AxisMove axis)
{
    if (scales(axis))
        return (float)axis.denominator / (float)axis.numerator;
    return axis.mirrored ? -1 : 1;
}

LoomMapping move_undone(const Move *move)
{
    return (LoomMapping){scale_undone(move->x), scale_undone(move->y),
                         (float)(move->x.mirrored ? move->x.shift : -move->x.shift),
                         (float)(move->y.mirrored ? move->y.shift : -move->y.shift)};
}

static void move_axis(const AxisKernels *kernels, AxisMove axis, const uint16_t *from, size_t count,
                      uint16_t *to)
{
    /* A pixel spans from its number to the next, so a mirror takes it one further. */
    if (scales(axis))
        kernels->scale(from, count, axis.numerator, axis.denominator, to);
    else
        kernels->shift(from, count, axis.mirrored, axis.shift - axis.mirrored, to);
}

typedef struct {
    const Sieve *sieve;
    const Move *move;
} Moving;

static void move_places(const Moving *self, const LoomEvents *from, uint16_t *x, uint16_t *y)
{
    const Move *move = self->move;
    move_axis(self->sieve->axes, move->x, move->transposed ? from->y : from->x, from->count, x);
    move_axis(self->sieve->axes, move->y, move->transposed ? from->x : from->y, from->count, y);
}

static void move_block(const void *context, Block *block)
{
    const Moving *self = context;
    move_places(self, &block->events, block->x, block->y);
    sieve_keep_inside(self->sieve, block);
}

/* Where nobody else holds the events, their times need no copy. */
static void move_in_place(const AxisKernels *kernels, const Move *move, LoomEvents events)
{
    bool moves_x = move->transposed || moves(move->x), moves_y = move->transposed || moves(move->y);
    uint16_t old_x[BLOCK_EVENTS];
    for (size_t first = 0; first < events.count; first += BLOCK_EVENTS) {
        LoomEvents part = events_part(events, first, MIN(events.count - first, BLOCK_EVENTS));
        if (move->transposed)
            memcpy(old_x, part.x, part.count * sizeof *part.x);
        if (moves_x)
            move_axis(kernels, move->x, move->transposed ? part.y : part.x, part.count, part.x);
        if (moves_y)
            move_axis(kernels, move->y, move->transposed ? old_x : part.y, part.count, part.y);
        if (move->inverts_polarity)
            kernels->invert(part.p, part.count, part.p);
    }
}

bool move_events(const Sieve *sieve, LoomNode *node, const Move *move, const LoomMessage *input,
                 LoomMessage *output, LoomError *error)
{
    const Moving moving = {sieve, move};
    const LoomEvents from = loom_events(input);
    if (move->loses_events)
        return sieve_events(sieve, node, input, move_block, &moving, output, error);
    if (!from.count ||
        !(move->transposed || moves(move->x) || moves(move->y) || move->inverts_polarity)) {
        *output = loom_message_keep(input);
        return true;
    }
    if (!message_is_shared(input)) {
        move_in_place(sieve->axes, move, from);
        *output = loom_message_keep(input);
        return true;
    }
    if (!loom_message_new(node, 0, &input->header, input->header.count, output, error))
        return false;
    const LoomEvents to = loom_events(output);
    memcpy(to.t, from.t, from.count * sizeof *to.t);
    move_places(&moving, &from, to.x, to.y);
    if (move->inverts_polarity)
        sieve->axes->invert(from.p, from.count, to.p);
    else
        memcpy(to.p, from.p, from.count);
    return true;
}

void mover_start(Mover *self, Move move, LoomSensor grid, LoomStream *output)
{
    output->width = grid.width;
    output->height = grid.height;
    output->view.transposed ^= move.transposed;
    *self = (Mover){sieve_for(output), move};
}

void mover_start_dividing(Mover *self, int divisor, LoomStream *output)
{
    AxisMove axis = {.numerator = 1, .denominator = divisor};
    LoomSensor size = {DIVIDE_UP(output->width, divisor), DIVIDE_UP(output->height, divisor)};
    mover_start(self, (Move){.x = axis, .y = axis}, size, output);
}

void mover_start_resizing(Mover *self, LoomSensor size, LoomStream *output)
{
    Move move = {.x = {.numerator = size.width, .denominator = output->width},
                 .y = {.numerator = size.height, .denominator = output->height}};
    mover_start(self, move, size, output);
}

bool mover_process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    const Mover *self = state;
    LoomMessage output;
    if (!move_events(&self->sieve, node, &self->move, input, &output, error))
        return false;
    LoomMapping rest = input->header.to_sensor;
    if (self->move.transposed)
        rest = (LoomMapping){rest.scale_y, rest.scale_x, rest.shift_y, rest.shift_x};
    output.header.to_sensor = mapping_composed(move_undone(&self->move), rest);
    return loom_send(node, 0, &output, error);
}
