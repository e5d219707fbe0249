/* Gives each object's boxes one id, and counts the objects. */
#include "../common/sending.h"
#include "base/numbers.h"
#include "data/message.h"
#include "sequence.h"
#include "tracks.h"

typedef struct {
    TrackRules rules;
    const char *line;
    bool look_ahead;
    LoomStream stream;
    Census census;
    Tracks *tracks;
    LoomHeader previous;
    bool holding; /* the previous window has not been sent */
    int64_t boxes_left_out;
} Tracker;

static const LoomOption options[] = {
    LOOM_NUMBER(Tracker, rules.confidence, "confidence", "0.5",
                "a box with this score starts a track, as do several with over 0.6 of it; weaker "
                "ones only continue a track",
                .min = 0.001, .max = 1),
    LOOM_DURATION(Tracker, rules.rest_us, "rest", "2min",
                  "how long an object may stay unseen within the view and keep its id", .min = 0,
                  .max = 86400e6),
    LOOM_TEXT(Tracker, line, "line", "",
              "X1,Y1,X2,Y2 in the sensor's pixels: count the tracks that cross it, by direction"),
    LOOM_SWITCH(Tracker, look_ahead, "look_ahead", "",
                "send each window once the next has come, so that a track has its first box too; "
                "by default unless the stream is live"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    (void)output;
    Tracker *self = state;
    self->stream = *input;
    self->rules.view = input->sensor;
    if (!loom_given(node, "look_ahead"))
        self->look_ahead = !loom_is_live(node);
    if (self->line && *self->line &&
        !census_set_line(&self->census, self->line, input->sensor, error))
        return false;
    self->tracks = tracks_new(self->rules, &self->census, error);
    return self->tracks;
}

static bool send_held(Tracker *self, LoomNode *node, int age, LoomError *error)
{
    bool held = self->holding;
    self->holding = false;
    return !held || send_boxes(node, 0, &self->previous, tracks_boxes(self->tracks, age), error);
}

/* Sends the held window when no next one can bear it out. */
static bool flush(Tracker *self, LoomNode *node, LoomError *error)
{
    if (self->holding)
        tracks_settle(self->tracks);
    return send_held(self, node, 0, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    Tracker *self = state;
    const LoomHeader *header = &input->header;
    BoxSpan boxes = boxes_of(input);
    bool breaks = sequence_breaks(&self->previous, header), blank = header->flags & LOOM_BLANK;
    if (!check_one_sample(boxes, error) ||
        ((breaks || blank || header->flags & LOOM_SILENT) && !flush(self, node, error)) ||
        (breaks && !tracks_end_all(self->tracks, error)))
        return false;
    self->boxes_left_out += MAX((int64_t)boxes.count - TRACKS_MAX_BOXES, 0);
    /* A video's frame is an instant, which stands for the time since the last. */
    int64_t window_us =
        MAX((header->t_end - header->t_start) / header->windows, self->stream.window_us);
    if (!is_dropped(header) && !tracks_step(self->tracks, boxes, header->t_end, window_us, error))
        return false;
    if (!send_held(self, node, 1, error))
        return false;
    self->previous = *header;
    self->holding = !blank;
    if (blank)
        return loom_forward(node, 0, input, error);
    if (header->flags & (LOOM_SAMPLE_END | LOOM_STEP_END))
        return flush(self, node, error);
    return self->look_ahead || send_held(self, node, 0, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    Tracker *self = state;
    loom_dropped(node, self->boxes_left_out);
    if (self->boxes_left_out)
        loom_warn(node, "%lld weak boxes were left out, since a window may have %d",
                  (long long)self->boxes_left_out, TRACKS_MAX_BOXES);
    if (tracks_crowded_out(self->tracks))
        loom_warn(node, "%lld tracks ended early, since %d are followed at once; shorten rest",
                  (long long)tracks_crowded_out(self->tracks), TRACKS_MAX);
    return flush(self, node, error) && tracks_end_all(self->tracks, error) &&
           census_report(&self->census, node, self->stream.classes, error);
}

static void stop(void *state)
{
    Tracker *self = state;
    tracks_free(self->tracks);
    census_free(&self->census);
}

static const LoomPort inputs[] = {
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "a detector's, down to a low score"},
    {0},
};

static const LoomPort outputs[] = {
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "those of tracks, with ids from 1"},
    {0},
};

LOOM_NODE(
    tracker, Tracker,
    .about = "Gives each object's boxes one id, and sets the metrics tracks and tracks/CLASS.",
    .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_SEES_BLANKS,
    .start = start, .process = process, .finish = finish, .stop = stop);
