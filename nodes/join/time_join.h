/*
 * Merges the events of several sources in time order; of equal times, the earlier input's come
 * first. It always asks the input that is furthest behind for more, so it holds about one message
 * of each. docs/windows.md has the rules for clocks and silence.
 */
#ifndef JOIN_TIME_JOIN_H
#define JOIN_TIME_JOIN_H

#include <evloom/node.h>

enum {
    TIME_JOIN_INPUTS = 4
};

typedef struct {
    /* The node may set these, which are added to each event. */
    uint16_t x_shift;
    uint8_t p_shift;

    LoomMapping to_sensor;
    bool is_cut, heard, ended;
    bool absent;       /* a live one that is no longer waited for, until its time moves on */
    double waited;     /* for that, in seconds */
    int64_t offset;    /* from its clock to the merged one */
    int64_t latest;    /* of its events that are checked */
    int64_t watermark; /* no earlier event is to come */
    LoomMessage room;  /* its events: up to `sent` they are merged, and up to `checked` in order */
    size_t sent, checked;
} TimeInput;

typedef struct {
    int clock;
    int64_t wait_us;

    TimeInput inputs[TIME_JOIN_INPUTS];
    int first_port; /* whose clock is the merged one; -1 until one is heard */
    int64_t first_t;
    double first_arrival;
    int64_t origin, now; /* of the merged stream */
    LoomHeader header;
    LoomMessage spare;
    int64_t strays, late;
} TimeJoin;

/* Rows of an option table, for a TimeJoin that is the field `join` of a node's state. */
#define TIME_JOIN_OPTIONS(State)                                                                   \
    LOOM_CHOICE(State, join.clock, "clock", "auto",                                                \
                "shared: the inputs' times are on one clock; own: recordings begin together, and " \
                "live cameras are matched by arrival; auto: shared, unless live cameras are over " \
                "1 s apart",                                                                       \
                .choices = "auto|shared|own"),                                                     \
        LOOM_DURATION(State, join.wait_us, "wait", "500ms",                                        \
                      "how long the others wait for a live input that sends nothing", .min = 0,    \
                      .max = 3600e6, .unbound = true)

extern const LoomPort time_join_inputs[];

void time_join_start(TimeJoin *self, LoomNode *node, const LoomStream *inputs);

/*
 * Takes one message, and makes one for the first output of all that can then be put in order. If
 * that has no events, its t_start says how far time has come; if it has no windows, there is none.
 * After the last it calls loom_end().
 */
bool time_join_next(TimeJoin *self, LoomNode *node, LoomMessage *merged, LoomError *error);

/* Warns of the times that it had to change. */
void time_join_finish(const TimeJoin *self, LoomNode *node);

void time_join_stop(TimeJoin *self);

#endif
