/* Plays a sample backwards. */
#include "data/labels.h"
#include "in_time.h"

typedef struct {
    InTime in_time;
    bool flip_polarity;
} TimeReversal;

static const LoomOption options[] = {
    PROBABILITY_OPTION("0.5"),
    LOOM_SWITCH(TimeReversal, flip_polarity, "flip_polarity", "true",
                "swap ON and OFF too, as a scene that ran backwards would"),
    {0},
};

/* A whole sample then begins at 0, and a window stays where it is. */
static bool reverse(void *state, LoomNode *node, const TimeSpan *span, LoomMessage *output,
                    LoomError *error)
{
    const TimeReversal *self = state;
    BoxSpan labels = boxes_of(&span->inputs[LABELS]);
    if (labels.count && labels.boxes->w > 0)
        return loom_fail(error, "boxes show a window's end, which this would make its start; "
                                "only samples with classes can be reversed");
    LoomHeader header = span->inputs->header;
    if (span->whole) {
        header.t_start = 0;
        header.t_end = span->last - span->first + 1;
    }
    if (!loom_message_new(node, EVENTS, &header, header.count, output, error))
        return false;
    LoomEvents reversed = loom_events(output);
    self->in_time.augmenter.sieve.axes->reverse(&span->events,
                                                span->last + (span->whole ? 0 : span->first),
                                                self->flip_polarity, &reversed);
    return true;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    return in_time_start(state, node, inputs, outputs, reverse, error);
}

LOOM_NODE(time_reversal, TimeReversal, IN_TIME_NODE, .about = "Augments: plays a sample backwards.",
          .options = options, .start = start);
