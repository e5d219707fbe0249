#include "thinner.h"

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
    /* Of fewer expected events than this, the share kept says little. */
    LEAST_TO_JUDGE = 1000,
};

struct HeldMessage {
    HeldMessage *next;
    LoomMessage message;
    float scores[];
};

const LoomPort thinner_inputs[] = {{.name = "events", .kinds = LOOM_EVENTS, .about = "any events"},
                                   {0}};
const LoomPort thinner_outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "those that pass, in order"}, {0}};

bool thinner_start(Thinner *thinner, LoomNode *node, const LoomStream *input, LoomError *error)
{
    if (thinner->plan.keep > 0 && thinner->plan.theta > 0)
        return loom_fail(error, "keep finds its own theta; give one or the other");
    thinner->plan.grid = (LoomSensor){input->width, input->height};
    thinner->plan.to_input = (LoomMapping){.scale_x = 1, .scale_y = 1};
    thinner->kernels = PICK_KERNELS(select);
    thinner->cut = input->window_us != 0;
    if (thinner->rule == RULE_NORMALISED && thinner->plan.latency_us)
        return loom_fail(error, "rule=normalised holds events back, and cannot keep a latency");
    if (thinner->rule == RULE_NORMALISED && !thinner->cut)
        loom_note(node, "rule=normalised needs the whole recording, and sends nothing until it "
                        "ends; rule=running is causal");
    return budget_start(&thinner->budget, node, input, thinner->plan.latency_us, error);
}

/* Sets the marks of the events that pass, and counts them. `scores` is NULL if they are marked. */
static size_t decide(Thinner *thinner, const LoomEvents *events, const float *scores)
{
    const SelectKernels *kernels = thinner->kernels;
    const Threshold *threshold = &thinner->share.threshold;
    size_t total = 0;
    for (size_t i = 0, run; i < events->count; i += run) {
        Draws draws = {loom_random(thinner->key, thinner->drawn / DRAWS_PER_KEY),
                       (uint32_t)(thinner->drawn % DRAWS_PER_KEY)};
        run = MIN(events->count - i, DRAWS_PER_KEY - draws.first);
        run = share_next_run(&thinner->share, events->t + i, run, scores);
        uint8_t *marks = thinner->marks + i;
        size_t marked = scores ? 0 : kernels->count(marks, run), kept = marked;
        if (scores)
            kept = kernels->decide(scores + i, run, *threshold, draws, marks);
        else if (threshold->chance < 1)
            kept = kernels->thin(marks, run, threshold->chance, draws);
        share_record(&thinner->share, scores ? scores + i : NULL, run, marked, kept);
        thinner->drawn += run;
        total += kept;
    }
    return total;
}

/* Clears marks until about as many are left as the budget allows, and counts those. */
static size_t tighten(Thinner *thinner, const LoomMessage *window, size_t marked, bool scored)
{
    Budget *budget = &thinner->budget;
    size_t count = (size_t)window->header.count, kept = 0;
    Draws draws = {loom_random(~thinner->key, (uint64_t)window->header.window), 0};
    float *scores = thinner->scores;
    if (scored) {
        for (size_t i = 0; i < count; i++)
            scores[i] = thinner->marks[i] ? fmaxf(scores[i], FLT_MIN) : 0;
        Threshold threshold =
            threshold_of_window(scores, count, budget->allowed, thinner->rule == RULE_FIXED);
        kept = thinner->kernels->decide(scores, count, threshold, draws, thinner->marks);
    } else {
        float chance = (float)(budget->allowed / (double)marked);
        kept = thinner->kernels->thin(thinner->marks, count, chance, draws);
    }
    budget->windows_thinned += kept < marked;
    budget->events_thinned += (int64_t)(marked - kept);
    return kept;
}

static void end_sample(Thinner *thinner)
{
    int64_t kept = thinner->kept - thinner->kept_before;
    thinner->in_samples = true;
    thinner->kept_before = thinner->kept;
    thinner->full_samples += kept >= THINNER_FULL_SAMPLE;
    thinner->full_kept += kept >= THINNER_FULL_SAMPLE ? kept : 0;
}

static void report_samples(const Thinner *thinner, LoomNode *node)
{
    loom_metric(node, "events_seen", (double)thinner->seen);
    if (thinner->in_samples)
        loom_metric(node, "events_per_sample",
                    (double)thinner->full_kept / (double)MAX(thinner->full_samples, 1));
    if (thinner->state_bytes)
        loom_metric(node, "state_bytes", (double)(thinner->state_bytes + thinner->most_held_bytes));
}

static bool send_passing(Thinner *thinner, LoomNode *node, const LoomMessage *input,
                         const float *scores, LoomError *error)
{
    LoomEvents events = loom_events(input);
    size_t count = decide(thinner, &events, scores);
    thinner->seen += (int64_t)events.count;
    thinner->kept += (int64_t)count;
    thinner->in_data_set |= (input->header.flags & (LOOM_SAMPLE_END | LOOM_STEP_END)) != 0;
    if (input->header.flags & LOOM_SAMPLE_END)
        end_sample(thinner);
    if ((double)count > thinner->budget.allowed)
        count = tighten(thinner, input, count, scores);

    LoomMessage output;
    if (!events.count || (count == events.count && !thinner->move)) {
        output = loom_message_keep(input);
    } else {
        if (!loom_message_new(node, 0, &input->header, (int64_t)count, &output, error))
            return false;
        LoomEvents kept = loom_events(&output);
        thinner->kernels->compact(&events, thinner->marks, &kept);
        if (thinner->move)
            thinner->move(thinner->mover, &kept);
    }
    output.header.to_sensor = mapping_composed(thinner->plan.to_input, input->header.to_sensor);
    if (thinner->cut && !count && !(input->header.flags & LOOM_BLANK))
        output.header.flags |= LOOM_SILENT;
    return loom_send(node, 0, &output, error);
}

/* Adds scores to the sample's mean, one by one so that the cut cannot matter. */
static void average(Thinner *thinner, size_t count)
{
    double sum = thinner->score_sum, seen = thinner->score_count;
    float *scores = thinner->scores;
    for (size_t i = 0; i < count; i++) {
        sum += isfinite(scores[i]) ? scores[i] : 0;
        seen++;
        if (thinner->rule == RULE_RUNNING)
            scores[i] = sum > 0 ? scores[i] * (float)seen / (float)sum : 0;
    }
    thinner->score_sum = sum;
    thinner->score_count = seen;
}

static bool hold(Thinner *thinner, const LoomMessage *input, size_t count, LoomError *error)
{
    thinner->held_size += count + 1;
    if (thinner->held_size > THINNER_MAX_HELD)
        return loom_fail(error,
                         "rule=normalised holds a whole sample, and this one has over %d events; "
                         "rule=running needs no memory",
                         THINNER_MAX_HELD);
    HeldMessage *held = memory_new(sizeof *held + count * sizeof(float), error);
    if (!held)
        return false;
    thinner->held_bytes += input->bytes + count * sizeof(float);
    thinner->most_held_bytes = MAX(thinner->most_held_bytes, thinner->held_bytes);
    *held = (HeldMessage){.message = loom_message_keep(input)};
    memcpy(held->scores, thinner->scores, count * sizeof(float));
    *(thinner->held ? &thinner->last_held->next : &thinner->held) = held;
    thinner->last_held = held;
    return true;
}

static void drop_first_held(Thinner *thinner)
{
    HeldMessage *held = thinner->held;
    thinner->held = held->next;
    loom_message_drop(&held->message);
    free(held);
}

static bool send_held(Thinner *thinner, LoomNode *node, LoomError *error)
{
    float scale = thinner->score_sum > 0 ? (float)(thinner->score_count / thinner->score_sum) : 0;
    for (; thinner->held; drop_first_held(thinner)) {
        HeldMessage *held = thinner->held;
        for (size_t i = 0, count = loom_events(&held->message).count; i < count; i++)
            held->scores[i] *= scale;
        if (!send_passing(thinner, node, &held->message, held->scores, error))
            return false;
    }
    thinner->held_size = thinner->held_bytes = 0;
    return true;
}

static bool make_room(Thinner *thinner, size_t count, LoomError *error)
{
    if (thinner->scores && count <= thinner->room)
        return true;
    free(thinner->scores);
    thinner->room = ROUND_UP(count + count / 4 + 1, MEMORY_ALIGNMENT);
    thinner->scores = memory_new(thinner->room * (sizeof(float) + 1), error);
    if (thinner->scores)
        thinner->marks = (uint8_t *)(thinner->scores + thinner->room);
    return thinner->scores;
}

bool thinner_begin(Thinner *thinner, LoomNode *node, const LoomMessage *input, bool *fresh,
                   LoomError *error)
{
    const LoomHeader *header = &input->header;
    *fresh = !thinner->begun || header->flags & LOOM_RESET || header->sample != thinner->sample;
    if (*fresh) {
        if (!send_held(thinner, node, error))
            return false;
        thinner->begun = true;
        thinner->sample = header->sample;
        /* A sample draws the same numbers whenever it comes. */
        thinner->key = loom_random(loom_random(loom_seed(node), (uint64_t)header->sample),
                                   (uint64_t)header->t_start);
        thinner->drawn = 0;
        thinner->score_sum = thinner->score_count = 0;
        LoomSubsampling plan = thinner->plan;
        if (thinner->rule == RULE_RUNNING) /* whose mean warms up with the scores */
            plan.warm_up_us = 0;
        share_start(&thinner->share, &plan, thinner->rule == RULE_FIXED);
    }
    double share = ((double)thinner->kept + 1) / ((double)thinner->seen + 1);
    return budget_judge(&thinner->budget, node, header, share, error) &&
           make_room(thinner, loom_events(input).count, error);
}

bool thinner_send(Thinner *thinner, LoomNode *node, const LoomMessage *input, bool scored,
                  LoomError *error)
{
    if (thinner_drops(thinner)) {
        LoomMessage marker = marker_for(input->header);
        return loom_send(node, 0, &marker, error);
    }
    size_t count = loom_events(input).count;
    if (scored && (thinner->rule == RULE_NORMALISED || thinner->rule == RULE_RUNNING))
        average(thinner, count);
    if (!scored || thinner->rule != RULE_NORMALISED)
        return send_passing(thinner, node, input, scored ? thinner->scores : NULL, error);
    bool ends = input->header.flags & (LOOM_SAMPLE_END | LOOM_STEP_END);
    return hold(thinner, input, count, error) && (!ends || send_held(thinner, node, error));
}

bool thinner_finish(Thinner *thinner, LoomNode *node, double asked, LoomError *error)
{
    if (!send_held(thinner, node, error) || !budget_finish(&thinner->budget, node, error))
        return false;
    int64_t offered = thinner->seen + thinner->budget.events_dropped;
    int64_t passed = thinner->kept - thinner->budget.events_thinned;
    if (offered)
        loom_metric(node, "kept", (double)passed / (double)offered);
    if (thinner->in_data_set && !loom_round(node).steps)
        report_samples(thinner, node);
    double expected = asked * (double)thinner->seen;
    bool missed = fabs((double)thinner->kept - expected) > 0.15 * expected;
    if (missed && expected >= LEAST_TO_JUDGE && thinner->plan.max_rate == 0)
        loom_warn(node, "kept %.3g of the events, the nearest that this method came to keep=%g",
                  (double)thinner->kept / (double)thinner->seen, asked);
    return true;
}

void thinner_stop(Thinner *thinner)
{
    while (thinner->held)
        drop_first_held(thinner);
    free(thinner->scores);
}
