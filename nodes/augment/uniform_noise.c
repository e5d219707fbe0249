/* Adds events at random places and times. */
#include <math.h>

#include "data/event_room.h"
#include "data/message.h"
#include "data/windower.h"
#include "in_time.h"

typedef struct {
    InTime in_time;
    int64_t count, max_count;
    double rate;
} UniformNoise;

static const LoomOption options[] = {
    LOOM_INTEGER(UniformNoise, count, "count", "", "events to add to each sample or window",
                 .min = 0, .max = LOOM_MAX_WINDOW_EVENTS),
    LOOM_INTEGER(UniformNoise, max_count, "max_count", "",
                 "if given, each sample draws its count from between the two", .min = 0,
                 .max = LOOM_MAX_WINDOW_EVENTS),
    LOOM_NUMBER(UniformNoise, rate, "rate", "", "events a second for each pixel, instead", .min = 0,
                .max = 1e6),
    PROBABILITY_OPTION("1"),
    {0},
};

static size_t count_for(const UniformNoise *self, const TimeSpan *span)
{
    const Augmenter *augmenter = &self->in_time.augmenter;
    double pixels = (double)augmenter->input_grid.width * augmenter->input_grid.height;
    double expected = self->rate * pixels * (double)(span->last - span->first) * 1e-6;
    int64_t more =
        self->max_count ? augmenter_up_to(augmenter, 0, self->max_count - self->count) : 0;
    return (size_t)(self->count + more) +
           (size_t)fmin(expected + loom_uniform(~span->key, 0), LOOM_MAX_WINDOW_EVENTS);
}

static bool add_noise(void *state, LoomNode *node, const TimeSpan *span, LoomMessage *output,
                      LoomError *error)
{
    UniformNoise *self = state;
    size_t given = span->events.count, all = given + count_for(self, span);
    if (!check_window_size(all, error) || !room_resize(&self->in_time.unsorted, 0, all, error))
        return false;
    const LoomEvents events = loom_events(&self->in_time.unsorted);
    events_copy(events, 0, &span->events, 0, given);
    const LoomSensor grid = self->in_time.augmenter.input_grid;
    const uint64_t length = (uint64_t)(span->last - span->first) + 1;
    for (size_t i = given; i < all; i++) {
        uint64_t bits = loom_random(span->key, 2 * i);
        events.t[i] = span->first + (int64_t)(loom_random(span->key, 2 * i + 1) % length);
        events.x[i] = (uint16_t)((bits >> 32) * (uint64_t)grid.width >> 32);
        events.y[i] = (uint16_t)((bits & UINT32_MAX) * (uint64_t)grid.height >> 32);
        events.p[i] = bits & 1;
    }
    return in_time_sorted(&self->in_time, node, span, &events, span->first, span->last, output,
                          error);
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    const UniformNoise *self = state;
    if (loom_given(node, "rate") == (loom_given(node, "count") || loom_given(node, "max_count")))
        return loom_fail(error, "give either count or rate");
    if (loom_given(node, "max_count") && self->max_count < self->count)
        return loom_fail(error, "max_count must be at least count");
    return in_time_start(state, node, inputs, outputs, add_noise, error);
}

LOOM_NODE(uniform_noise, UniformNoise, IN_TIME_NODE,
          .about = "Augments: adds events at random places and times.", .options = options,
          .start = start);
