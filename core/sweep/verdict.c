#include "sweep/verdict.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/jackknife.h"
#include "sweep/metrics.h"

const char *outcome_verb(Outcome outcome)
{
    static const char *const verbs[OUTCOMES] = {"beats", "ties with", "loses to",
                                                "cannot be compared with"};
    return verbs[outcome];
}

/* With t = sqrt(degrees) tan(angle), the density over the angle is cos(angle)^(degrees - 1). */
double student_factor(double degrees)
{
    const int slices = 4096;
    degrees = fmin(degrees, 1e4);
    double step = M_PI_2 / slices, angle = 0;
    double left = 0.95 * sqrt(M_PI) / 2 * exp(lgamma(degrees / 2) - lgamma((degrees + 1) / 2));
    for (int slice = 0; slice < slices && left > 0; slice++) {
        double area = step * pow(cos((slice + 0.5) * step), degrees - 1);
        angle += step * fmin(left / area, 1);
        left -= area;
    }
    return sqrt(degrees) * tan(angle);
}

typedef struct {
    const Sweep *sweep;
    const Variant *variant;
    Interval range;
    double *differences; /* room for one for each seed */
} Judge;

/* Seed by seed, since a seed gives both methods the same initial weights and order of samples. */
static Spread over_seeds(const Judge *judge, const Variant *baseline, const char *metric)
{
    const Sweep *sweep = judge->sweep;
    for (size_t seed = 0; seed < sweep->seeds; seed++)
        judge->differences[seed] = variant_area(sweep, judge->variant, seed, metric, judge->range) -
                                   variant_area(sweep, baseline, seed, metric, judge->range);
    return spread_of(judge->differences, sweep->seeds);
}

/* Both methods lose the same samples, so what makes a sample hard for both cancels. */
static Spread over_groups(const Judge *judge, const Variant *baseline, const char *metric)
{
    double means[JACKKNIFE_GROUPS];
    for (int group = 0; group < JACKKNIFE_GROUPS; group++)
        means[group] = over_seeds(judge, baseline, jackknife_name(metric, group).text).mean;
    return spread_of(means, JACKKNIFE_GROUPS);
}

/* The two variances add up, with Welch and Satterthwaite's degrees of freedom. */
static double margin_of(Spread seeds, Spread groups)
{
    double degrees[] = {(double)seeds.count - 1, (double)groups.count - 1};
    double variances[] = {seeds.deviation * seeds.deviation / degrees[0],
                          groups.deviation * groups.deviation * degrees[1]};
    double variance = 0, squares = 0;
    for (size_t i = 0; i < COUNT_OF(degrees); i++) {
        if (degrees[i] < 1)
            continue;
        variance += variances[i];
        squares += variances[i] * variances[i] / degrees[i];
    }
    if (degrees[0] < 1 && degrees[1] < 1)
        return NAN;
    return squares > 0 ? student_factor(variance * variance / squares) * sqrt(variance) : 0;
}

static Comparison compare(const Judge *judge, const Variant *baseline)
{
    const char *metric = judge->sweep->report.metrics[0];
    Spread seeds = over_seeds(judge, baseline, metric);
    Spread groups = over_groups(judge, baseline, metric);
    double margin = margin_of(seeds, groups);
    Outcome outcome = isnan(margin)          ? OUTCOME_UNKNOWN
                      : seeds.mean > margin  ? OUTCOME_BEATS
                      : seeds.mean < -margin ? OUTCOME_LOSES
                                             : OUTCOME_TIES;
    return (Comparison){baseline, seeds.mean, margin, seeds.count, groups.count, outcome};
}

/* ---- In words ---- */

static void write_clause(FILE *text, const Verdict *verdict, Outcome outcome, bool with_numbers)
{
    const Comparison *end = verdict->items + verdict->count;
    size_t count = 0, written = 0;
    for (const Comparison *next = verdict->items; next < end; next++)
        count += next->outcome == outcome;
    for (const Comparison *next = verdict->items; next < end; next++) {
        if (next->outcome != outcome)
            continue;
        if (++written == 1)
            fprintf(text, "%s %s ", ftell(text) ? ";" : verdict->variant->name,
                    outcome_verb(outcome));
        else
            fputs(written == count ? " and " : ", ", text);
        fputs(next->baseline->name, text);
        if (with_numbers && outcome != OUTCOME_UNKNOWN)
            fprintf(text, " (%+.3f +- %.3f)", next->difference, next->margin);
    }
}

static const char *sentence_of(const Verdict *verdict, bool with_numbers, Arena *arena,
                               LoomError *error)
{
    char *bytes = NULL;
    size_t size;
    FILE *text = open_memstream(&bytes, &size);
    for (Outcome outcome = 0; text && outcome < OUTCOMES; outcome++)
        write_clause(text, verdict, outcome, with_numbers);
    const char *sentence = NULL;
    if (text && fclose(text) == 0)
        sentence = arena_printf(arena, error, "%s.", bytes);
    else
        loom_fail(error, "out of memory");
    free(bytes);
    return sentence;
}

/* Names the least that any of the intervals rests on. */
static const char *method_of(Sweep *sweep, const Verdict *verdict, LoomError *error)
{
    size_t seeds = SIZE_MAX, groups = SIZE_MAX;
    for (const Comparison *next = verdict->items; next < verdict->items + verdict->count; next++)
        if (next->outcome != OUTCOME_UNKNOWN) {
            seeds = MIN(seeds, next->seeds);
            groups = MIN(groups, next->groups);
        }
    if (seeds == SIZE_MAX)
        return "A verdict needs complete curves that overlap, and two seeds.";
    char over[64] = "the test samples alone, with one seed";
    if (seeds > 1)
        snprintf(over, sizeof over, "%zu seeds%s", seeds,
                 groups > 1 ? " and the test samples" : " alone");
    return arena_printf(
        &sweep->arena, error, "Differences in the nAUC of %s, with 95%% intervals over %s.%s",
        sweep->report.metrics[0], over, seeds == 2 ? " Two seeds rarely decide; try seeds=6." : "");
}

static bool reach(Sweep *sweep, const Judge *judge, Verdict *verdict, LoomError *error)
{
    Arena *arena = &sweep->arena;
    const Variant *first = sweep->variants.items, *end = first + sweep->variants.count;
    *verdict = (Verdict){.variant = judge->variant};
    if (!(verdict->items = arena_alloc(arena, sweep->variants.count * sizeof(Comparison), error)))
        return false;
    for (const Variant *other = first; other < end; other++)
        if (other->baseline && variant_is_curve(sweep, other))
            verdict->items[verdict->count++] = compare(judge, other);
    return (verdict->headline = sentence_of(verdict, false, arena, error)) &&
           (verdict->with_numbers = sentence_of(verdict, true, arena, error)) &&
           (verdict->method = method_of(sweep, verdict, error));
}

bool verdicts_reach(Sweep *sweep, Verdicts *verdicts, LoomError *error)
{
    Arena *arena = &sweep->arena;
    *verdicts =
        (Verdicts){.items = arena_alloc(arena, sweep->variants.count * sizeof(Verdict), error)};
    Judge judge = {sweep, sweep->variants.items, shared_range(sweep),
                   arena_alloc(arena, sweep->seeds * sizeof(double), error)};
    bool good = verdicts->items && judge.differences;
    for (; good && judge.variant < sweep->variants.items + sweep->variants.count; judge.variant++)
        if (variant_is_judged(sweep, judge.variant))
            good = reach(sweep, &judge, &verdicts->items[verdicts->count++], error);
    return good;
}
