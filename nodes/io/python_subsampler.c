/* A subsampler whose marks or scores come from a Python script, in a process of its own. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/program.h"
#include "base/python.h"
#include "runtime/live/external_peer.h"
#include "subsample/selector.h"

typedef struct {
    const char *script, *settings, *interpreter;
    Selector selector;
    LoomStream stream;
    PrivateFolder folder;
    Program *program;
    ExternalPeer peer;
    bool reset_owed;
    int answers; /* WIRE_MARKS or WIRE_SCORES, from the first answer on */
} Python;

static const LoomOption options[] = {
    LOOM_INPUT(Python, script, "script", NULL,
               "defines subsample(t, x, y, p), which returns a mask or scores", .beside = true),
    LOOM_TEXT(Python, settings, "settings", "",
              "further arguments of that function, as NAME=VALUE with spaces between"),
    LOOM_TEXT(Python, interpreter, "interpreter", "",
              "a Python that has the evloom package; by default EVLOOM_PYTHON, or python3"),
    KEEP_OPTIONS(Python),
    SCORE_OPTIONS(Python),
    {0},
};

static const char launcher[] = PYTHON_LAUNCHER
    "try: from evloom.script import main\n"
    "except ImportError as cause: sys.exit(f\"{sys.executable}: {cause}; it needs NumPy, pyzmq "
    "and evloom's package: pip install its checkout\")\n"
    "main(*sys.argv[1:])\n";

/* The script has printed its own traceback; this adds how it ended. Returns false. */
static bool blame_script(Python *self, LoomError *error)
{
    if (self->peer.gone && program_finish(self->program, error))
        loom_fail(error, "it exited before the stream's end");
    return loom_fail_in(error, "%s", self->script);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    (void)output;
    Python *self = state;
    self->stream = *input;
    if (!selector_start(&self->selector, node, input, error) ||
        !private_folder_make(&self->folder, error))
        return false;
    Address address = address_of(&self->folder, "script", 0);
    const char *interpreter =
        loom_given(node, "interpreter") ? self->interpreter : python_interpreter();
    const char *const arguments[] = {interpreter,  "-c",
                                     launcher,     address.text,
                                     self->script, self->settings ? self->settings : "",
                                     NULL};
    self->program = program_start_partner(arguments, STDERR_FILENO, error);
    if (!self->program || !peer_open(&self->peer, node, &(PeerOptions){.address = address.text},
                                     program_socket(self->program), error))
        return false;
    bool ready = wire_send(&self->peer.wire, (Envelope){.type = WIRE_STREAM}, input,
                           WIRE_PLAIN_STREAM_BYTES, error) &&
                 peer_expect(&self->peer, WIRE_READY, error);
    private_folder_remove(&self->folder);
    return ready || blame_script(self, error);
}

static bool take_answer(Python *self, size_t count, LoomError *error)
{
    Envelope answer;
    if (!peer_receive(&self->peer, &answer, error))
        return false;
    bool scored = answer.type == WIRE_SCORES;
    if (!scored && answer.type != WIRE_MARKS)
        return loom_fail(error, "a packet of type %d came in place of an answer", answer.type);
    if (self->answers && answer.type != self->answers)
        return loom_fail(error,
                         "it must return masks or scores, and not now one and now the other");
    if (!scored && (self->selector.plan.theta > 0 || self->selector.rule != RULE_RANDOM))
        return loom_fail(error, "theta and rule need scores, and it returned a mask");
    self->answers = answer.type;
    size_t bytes = 0, expected = count * (scored ? sizeof(float) : 1);
    void *values = wire_take_attachment(&self->peer.wire, &answer, &bytes, error);
    if (!values)
        return false;
    if (bytes == expected)
        memcpy(scored ? (void *)self->selector.scores : self->selector.marks, values, bytes);
    free(values);
    return bytes == expected || loom_fail(error, "%zu bytes came in place of %zu", bytes, expected);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    Python *self = state;
    bool fresh;
    if (!selector_begin(&self->selector, node, input, &fresh, error))
        return false;
    self->reset_owed |= fresh;
    size_t count = loom_events(input).count;
    if (count && !selector_drops(&self->selector)) {
        LoomMessage asked = *input;
        asked.header.flags = self->reset_owed ? LOOM_RESET : 0;
        self->reset_owed = false;
        if (!wire_send_message(&self->peer.wire, WIRE_MESSAGE, &self->stream, &asked, error) ||
            !take_answer(self, count, error))
            return blame_script(self, error);
    }
    return selector_send(&self->selector, node, input, self->answers == WIRE_SCORES, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    Python *self = state;
    return selector_finish(&self->selector, node, self->selector.plan.keep, error) &&
           (program_finish(self->program, error) || loom_fail_in(error, "%s", self->script));
}

static void stop(void *state)
{
    Python *self = state;
    peer_close(&self->peer);
    program_close(self->program);
    private_folder_remove(&self->folder);
    selector_stop(&self->selector);
}

LOOM_NODE(subsample_python, Python,
          .about = "Keeps the events that a Python function selects, by a mask or by scores.",
          .inputs = selector_inputs, .outputs = selector_outputs, .options = options,
          .traits = LOOM_SEES_BLANKS, .start = start, .process = process, .finish = finish,
          .stop = stop);
