#include "subsample/selector.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/message.h"
#include "data/view.h"

enum {
    DRAWS_PER_KEY = 1 << 20,
    /* Of fewer expected events than this, the fraction kept says little. */
    LEAST_TO_JUDGE = 1000,
};

struct HeldMessage {
    HeldMessage *next;
    LoomMessage message;
    float scores[];
};

const LoomPort selector_inputs[] = {{.name = "events", .kinds = LOOM_EVENTS, .about = "any events"},
                                    {0}};
const LoomPort selector_outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "those that pass, in order"}, {0}};

bool selector_start(Selector *selector, LoomNode *node, const LoomStream *input, LoomError *error)
{
    if (selector->plan.keep > 0 && selector->plan.theta > 0)
        return loom_fail(error, "keep finds its own theta; give one or the other");
    selector->plan.grid = (LoomSensor){input->width, input->height};
    selector->plan.to_input = (LoomMapping){.scale_x = 1, .scale_y = 1};
    selector->kernels = PICK_KERNELS(select);
    selector->cut = input->window_us != 0;
    if (selector->rule == RULE_NORMALISED && selector->plan.latency_us)
        return loom_fail(error, "rule=normalised holds events back, and cannot keep a latency");
    if (selector->rule == RULE_NORMALISED && !selector->cut)
        loom_note(node, "rule=normalised needs the whole recording, and sends nothing until it "
                        "ends; rule=running is causal");
    return budget_start(&selector->budget, node, input, selector->plan.latency_us, error);
}

/* Sets the marks of the events that pass, and counts them. `scores` is NULL if they are marked. */
static size_t decide(Selector *selector, const LoomEvents *events, const float *scores)
{
    const SelectKernels *kernels = selector->kernels;
    const Threshold *threshold = &selector->control.threshold;
    size_t total = 0;
    for (size_t i = 0, run; i < events->count; i += run) {
        Draws draws = {loom_random(selector->key, selector->drawn / DRAWS_PER_KEY),
                       (uint32_t)(selector->drawn % DRAWS_PER_KEY)};
        run = MIN(events->count - i, DRAWS_PER_KEY - draws.first);
        run = rate_control_next_run(&selector->control, events->t + i, run, scores);
        uint8_t *marks = selector->marks + i;
        size_t marked = scores ? 0 : kernels->count(marks, run), kept = marked;
        if (scores)
            kept = kernels->decide(scores + i, run, *threshold, draws, marks);
        else if (threshold->chance < 1)
            kept = kernels->thin(marks, run, threshold->chance, draws);
        rate_control_record(&selector->control, scores ? scores + i : NULL, run, marked, kept);
        selector->drawn += run;
        total += kept;
    }
    return total;
}

/* Clears marks until about as many are left as the budget allows, and counts those. */
static size_t tighten(Selector *selector, const LoomMessage *window, size_t marked, bool scored)
{
    Budget *budget = &selector->budget;
    size_t count = (size_t)window->header.count, kept = 0;
    Draws draws = {loom_random(~selector->key, (uint64_t)window->header.window), 0};
    float *scores = selector->scores;
    if (scored) {
        for (size_t i = 0; i < count; i++)
            scores[i] = selector->marks[i] ? fmaxf(scores[i], FLT_MIN) : 0;
        Threshold threshold =
            threshold_of_window(scores, count, budget->allowed, selector->rule == RULE_FIXED);
        kept = selector->kernels->decide(scores, count, threshold, draws, selector->marks);
    } else {
        float chance = (float)(budget->allowed / (double)marked);
        kept = selector->kernels->thin(selector->marks, count, chance, draws);
    }
    budget->windows_thinned += kept < marked;
    budget->events_thinned += (int64_t)(marked - kept);
    return kept;
}

static void end_sample(Selector *selector)
{
    int64_t kept = selector->kept - selector->kept_before;
    selector->in_samples = true;
    selector->kept_before = selector->kept;
    selector->full_samples += kept >= SELECTOR_FULL_SAMPLE;
    selector->full_kept += kept >= SELECTOR_FULL_SAMPLE ? kept : 0;
}

static void report_samples(const Selector *selector, LoomNode *node)
{
    loom_metric(node, "events_seen", (double)selector->seen);
    if (selector->in_samples)
        loom_metric(node, "events_per_sample",
                    (double)selector->full_kept / (double)MAX(selector->full_samples, 1));
    if (selector->state_bytes)
        loom_metric(node, "state_bytes",
                    (double)(selector->state_bytes + selector->most_held_bytes));
}

static bool send_passing(Selector *selector, LoomNode *node, const LoomMessage *input,
                         const float *scores, LoomError *error)
{
    LoomEvents events = loom_events(input);
    size_t count = decide(selector, &events, scores);
    selector->seen += (int64_t)events.count;
    selector->kept += (int64_t)count;
    selector->in_data_set |= (input->header.flags & (LOOM_SAMPLE_END | LOOM_STEP_END)) != 0;
    if (input->header.flags & LOOM_SAMPLE_END)
        end_sample(selector);
    if ((double)count > selector->budget.allowed)
        count = tighten(selector, input, count, scores);

    LoomMessage output;
    if (!events.count || (count == events.count && !selector->move)) {
        output = loom_message_keep(input);
    } else {
        if (!loom_message_new(node, 0, &input->header, (int64_t)count, &output, error))
            return false;
        LoomEvents kept = loom_events(&output);
        selector->kernels->compact(&events, selector->marks, &kept);
        if (selector->move)
            selector->move(selector->mover, &kept);
    }
    output.header.to_sensor = mapping_composed(selector->plan.to_input, input->header.to_sensor);
    if (selector->cut && !count && !(input->header.flags & LOOM_BLANK))
        output.header.flags |= LOOM_SILENT;
    return loom_send(node, 0, &output, error);
}

/* Adds scores to the sample's mean, one by one so that the cut cannot matter. */
static void average(Selector *selector, size_t count)
{
    double sum = selector->score_sum, seen = selector->score_count;
    float *scores = selector->scores;
    for (size_t i = 0; i < count; i++) {
        sum += isfinite(scores[i]) ? scores[i] : 0;
        seen++;
        if (selector->rule == RULE_RUNNING)
            scores[i] = sum > 0 ? scores[i] * (float)seen / (float)sum : 0;
    }
    selector->score_sum = sum;
    selector->score_count = seen;
}

static bool hold(Selector *selector, const LoomMessage *input, size_t count, LoomError *error)
{
    selector->held_size += count + 1;
    if (selector->held_size > SELECTOR_MAX_HELD)
        return loom_fail(error,
                         "rule=normalised holds a whole sample, and this one has over %d events; "
                         "rule=running needs no memory",
                         SELECTOR_MAX_HELD);
    HeldMessage *held = memory_new(sizeof *held + count * sizeof(float), error);
    if (!held)
        return false;
    selector->held_bytes += input->bytes + count * sizeof(float);
    selector->most_held_bytes = MAX(selector->most_held_bytes, selector->held_bytes);
    *held = (HeldMessage){.message = loom_message_keep(input)};
    memcpy(held->scores, selector->scores, count * sizeof(float));
    *(selector->held ? &selector->last_held->next : &selector->held) = held;
    selector->last_held = held;
    return true;
}

static void drop_first_held(Selector *selector)
{
    HeldMessage *held = selector->held;
    selector->held = held->next;
    loom_message_drop(&held->message);
    free(held);
}

static bool send_held(Selector *selector, LoomNode *node, LoomError *error)
{
    float scale =
        selector->score_sum > 0 ? (float)(selector->score_count / selector->score_sum) : 0;
    for (; selector->held; drop_first_held(selector)) {
        HeldMessage *held = selector->held;
        for (size_t i = 0, count = loom_events(&held->message).count; i < count; i++)
            held->scores[i] *= scale;
        if (!send_passing(selector, node, &held->message, held->scores, error))
            return false;
    }
    selector->held_size = selector->held_bytes = 0;
    return true;
}

static bool make_room(Selector *selector, size_t count, LoomError *error)
{
    if (selector->scores && count <= selector->room)
        return true;
    free(selector->scores);
    selector->room = ROUND_UP(count + count / 4 + 1, MEMORY_ALIGNMENT);
    selector->scores = memory_new(selector->room * (sizeof(float) + 1), error);
    if (selector->scores)
        selector->marks = (uint8_t *)(selector->scores + selector->room);
    return selector->scores;
}

bool selector_begin(Selector *selector, LoomNode *node, const LoomMessage *input, bool *fresh,
                    LoomError *error)
{
    const LoomHeader *header = &input->header;
    *fresh = !selector->begun || header->flags & LOOM_RESET || header->sample != selector->sample;
    if (*fresh) {
        if (!send_held(selector, node, error))
            return false;
        selector->begun = true;
        selector->sample = header->sample;
        /* A sample draws the same numbers whenever it comes. */
        selector->key = loom_random(loom_random(loom_seed(node), (uint64_t)header->sample),
                                    (uint64_t)header->t_start);
        selector->drawn = 0;
        selector->score_sum = selector->score_count = 0;
        LoomSubsampling plan = selector->plan;
        if (selector->rule == RULE_RUNNING) /* whose mean warms up with the scores */
            plan.warm_up_us = 0;
        rate_control_start(&selector->control, &plan, selector->rule == RULE_FIXED);
    }
    double fraction = ((double)selector->kept + 1) / ((double)selector->seen + 1);
    return budget_judge(&selector->budget, node, header, fraction, error) &&
           make_room(selector, loom_events(input).count, error);
}

bool selector_send(Selector *selector, LoomNode *node, const LoomMessage *input, bool scored,
                   LoomError *error)
{
    if (selector_drops(selector)) {
        LoomMessage marker = dropped_window(input->header);
        return loom_send(node, 0, &marker, error);
    }
    size_t count = loom_events(input).count;
    if (scored && (selector->rule == RULE_NORMALISED || selector->rule == RULE_RUNNING))
        average(selector, count);
    if (!scored || selector->rule != RULE_NORMALISED)
        return send_passing(selector, node, input, scored ? selector->scores : NULL, error);
    bool ends = input->header.flags & (LOOM_SAMPLE_END | LOOM_STEP_END);
    return hold(selector, input, count, error) && (!ends || send_held(selector, node, error));
}

bool selector_finish(Selector *selector, LoomNode *node, double asked, LoomError *error)
{
    if (!send_held(selector, node, error) || !budget_finish(&selector->budget, node, error))
        return false;
    int64_t offered = selector->seen + selector->budget.events_dropped;
    int64_t passed = selector->kept - selector->budget.events_thinned;
    if (offered)
        loom_metric(node, "kept", (double)passed / (double)offered);
    if (selector->in_data_set && !loom_round(node).steps)
        report_samples(selector, node);
    double expected = asked * (double)selector->seen;
    bool missed = fabs((double)selector->kept - expected) > 0.15 * expected;
    if (missed && expected >= LEAST_TO_JUDGE && selector->plan.max_rate == 0)
        loom_warn(node, "kept %.3g of the events, the nearest that this method came to keep=%g",
                  (double)selector->kept / (double)selector->seen, asked);
    return true;
}

void selector_stop(Selector *selector)
{
    while (selector->held)
        drop_first_held(selector);
    free(selector->scores);
}
