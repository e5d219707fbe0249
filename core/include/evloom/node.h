/*
 * Writing a node.
 *
 * A node type is one file: a state struct, an option table, ports, a few callbacks and a LOOM_NODE
 * line. Each node of a graph runs on a thread of its own, which alone calls its callbacks, so a
 * node needs no locks. It sees messages and nothing else, wherever its neighbours run.
 */
#ifndef EVLOOM_NODE_H
#define EVLOOM_NODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* Raised whenever a plugin must be built again. */
#define LOOM_INTERFACE 1

#define LOOM_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* One running node; the handle to all that the runtime does for it. */
typedef struct LoomNode LoomNode;

/* ---- Errors ------------------------------------------------------------------------------- */

/* A function that can fail takes one of these last, and returns false or NULL with the cause. */
typedef struct {
    char text[1024];
} LoomError;

/* Sets the cause and returns false. */
bool loom_fail(LoomError *error, const char *format, ...) LOOM_PRINTF(2);

/* Puts "PLACE: " before a cause that is already set, and returns false. */
bool loom_fail_in(LoomError *error, const char *format, ...) LOOM_PRINTF(2);

/* ---- Streams: what an edge carries, known before its first message ------------------------ */

/* The kinds of message, with the layout of their data. Ports accept a sum of them. */
typedef enum {
    LOOM_EVENTS = 1 << 0, /* four columns; see loom_events() */
    LOOM_COUNTS = 1 << 1, /* uint8_t [count][height][width][bins][channels] */
    LOOM_SPIKES = 1 << 2, /* uint16_t [count][height][width][bins][(channels + 15) / 16], as bits */
    LOOM_TENSOR = 1 << 3, /* float [count][height][width][channels] */
    LOOM_BOXES = 1 << 4,  /* LoomBox [count] */
    LOOM_FRAME = 1 << 5,  /* uint8_t [count][height][width][channels]: grey or RGB */
} LoomKind;

typedef struct {
    int32_t width, height;
} LoomSensor;

enum {
    LOOM_MAX_SIDE = 8192,
    LOOM_CLASS_NAMES_BYTES = 4096,
};

typedef struct {
    LoomKind kind;
    LoomSensor sensor;     /* the camera that the data came from */
    int32_t width, height; /* this stream's own grid; every event lies inside it */
    int32_t channels, bins;
    int32_t stride;    /* cells of the network's input that one cell here spans, along a side */
    int32_t sequence;  /* windows in a training sample; 0 unless a data set is being trained on */
    int32_t layers;    /* how many of a described network's made it; 0 unless more follow */
    int64_t window_us; /* 0 unless messages are windows; -1 if those differ in duration */
    char classes[LOOM_CLASS_NAMES_BYTES]; /* names between commas, or empty */
} LoomStream;

/* ---- Messages ----------------------------------------------------------------------------- */

typedef enum {
    LOOM_RESET = 1 << 0,      /* forget what came before this message */
    LOOM_SILENT = 1 << 1,     /* no event fell in this window */
    LOOM_BLANK = 1 << 2,      /* no data: a marker that stands for `windows` windows in a row */
    LOOM_TRAINING = 1 << 3,   /* part of a training step: gradients will come back */
    LOOM_STEP_END = 1 << 4,   /* the last message on this edge of a step or a validation */
    LOOM_SAMPLE_END = 1 << 5, /* the last window of a data set's sample */
    LOOM_PIECE = 1 << 6,      /* its sample is one of a recording's successive pieces */
} LoomFlag;

/* Takes a point of the network's input to the sensor: sensor_x = x * scale_x + shift_x. */
typedef struct {
    float scale_x, scale_y, shift_x, shift_y;
} LoomMapping;

typedef struct {
    int64_t t_start, t_end; /* microseconds, half-open; a blank's span covers all its windows */
    int64_t window;         /* index of the window; inputs are joined on it */
    int64_t windows;        /* how many windows this message stands for: 1 unless blank */
    int64_t sample;         /* which recording or sample of a data set it belongs to */
    int64_t step;           /* training steps finished before it */
    int64_t count;          /* events or boxes; for the other kinds, samples in the batch */
    LoomMapping to_sensor;
    uint32_t flags; /* LoomFlag bits */
    /*
     * Of a frame, whose span is its exposure: its time stamp less t_start. Of live events: when
     * they arrived, as the low bits of the source's own clock.
     */
    int32_t stamp_us;
} LoomHeader;

/*
 * `data` is aligned to 64 bytes, and 64 bytes past its end may be read. It is shared and read-only
 * once sent. An input's data lasts until the callback returns, unless loom_message_keep() holds it.
 */
typedef struct {
    LoomHeader header;
    void *data; /* NULL for a blank */
    size_t bytes;
} LoomMessage;

/* Times may step back, as real cameras' do. y counts from the top, and p is 1 for ON, else 0. */
typedef struct {
    size_t count;
    int64_t *t;
    uint16_t *x, *y;
    uint8_t *p;
} LoomEvents;

/* x and y are the top left corner. */
typedef struct {
    float x, y, w, h;
    float score;
    int32_t class_id;
    int32_t sample; /* index in the batch */
    int32_t track;
} LoomBox;

/* The columns of an events message. Its maker may lower header.count before sending it. */
LoomEvents loom_events(const LoomMessage *message);

/* Another reference to the same data, to be given up by loom_message_drop() or loom_send(). */
LoomMessage loom_message_keep(const LoomMessage *message);

/* Gives up a reference and clears the message. Harmless on one that has no data. */
void loom_message_drop(LoomMessage *message);

/* ---- Options ------------------------------------------------------------------------------ */

typedef enum {
    LOOM_OPTION_SWITCH = 1, /* bool */
    LOOM_OPTION_INTEGER,    /* int64_t */
    LOOM_OPTION_NUMBER,     /* double */
    LOOM_OPTION_DURATION,   /* int64_t microseconds, written with a unit: "50ms" */
    LOOM_OPTION_SIZE,       /* LoomSensor, written "640x480" */
    LOOM_OPTION_CHOICE,     /* int: an index into `choices` */
    LOOM_OPTION_TEXT,       /* const char *, as are the next two */
    LOOM_OPTION_INPUT,      /* a path that the node reads */
    LOOM_OPTION_OUTPUT,     /* a path that the node writes; never one that the graph reads */
} LoomOptionType;

/* The one place where an option is written down: parsing, checks, help and schemas come from it. */
typedef struct {
    LoomOptionType type;
    size_t offset; /* of its field in the node's state */
    const char *name;
    const char *fallback; /* as a user would write it; NULL if required; "" leaves the field zero */
    const char *about;
    double min, max;        /* inclusive; no limit while both are zero */
    const char *choices;    /* "time|per_bin" */
    const char *extensions; /* of a path, in any letter case: ".png|.gif" */
    bool recorded;          /* stored with trained weights, which then supply it unless given */
    bool beside;            /* a path that a graph file spells out is relative to that file */
} LoomOption;

/* LOOM_INTEGER(State, field, "name", "fallback", "about", .min = 1, .max = 9), and so on. */
#define LOOM_OPTION(type_, State, field, name_, fallback_, ...)                                    \
    {                                                                                              \
        .type = (type_), .offset = offsetof(State, field), .name = (name_),                        \
        .fallback = (fallback_), .about = __VA_ARGS__                                              \
    }
#define LOOM_SWITCH(...) LOOM_OPTION(LOOM_OPTION_SWITCH, __VA_ARGS__)
#define LOOM_INTEGER(...) LOOM_OPTION(LOOM_OPTION_INTEGER, __VA_ARGS__)
#define LOOM_NUMBER(...) LOOM_OPTION(LOOM_OPTION_NUMBER, __VA_ARGS__)
#define LOOM_DURATION(...) LOOM_OPTION(LOOM_OPTION_DURATION, __VA_ARGS__)
#define LOOM_SIZE(...) LOOM_OPTION(LOOM_OPTION_SIZE, __VA_ARGS__)
#define LOOM_CHOICE(...) LOOM_OPTION(LOOM_OPTION_CHOICE, __VA_ARGS__)
#define LOOM_TEXT(...) LOOM_OPTION(LOOM_OPTION_TEXT, __VA_ARGS__)
#define LOOM_INPUT(...) LOOM_OPTION(LOOM_OPTION_INPUT, __VA_ARGS__)
#define LOOM_OUTPUT(...) LOOM_OPTION(LOOM_OPTION_OUTPUT, __VA_ARGS__)

/* ---- Node types --------------------------------------------------------------------------- */

enum {
    LOOM_MAX_PORTS = 8
};

typedef struct {
    const char *name;
    unsigned kinds; /* LoomKind bits */
    const char *about;
    bool optional; /* an input that may be left loose; its stream and messages are then zeroed */
} LoomPort;

typedef enum {
    /*
     * It cuts a stream into windows, unless that is done already. Only streams that one such node
     * has cut can be joined.
     */
    LOOM_CUTS_WINDOWS = 1 << 0,
    /* Its outputs do not keep step with its inputs, so that they cannot be joined until cut. */
    LOOM_UNCUTS = 1 << 1,
    /* `process` gets blanks too. For other types the runtime passes them to every output. */
    LOOM_SEES_BLANKS = 1 << 2,
    /* Gradients begin here: `process` calls loom_loss(), and `backward` needs none from outputs. */
    LOOM_LOSS = 1 << 3,
    /* Its outputs keep step, and so can be joined, but are no windows: a windower cuts them. */
    LOOM_OUTPUTS_IN_STEP = 1 << 4,
    /*
     * Each call of `process` sends one message on each output, made from that call's inputs alone,
     * and it sets no metric. Only such a node may have `replicas`.
     */
    LOOM_STATELESS = 1 << 5,
} LoomTrait;

/* One earlier call of `process`, revisited. Gradients are float, in the layout of their data. */
typedef struct {
    const LoomMessage *inputs;
    const LoomMessage *outputs; /* what that call sent on each port, or zeroed */
    void *notes;                /* what it left in loom_notes(), or NULL */
    /* For each output, NULL where none came. For spikes there are `channels` floats to a bin. */
    const float *const *output_gradients;
    /* For each input, to be filled whole; NULL where nothing upstream needs it. */
    float *const *input_gradients;
} LoomBackward;

typedef struct {
    const char *name;
    const char *about;                /* one sentence */
    const LoomPort *inputs, *outputs; /* each ends with {0}, or is NULL */
    const LoomOption *options;        /* likewise */
    size_t state_size;
    unsigned traits; /* LoomTrait bits */

    /*
     * Called once, with the options set in an otherwise zeroed state. Describes the outputs, each
     * of which begins as a copy of the first input with the port's kind, if it has only one.
     */
    bool (*start)(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error);

    /*
     * Gets one message for each input, all of one window. A node without inputs is called over
     * and over until it calls loom_end() or the run is interrupted.
     */
    bool (*process)(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error);

    /*
     * Called for each training call of `process`, the latest first. Adds to its parameters'
     * gradients. A type without it passes no gradient. While gradients are to come back, a call
     * of `process` may send one message at most on each port. What `pass` holds ends with the call.
     */
    bool (*backward)(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error);

    /* At a checkpoint, between steps: gives loom_save() whatever the next steps depend on. */
    bool (*save)(void *state, LoomNode *node, LoomError *error);

    /* The stream ended well: send what is held back and complete any file. */
    bool (*finish)(void *state, LoomNode *node, LoomError *error);

    /* Frees what loom_alloc() did not give. Always called if `start` was, even if that failed. */
    void (*stop)(void *state);
} LoomNodeType;

/* Defines a node type: LOOM_NODE(name, State, .about = "...", .process = process, ...); */
#define LOOM_NODE(name_, State, ...)                                                               \
    static const LoomNodeType loom_type_##name_ = {                                                \
        .name = #name_, .state_size = sizeof(State), __VA_ARGS__};                                 \
    __attribute__((used,                                                                           \
                   section("loom_types"))) static const LoomNodeType *const loom_listed_##name_ =  \
        &loom_type_##name_

/* The linker gathers the types of a program, or of a plugin, into this list. */
typedef struct {
    int interface;
    const LoomNodeType *const *first, *const *end;
} LoomCatalog;

extern const LoomNodeType *const loom_types_first[] __asm__("__start_loom_types")
    __attribute__((weak, visibility("hidden")));
extern const LoomNodeType *const loom_types_end[] __asm__("__stop_loom_types")
    __attribute__((weak, visibility("hidden")));
__attribute__((weak))
const LoomCatalog loom_catalog = {LOOM_INTERFACE, loom_types_first, loom_types_end};

/* ---- What the runtime does for a node ----------------------------------------------------- */

/* Zeroed memory, aligned to 64 bytes, that lasts until the node has stopped. */
void *loom_alloc(LoomNode *node, size_t bytes, LoomError *error);

/*
 * A message for an output, with a copy of `header` and room for `count` of the port's items, not
 * cleared. Send it or drop it.
 */
bool loom_message_new(LoomNode *node, int port, const LoomHeader *header, int64_t count,
                      LoomMessage *message, LoomError *error);

/*
 * Sends a message and gives up the reference to it, even on failure. Waits while a receiver is
 * behind. False means that the run is stopping: return false too.
 */
bool loom_send(LoomNode *node, int port, LoomMessage *message, LoomError *error);

/* Whether any edge or tap takes this output. Sending on one that none takes is harmless. */
bool loom_wanted(const LoomNode *node, int port);

/* In a source's `start`: its stream cannot wait, so that edges drawn as ~> may drop windows. */
void loom_live(LoomNode *node);

/* Whether the node's stream comes from such a source. Known in `start`. */
bool loom_is_live(const LoomNode *node);

/* Whether it sees only some of the messages. A type that is stateless under some options asks. */
bool loom_is_replica(const LoomNode *node);

/* A source has sent its last message. */
void loom_end(LoomNode *node);

/* How far a source has come, from 0 to 1, for the progress line. */
void loom_progress(LoomNode *node, double share);

/* Tells the user, under the node's name. */
void loom_warn(LoomNode *node, const char *format, ...) LOOM_PRINTF(2);

/* Sets a figure of the run, such as "map"; the last value counts. */
void loom_metric(LoomNode *node, const char *name, double value);

/* Counts events or messages that the node had to leave out. */
void loom_dropped(LoomNode *node, int64_t count);

/* Whether the graph, the command line or the weights gave this option a value. */
bool loom_given(const LoomNode *node, const char *option);

/*
 * Runs work(context, chunk) for each chunk below `chunks`, on this thread and on any idle cores.
 * Results stay the same at any number of cores if the chunks depend on the data's shape alone.
 */
void loom_parallel(LoomNode *node, size_t chunks, void (*work)(void *context, size_t chunk),
                   void *context);

/* ---- Random numbers ----------------------------------------------------------------------- */

/* A key made from the run's seed and the node's name. */
uint64_t loom_seed(const LoomNode *node);

/* The `counter`th number of a key's sequence; also a good key for a sequence of its own. */
static inline uint64_t loom_random(uint64_t key, uint64_t counter)
{
    uint64_t bits = key + (counter + 1) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

/* The same, as a number of [0, 1). */
static inline double loom_uniform(uint64_t key, uint64_t counter)
{
    return (double)(loom_random(key, counter) >> 11) * 0x1p-53;
}

/* ---- Parameters and training -------------------------------------------------------------- */

enum {
    LOOM_MAX_RANK = 6
};

typedef struct {
    int rank;
    int64_t sizes[LOOM_MAX_RANK];
} LoomShape;

typedef struct {
    const char *name;     /* "conv.weight"; the weights file has it as NODE.conv.weight */
    LoomShape shape;      /* in PyTorch's layout */
    float centre, spread; /* without weights it starts uniform in centre +- spread */
    bool statistic;       /* stored, but updated by the node and not by the optimiser */
    bool per_class;       /* begins afresh if training starts from weights of another shape */
    const float *start;   /* unless NULL, it starts as these values instead of random ones */
} LoomParameterSpec;

typedef struct {
    size_t count;
    float *values;
    float *gradient; /* NULL unless it is being trained; zero at the start of each step */
} LoomParameter;

/* Declares a parameter, in `start`, and loads it. It lasts until the node has stopped. */
LoomParameter *loom_parameter(LoomNode *node, const LoomParameterSpec *spec, LoomError *error);

/* Frees the values of a parameter that the node has copied, unless the graph trains. */
void loom_parameter_release(LoomNode *node, LoomParameter *parameter);

/* Whether the graph was given weights. */
bool loom_has_weights(const LoomNode *node);

/*
 * Finds the first stored tensor of this node whose name matches a shell pattern, so that sizes can
 * come from the weights. A pattern that begins with '*' looks at every node's. `shape` may be NULL.
 */
bool loom_stored_shape(const LoomNode *node, const char *pattern, LoomShape *shape);

/* Whether gradients will come back to this node. Known in `start`. */
bool loom_gets_gradients(const LoomNode *node);

/* Whether they also update its parameters; if not, the node is frozen. Known in `start`. */
bool loom_learns(const LoomNode *node);

/* Changes whenever the parameters' values have, so that what is made from them can be renewed. */
int64_t loom_parameters_version(const LoomNode *node);

/* Memory, aligned and not cleared, that this call of `process` leaves for its `backward`. */
void *loom_notes(LoomNode *node, size_t bytes, LoomError *error);

/* Adds to the loss of this step. Outside training, the calls' mean becomes the metric "loss". */
void loom_loss(LoomNode *node, double value);

/* A graph that trains runs in rounds: steps, and now and then a pass over the validation data. */
typedef struct {
    int64_t step;  /* steps finished, by this run and those that it resumes */
    int64_t steps; /* of the whole run; 0 if the graph does not train */
    bool training; /* a step, not a validation */
} LoomRound;

/*
 * The round in hand; in `start`, the first. A source sends what it calls for, with LOOM_STEP_END on
 * the last messages; if a step has several batches, its training rounds count those. The runtime
 * sets each header's `step` and LOOM_TRAINING, and ends the source after the last round.
 */
LoomRound loom_round(const LoomNode *node);

/* In `save`: copies bytes into the checkpoint. */
bool loom_save(LoomNode *node, const char *name, const void *data, size_t bytes, LoomError *error);

/* In `start`: what was saved under this name, aligned, or NULL unless the run resumes. */
const void *loom_saved(const LoomNode *node, const char *name, size_t *bytes);

typedef struct {
    double step, value;
} LoomPoint;

/* One metric through a training. In a long one, a point is the mean of several steps. */
typedef struct {
    const char *node; /* "" for the run's own "loss", "rate" and "gradient_norm" */
    const char *name;
    bool validation;
    size_t count;
    const LoomPoint *points;
} LoomCurve;

typedef struct {
    size_t count;
    const LoomCurve *curves;
} LoomHistory;

/*
 * For a node without outputs, in `finish`: waits for the others, and gives every metric set
 * until then, resumed runs included. Without training, each has one point, as a validation.
 */
bool loom_history(LoomNode *node, LoomHistory *history, LoomError *error);

/* ---- Subsamplers -------------------------------------------------------------------------- */

/*
 * A subsampler only marks or scores events. The rest is done for it: the options `keep` and
 * `max_rate` (for scores also `theta` and `rule`), the decision, and the messages.
 */

/* What the user asked of a subsampler, and how its output differs from its input. */
typedef struct {
    double keep, max_rate, theta; /* 0 where not given */
    int64_t warm_up_us;           /* the time constant with which scores rise after a start */
    LoomSensor grid;              /* of the output; at first the input's */
    LoomMapping to_input;         /* from that grid to the input's */
    int64_t latency_us;           /* the budget of a live stream; 0 where not given */
} LoomSubsampling;

typedef struct {
    const char *about;
    const LoomOption *options;

    /*
     * Called with the options set in an otherwise zeroed state, and again, on such a state, for
     * each new sample and each LOOM_RESET. May be NULL.
     */
    bool (*start)(void *state, LoomSensor sensor, LoomError *error);

    /*
     * One of these two fills in a value for each event. Marked events pass, thinned at random if
     * `keep` asks for fewer. A higher score is likelier to pass, and one of 0 or less never does.
     */
    void (*mark)(void *state, const LoomEvents *events, bool *keep);
    void (*score)(void *state, const LoomEvents *events, float *scores);

    /*
     * Optional, and called once before `start`: checks options against each other, and may change
     * them and the plan. A method that meets `keep` by a setting of its own clears plan->keep.
     */
    bool (*prepare)(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error);

    /* Optional: moves the events that passed onto the plan's grid. */
    void (*move)(const void *state, LoomEvents *kept);
} LoomSubsampler;

/* Only in a subsampler's `start`: zeroed, aligned memory that lasts until its next `start`. */
void *loom_subsampler_alloc(size_t bytes, LoomError *error);

/* A time for each pixel. */
typedef struct {
    int64_t *times; /* of pixel (0, 0); a border of one pixel around the sensor may be used too */
    ptrdiff_t row;
} LoomPixelTimes;

/* Earlier than any event, yet safe to subtract from an event's time. */
#define LOOM_LONG_AGO (-(INT64_C(1) << 62))

/* Only in a subsampler's `start`. Every time begins as LOOM_LONG_AGO; there is nothing to free. */
bool loom_pixel_times_init(LoomPixelTimes *pixels, LoomSensor sensor, LoomError *error);

static inline int64_t *loom_pixel_time(const LoomPixelTimes *pixels, int x, int y)
{
    return pixels->times + y * pixels->row + x;
}

enum {
    LOOM_MAX_SUBSAMPLER_OPTIONS = 24 /* of its own */
};

/* What LOOM_SUBSAMPLER expands to. The node type is completed as the program or plugin loads. */
typedef struct {
    LoomNodeType type;
    LoomSubsampler method;
    LoomOption options[LOOM_MAX_SUBSAMPLER_OPTIONS + 5];
} LoomSubsamplerType;

void loom_subsampler_complete(int interface, LoomSubsamplerType *subsampler);
bool loom_subsampler_start(const LoomSubsamplerType *subsampler, void *state, LoomNode *node,
                           const LoomStream *input, LoomStream *output, LoomError *error);

/* Defines a subsampler: LOOM_SUBSAMPLER(name, State, .about = "...", .mark = mark, ...); */
#define LOOM_SUBSAMPLER(name_, State, ...)                                                         \
    static LoomSubsamplerType loom_type_##name_ = {                                                \
        .type = {.name = #name_, .state_size = sizeof(State)}, .method = {__VA_ARGS__}};           \
    static bool loom_start_##name_(void *state, LoomNode *node, const LoomStream *input,           \
                                   LoomStream *output, LoomError *error)                           \
    {                                                                                              \
        return loom_subsampler_start(&loom_type_##name_, state, node, input, output, error);       \
    }                                                                                              \
    __attribute__((constructor)) static void loom_complete_##name_(void)                           \
    {                                                                                              \
        loom_type_##name_.type.start = loom_start_##name_;                                         \
        loom_subsampler_complete(LOOM_INTERFACE, &loom_type_##name_);                              \
    }                                                                                              \
    __attribute__((used,                                                                           \
                   section("loom_types"))) static const LoomNodeType *const loom_listed_##name_ =  \
        &loom_type_##name_.type

#pragma GCC visibility pop

#endif
