/* A detector for tests: one box round all the events of a window. */
#include <evloom/node.h>

#include <math.h>

typedef struct {
    double score;
} Blob;

static const LoomOption options[] = {
    LOOM_NUMBER(Blob, score, "score", "0.9", "of every box"),
    {0},
};

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    LoomEvents events = loom_events(input);
    LoomMessage message;
    if (!loom_message_new(node, 0, &input->header, events.count > 0, &message, error))
        return false;
    float left = INFINITY, top = INFINITY, right = 0, bottom = 0;
    for (size_t i = 0; i < events.count; i++) {
        left = fminf(left, events.x[i]);
        top = fminf(top, events.y[i]);
        right = fmaxf(right, (float)events.x[i] + 1);
        bottom = fmaxf(bottom, (float)events.y[i] + 1);
    }
    if (events.count)
        *(LoomBox *)message.data = (LoomBox){left, top, right - left, bottom - top,
                                             .score = (float)((Blob *)state)->score};
    return loom_send(node, 0, &message, error);
}

static const LoomPort inputs[] = {{"events", LOOM_EVENTS, .about = "windows"}, {0}};
static const LoomPort outputs[] = {{"boxes", LOOM_BOXES, .about = "one, or none"}, {0}};

LOOM_NODE(blob_detector, Blob, .about = "Boxes all the events of a window.", .inputs = inputs,
          .outputs = outputs, .options = options, .process = process);
