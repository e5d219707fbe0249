#include "subsample/rate_control.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"

enum {
    SHORTEST_RUN = 8,
    LONGEST_RUN = 8192,
    RUNS_IN_HISTORY = 64, /* a run is this fraction of what came before it */
    SCORES_IN_RUN = 128,  /* of which so many are looked at */
    SCORES_IN_WINDOW = 2048,

    /* History loses half its weight once it spans both of these. */
    MEMORY_US = 60 * 1000 * 1000,
    MEMORY_EVENTS = 1 << 20,

    /* `max_rate` lets a burst through that it could pass in BURST_US; at a start, in REVIEW_US. */
    BURST_US = 10000,
    REVIEW_US = 1000,
    LEAST_BURST = 64,
    BRAKING_US = 250,
    LEAST_BRAKING = 8,
};

/* How far the fraction kept so far may stray from `keep` before the threshold moves quickly. */
static const double leeway = 0.1;

static const Threshold everything = {.low = -INFINITY, .high = -INFINITY, .chance = 1};
static const Threshold every_positive = {.low = FLT_TRUE_MIN, .high = FLT_TRUE_MIN};

static float bin_start(int bin)
{
    uint32_t bits = (uint32_t)bin << SCORE_BIN_SHIFT;
    float score;
    memcpy(&score, &bits, sizeof score);
    return score;
}

static void histogram_add(ScoreHistogram *histogram, float score, float weight)
{
    histogram->total += weight;
    if (!(score > 0))
        return;
    score = MIN(score, FLT_MAX);
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    int bin = (int)(bits >> SCORE_BIN_SHIFT);
    histogram->weights[bin] += weight;
    histogram->positive += weight;
    histogram->first = MIN(histogram->first, bin);
    histogram->end = MAX(histogram->end, bin + 1);
}

/* Keeps the top `wanted` of the weight. Ties, and scores within a bin of them, go by chance. */
static Threshold sharp_threshold(const ScoreHistogram *histogram, double wanted)
{
    for (int bin = histogram->end - 1; bin >= histogram->first; bin--) {
        if (histogram->weights[bin] >= wanted)
            return (Threshold){.low = MAX(bin_start(bin), FLT_TRUE_MIN),
                               .high = bin_start(bin + 1),
                               .chance = (float)(wanted / histogram->weights[bin])};
        wanted -= histogram->weights[bin];
    }
    return every_positive;
}

static Threshold proportional(double theta)
{
    return (Threshold){.low = FLT_TRUE_MIN, .high = INFINITY, .slope = (float)MIN(theta, FLT_MAX)};
}

/* Solves sum(min(1, theta * score)) = wanted, raising the score at which the minimum is 1. */
static Threshold soft_threshold(const ScoreHistogram *histogram, double wanted)
{
    double sum_below = 0, weight_above = histogram->positive;
    for (int bin = histogram->first; bin < histogram->end; bin++) {
        double score = bin_start(bin) * 1.022;
        if (sum_below + weight_above * score <= wanted * score)
            break;
        sum_below += histogram->weights[bin] * score;
        weight_above -= histogram->weights[bin];
    }
    return sum_below > 0 ? proportional((wanted - weight_above) / sum_below) : every_positive;
}

Threshold threshold_of_window(const float *scores, size_t count, double wanted, bool fixed)
{
    ScoreHistogram histogram = {.first = SCORE_BINS};
    size_t stride = DIVIDE_UP(count, SCORES_IN_WINDOW);
    for (size_t i = 0; i < count; i += stride)
        histogram_add(&histogram, scores[i], (float)stride);
    return fixed ? sharp_threshold(&histogram, wanted) : soft_threshold(&histogram, wanted);
}

/* The threshold that would have kept this fraction of the events so far. */
static Threshold threshold_for(const RateControl *self, double wanted, bool scored)
{
    if (wanted >= 1)
        return everything;
    if (!scored) {
        double marked = (self->all_marked + 1) / (self->seen + 1);
        return (Threshold){.chance = (float)MIN(wanted / marked, 1)};
    }
    if (self->scores.positive == 0)
        return (Threshold){.low = FLT_TRUE_MIN, .high = INFINITY, .chance = (float)wanted};
    wanted *= self->scores.total;
    return self->fixed ? sharp_threshold(&self->scores, wanted)
                       : soft_threshold(&self->scores, wanted);
}

/*
 * The factor on `keep` that pays back what was kept too much or too little. It is nearly 1 within
 * the leeway, so that busy moments keep more, as they do under a fixed threshold.
 */
static double correction(const RateControl *self)
{
    double excess = (self->all_kept - self->owed) / (self->owed + 3 * sqrt(self->owed) + 8);
    double push = 0.7 * excess + copysign(pow(excess / leeway, 8), excess);
    return exp(-MAX(-4, MIN(push, 6)));
}

static Threshold threshold_at(const RateControl *self, double theta)
{
    float least = (float)(1 / theta);
    return self->fixed ? (Threshold){.low = least, .high = least} : proportional(theta);
}

static Threshold choose_threshold(const RateControl *self, bool scored)
{
    const LoomSubsampling *plan = &self->plan;
    if (plan->keep == 0 && plan->theta == 0 && plan->max_rate == 0 && !plan->latency_us && scored)
        return threshold_at(self, 1);
    if (plan->keep == 1 || (plan->keep == 0 && plan->theta == 0))
        return threshold_for(self, self->brake, scored);
    if (plan->keep > 0)
        return threshold_for(self, MIN(plan->keep * correction(self), 0.9999) * self->brake,
                             scored);
    if (!scored) /* a mark is a score of 1 */
        return (Threshold){.chance = (float)MIN(plan->theta * self->brake, 1)};
    return threshold_at(self, plan->theta * self->brake);
}

static void forget_half(RateControl *self)
{
    self->seen /= 2;
    self->all_marked /= 2;
    self->all_kept /= 2;
    self->owed /= 2;
    self->scores.total /= 2;
    self->scores.positive /= 2;
    for (int bin = self->scores.first; bin < self->scores.end; bin++)
        self->scores.weights[bin] /= 2;
}

static void close_run(RateControl *self, int64_t now, bool scored)
{
    self->seen += (double)self->done;
    self->owed += (double)self->done * self->plan.keep * self->brake;
    self->all_marked += (double)self->marked;
    /* Marks are thinned by chance alone, and luck is not paid back: the draws stay independent. */
    self->all_kept += scored ? (double)self->kept : (double)self->marked * self->threshold.chance;
    self->credit -= (double)self->kept;
    self->done = self->marked = self->kept = 0;
    bool long_ago = fabs((double)now - (double)self->forgotten_t) >= MEMORY_US;
    if (long_ago && self->seen >= MEMORY_EVENTS) {
        forget_half(self);
        self->forgotten_t = now;
    }
}

/* The events that `max_rate` allows in a time, or `least`. */
static double allowance(const RateControl *self, double microseconds, double least)
{
    return MAX(self->plan.max_rate * 1e-6 * microseconds, least);
}

/*
 * A leaky bucket. Once the credit is spent the fraction falls exponentially with the debt, until
 * the output is at `max_rate`. Returns the longest run for which that stays steady.
 */
static double review_rate(RateControl *self, int64_t now)
{
    double elapsed = (double)now - (double)self->review_t;
    self->credit += allowance(self, elapsed, 0);
    self->credit = MIN(self->credit, allowance(self, BURST_US, LEAST_BURST));
    double braking = allowance(self, BRAKING_US, LEAST_BRAKING);
    self->brake = exp(MAX(-30, MIN(self->credit / braking, 0)));
    return (MAX(self->credit / 4, 0) + braking / 2) / self->brake;
}

static void review(RateControl *self, int64_t now, bool scored)
{
    if (self->seen == 0 && self->done == 0)
        self->first_t = self->review_t = self->forgotten_t = now;
    close_run(self, now, scored);
    double length = MAX(SHORTEST_RUN, MIN(self->seen / RUNS_IN_HISTORY, LONGEST_RUN));
    if (self->plan.max_rate > 0) {
        double steady = review_rate(self, now);
        length = MIN(length, steady);
    }
    /* Jitter must not earn credit twice, but a clock that was set back counts from there. */
    if (now > self->review_t || (double)self->review_t - (double)now > BURST_US)
        self->review_t = now;
    self->length = (size_t)length;
    self->stride = DIVIDE_UP(self->length, SCORES_IN_RUN);
    self->threshold = choose_threshold(self, scored);

    /* Early scores are low for want of history. Taken as they are, they would spend the leeway. */
    double age = fabs((double)now - (double)self->first_t);
    double cold = self->plan.warm_up_us ? exp(-age / (double)self->plan.warm_up_us) : 0;
    self->unwarming = (float)(1 / (1 - 0.6 * cold));
}

void rate_control_start(RateControl *self, const LoomSubsampling *plan, bool fixed)
{
    *self = (RateControl){.plan = *plan, .fixed = fixed, .brake = 1, .scores.first = SCORE_BINS};
    self->credit = allowance(self, REVIEW_US, LEAST_BURST);
}

/* Whether the brake is on and was set too long before this time. */
static bool is_stale(const RateControl *self, int64_t time)
{
    return self->brake < 1 && (double)time - (double)self->review_t >= REVIEW_US;
}

static bool is_steered(const RateControl *self)
{
    return self->plan.keep > 0 || self->plan.max_rate > 0;
}

size_t rate_control_next_run(RateControl *self, const int64_t *times, size_t count, bool scored)
{
    if (!is_steered(self)) {
        self->threshold = choose_threshold(self, scored);
        return count;
    }
    if (self->done == self->length || is_stale(self, times[0]))
        review(self, times[0], scored);
    count = MIN(count, self->length - self->done);
    if (self->brake < 1)
        for (size_t i = 1; i < count; i++)
            if (is_stale(self, times[i]))
                return i;
    return count;
}

void rate_control_record(RateControl *self, const float *scores, size_t count, size_t marked,
                         size_t kept)
{
    if (!is_steered(self))
        return;
    if (scores)
        for (size_t i = ROUND_UP(self->done, self->stride) - self->done; i < count;
             i += self->stride)
            histogram_add(&self->scores, scores[i] * self->unwarming, (float)self->stride);
    self->done += count;
    self->marked += marked;
    self->kept += kept;
}
