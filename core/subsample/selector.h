/*
 * What every subsampler shares: from marks or scores, through thresholds, `keep`, `max_rate` and
 * `latency`, to one message out for each that came in, under the same header.
 */
#ifndef SUBSAMPLE_SELECTOR_H
#define SUBSAMPLE_SELECTOR_H

#include "subsample/budget.h"
#include "subsample/rate_control.h"

typedef enum {
    RULE_RANDOM,
    RULE_FIXED,
    RULE_NORMALISED,
    RULE_RUNNING,
} Rule;

enum {
    SELECTOR_MAX_HELD = 1 << 26, /* events and messages in a sample, under RULE_NORMALISED */
    SELECTOR_FULL_SAMPLE = 15,   /* as the subsampling paper counts its mean of events */
};

typedef struct HeldMessage HeldMessage;

typedef struct {
    LoomSubsampling plan;
    int rule;
    /* If set, called with `mover` on the events that pass. */
    void (*move)(const void *mover, LoomEvents *kept);
    const void *mover;

    const SelectKernels *kernels;
    bool cut;
    /* The caller fills one of these for each message. */
    uint8_t *marks;
    float *scores;
    size_t room;
    int64_t seen, kept; /* before `latency` takes its part */
    Budget budget;
    size_t state_bytes; /* the method's, if its caller knows them */
    size_t most_held_bytes;

    /* Of a data set's samples. */
    bool in_data_set, in_samples;
    int64_t kept_before;             /* the one in hand */
    int64_t full_samples, full_kept; /* those that keep SELECTOR_FULL_SAMPLE events or more */

    /* Since the last reset. */
    bool begun;
    int64_t sample;
    uint64_t key, drawn;
    double score_sum, score_count;
    HeldMessage *held, *last_held;
    size_t held_size, held_bytes;
    RateControl control;
} Selector;

/* Rows of an option table, for a Selector that is the field `selector` of a node's state. */
#define KEEP_OPTIONS(State)                                                                        \
    LOOM_NUMBER(State, selector.plan.keep, "keep", "", "the fraction of events to keep",           \
                .min = 1e-6, .max = 1),                                                            \
        LOOM_NUMBER(State, selector.plan.max_rate, "max_rate", "",                                 \
                    "the most events per second; only a faster stream is subsampled further",      \
                    .min = 1, .max = 1e12),                                                        \
        LOOM_DURATION(                                                                             \
            State, selector.plan.latency_us, "latency", "",                                        \
            "how soon a live window's result is due; under overload it keeps fewer events, "       \
            "and then drops windows",                                                              \
            .min = 1000, .max = 60e6, .unbound = true),                                            \
        LOOM_NUMBER(State, selector.budget.governor.least_fraction, "least", "0.1",                \
                    "the least fraction of a window that latency keeps; 1 only drops windows",     \
                    .min = 1e-3, .max = 1, .unbound = true)
#define SCORE_OPTIONS(State)                                                                       \
    LOOM_NUMBER(State, selector.plan.theta, "theta", "",                                           \
                "the factor on the scores, instead of keep; 1 if nothing else is asked",           \
                .min = 1e-12, .max = 1e12),                                                        \
        LOOM_CHOICE(State, selector.rule, "rule", "random",                                        \
                    "random: pass with probability theta * score; fixed: if that reaches 1; "      \
                    "normalised: random, over the sample's mean score, so nothing is sent until "  \
                    "the sample ends; running: over the mean so far",                              \
                    .choices = "random|fixed|normalised|running")

extern const LoomPort selector_inputs[], selector_outputs[];

/* With the options set in an otherwise zeroed Selector. The plan may change until the first
 * message.
 */
bool selector_start(Selector *selector, LoomNode *node, const LoomStream *input, LoomError *error);

/* Makes room for a message's marks or scores. `fresh` tells whether a new sample begins with it. */
bool selector_begin(Selector *selector, LoomNode *node, const LoomMessage *input, bool *fresh,
                    LoomError *error);

/* Whether `latency` drops the message that was begun, which then needs no marks or scores. */
static inline bool selector_drops(const Selector *selector)
{
    return selector->budget.allowed == GOVERNOR_DROPS;
}

/* Sends what passes, now or when the sample ends. It takes blanks too. */
bool selector_send(Selector *selector, LoomNode *node, const LoomMessage *input, bool scored,
                   LoomError *error);

/* Sends what is held, and reports the fraction kept: with a warning if it is far from `asked` > 0.
 */
bool selector_finish(Selector *selector, LoomNode *node, double asked, LoomError *error);

void selector_stop(Selector *selector);

#endif
