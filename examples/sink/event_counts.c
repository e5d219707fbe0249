/* Writes a line of CSV for each window that has events: its start, and how many. */
#include <evloom/output.h>
#include <inttypes.h>

typedef struct {
    const char *path;
    LoomOutput *file;
} State;

static const LoomOption options[] = {
    LOOM_OUTPUT(State, path, "path", NULL, "the file to write; - is standard output"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    (void)node, (void)outputs;
    State *self = state;
    if (!input->window_us)
        return loom_fail(error, "put a window node in front of it");
    self->file = loom_output_open(self->path, error);
    return self->file;
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)node;
    const State *self = state;
    LoomEvents events = loom_events(input);
    return !events.count || loom_output_printf(self->file, error, "%" PRId64 ",%zu\n",
                                               input->header.t_start, events.count);
}

/* Only now does the file appear. A run that fails leaves none. */
static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return loom_output_commit(((State *)state)->file, error);
}

static void stop(void *state)
{
    loom_output_close(((State *)state)->file);
}

static const LoomPort inputs[] = {{"events", LOOM_EVENTS, .about = "cut into windows"}, {0}};

LOOM_NODE(event_counts, State, .about = "Writes how many events each window has.", .inputs = inputs,
          .options = options, .start = start, .process = process, .finish = finish, .stop = stop);
