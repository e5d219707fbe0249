#include "subsample/share.h"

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

/* How far the share kept so far may stray from `keep` before the threshold moves quickly. */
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

/* The threshold that would have kept this share of the events so far. */
static Threshold threshold_for(const Share *share, double wanted, bool scored)
{
    if (wanted >= 1)
        return everything;
    if (!scored) {
        double marked = (share->all_marked + 1) / (share->seen + 1);
        return (Threshold){.chance = (float)MIN(wanted / marked, 1)};
    }
    if (share->scores.positive == 0)
        return (Threshold){.low = FLT_TRUE_MIN, .high = INFINITY, .chance = (float)wanted};
    wanted *= share->scores.total;
    return share->fixed ? sharp_threshold(&share->scores, wanted)
                        : soft_threshold(&share->scores, wanted);
}

/*
 * The factor on `keep` that pays back what was kept too much or too little. It is nearly 1 within
 * the leeway, so that busy moments keep more, as they do under a fixed threshold.
 */
static double correction(const Share *share)
{
    double excess = (share->all_kept - share->owed) / (share->owed + 3 * sqrt(share->owed) + 8);
    double push = 0.7 * excess + copysign(pow(excess / leeway, 8), excess);
    return exp(-MAX(-4, MIN(push, 6)));
}

static Threshold threshold_at(const Share *share, double theta)
{
    float least = (float)(1 / theta);
    return share->fixed ? (Threshold){.low = least, .high = least} : proportional(theta);
}

static Threshold choose_threshold(const Share *share, bool scored)
{
    const LoomSubsampling *plan = &share->plan;
    if (plan->keep == 0 && plan->theta == 0 && plan->max_rate == 0 && !plan->latency_us && scored)
        return threshold_at(share, 1);
    if (plan->keep == 1 || (plan->keep == 0 && (plan->theta == 0 || !scored)))
        return threshold_for(share, share->brake, scored);
    if (plan->keep > 0)
        return threshold_for(share, MIN(plan->keep * correction(share), 0.9999) * share->brake,
                             scored);
    return threshold_at(share, plan->theta * share->brake);
}

static void forget_half(Share *share)
{
    share->seen /= 2;
    share->all_marked /= 2;
    share->all_kept /= 2;
    share->owed /= 2;
    share->scores.total /= 2;
    share->scores.positive /= 2;
    for (int bin = share->scores.first; bin < share->scores.end; bin++)
        share->scores.weights[bin] /= 2;
}

static void close_run(Share *share, int64_t now, bool scored)
{
    share->seen += (double)share->done;
    share->owed += (double)share->done * share->plan.keep * share->brake;
    share->all_marked += (double)share->marked;
    /* Marks are thinned by chance alone, and luck is not paid back: the draws stay independent. */
    share->all_kept +=
        scored ? (double)share->kept : (double)share->marked * share->threshold.chance;
    share->credit -= (double)share->kept;
    share->done = share->marked = share->kept = 0;
    bool long_ago = fabs((double)now - (double)share->forgotten_t) >= MEMORY_US;
    if (long_ago && share->seen >= MEMORY_EVENTS) {
        forget_half(share);
        share->forgotten_t = now;
    }
}

/* The events that `max_rate` allows in a time, or `least`. */
static double allowance(const Share *share, double microseconds, double least)
{
    return MAX(share->plan.max_rate * 1e-6 * microseconds, least);
}

/*
 * A leaky bucket. Once the credit is spent the share falls exponentially with the debt, until the
 * output is at `max_rate`. Returns the longest run for which that stays steady.
 */
static double review_rate(Share *share, int64_t now)
{
    double elapsed = (double)now - (double)share->review_t;
    share->credit += allowance(share, elapsed, 0);
    share->credit = MIN(share->credit, allowance(share, BURST_US, LEAST_BURST));
    double braking = allowance(share, BRAKING_US, LEAST_BRAKING);
    share->brake = exp(MAX(-30, MIN(share->credit / braking, 0)));
    return (MAX(share->credit / 4, 0) + braking / 2) / share->brake;
}

static void review(Share *share, int64_t now, bool scored)
{
    if (share->seen == 0 && share->done == 0)
        share->first_t = share->review_t = share->forgotten_t = now;
    close_run(share, now, scored);
    double length = MAX(SHORTEST_RUN, MIN(share->seen / RUNS_IN_HISTORY, LONGEST_RUN));
    if (share->plan.max_rate > 0) {
        double steady = review_rate(share, now);
        length = MIN(length, steady);
    }
    /* Jitter must not earn credit twice, but a clock that was set back counts from there. */
    if (now > share->review_t || (double)share->review_t - (double)now > BURST_US)
        share->review_t = now;
    share->length = (size_t)length;
    share->stride = DIVIDE_UP(share->length, SCORES_IN_RUN);
    share->threshold = choose_threshold(share, scored);

    /* Early scores are low for want of history. Taken as they are, they would spend the leeway. */
    double age = fabs((double)now - (double)share->first_t);
    double cold = share->plan.warm_up_us ? exp(-age / (double)share->plan.warm_up_us) : 0;
    share->unwarming = (float)(1 / (1 - 0.6 * cold));
}

void share_start(Share *share, const LoomSubsampling *plan, bool fixed)
{
    *share = (Share){.plan = *plan, .fixed = fixed, .brake = 1, .scores.first = SCORE_BINS};
    share->credit = allowance(share, REVIEW_US, LEAST_BURST);
}

/* Whether the brake is on and was set too long before this time. */
static bool is_stale(const Share *share, int64_t time)
{
    return share->brake < 1 && (double)time - (double)share->review_t >= REVIEW_US;
}

static bool is_steered(const Share *share)
{
    return share->plan.keep > 0 || share->plan.max_rate > 0;
}

size_t share_next_run(Share *share, const int64_t *times, size_t count, bool scored)
{
    if (!is_steered(share)) {
        share->threshold = choose_threshold(share, scored);
        return count;
    }
    if (share->done == share->length || is_stale(share, times[0]))
        review(share, times[0], scored);
    count = MIN(count, share->length - share->done);
    if (share->brake < 1)
        for (size_t i = 1; i < count; i++)
            if (is_stale(share, times[i]))
                return i;
    return count;
}

void share_record(Share *share, const float *scores, size_t count, size_t marked, size_t kept)
{
    if (!is_steered(share))
        return;
    if (scores)
        for (size_t i = ROUND_UP(share->done, share->stride) - share->done; i < count;
             i += share->stride)
            histogram_add(&share->scores, scores[i] * share->unwarming, (float)share->stride);
    share->done += count;
    share->marked += marked;
    share->kept += kept;
}
