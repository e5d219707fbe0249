/* What a sweep's results come to. A metric that is not known is NAN. */
#ifndef SWEEP_METRICS_H
#define SWEEP_METRICS_H

#include <math.h>

#include "report/spread.h"
#include "sweep/sweep.h"

typedef struct {
    double x, y;
} CurvePoint;

typedef struct {
    double low, high;
} Interval;

#define WHOLE_RANGE ((Interval){0, INFINITY})

/*
 * nAUC: the mean height of the straight lines between the points, over log x, as far as they lie
 * within the range. The points are sorted; those without a finite y and an x above 0 are left out.
 */
double normalised_area(CurvePoint *points, size_t count, Interval range);

/*
 * Of a finished run: STAGE.METRIC, or a metric of the last stage that has it. Else `level`, the
 * stages' `seconds` or `cpu_seconds` together, or the greatest `peak_rss_bytes`.
 */
double run_metric(const Sweep *sweep, const Run *run, const char *name);

/* The time and the memory of the subsampler that the report's `cost` names. */
double run_nanoseconds_per_event(const Sweep *sweep, const Run *run);
double run_state_bytes(const Sweep *sweep, const Run *run);

/* Whether the report draws it as a curve. */
bool variant_is_curve(const Sweep *sweep, const Variant *variant);

/* Whether it is a curve that gets a verdict: it is no baseline, and another curve is. */
bool variant_is_judged(const Sweep *sweep, const Variant *variant);

/* A curve's place among the chart's colours. The baselines come last. */
size_t curve_index(const Sweep *sweep, const Variant *variant);

/* A variant's first run at a level; the other seeds follow it. */
const Run *variant_runs(const Sweep *sweep, const Variant *variant, size_t level);

/* The nAUC of one seed's curve, if all its runs have finished. */
double variant_area(const Sweep *sweep, const Variant *variant, size_t seed, const char *metric,
                    Interval range);

/* The range of x that all the finished curves cover, at every seed. */
Interval shared_range(const Sweep *sweep);

/* A curve's nAUC over the seeds that have finished. */
typedef struct {
    const Variant *variant;
    Spread own, shared;
    size_t levels; /* the fewest that gave one of those seeds a point */
} RankedCurve;

typedef struct {
    RankedCurve *items;
    size_t count;
    Interval shared; /* high is not above low where the curves have none in common */
} Ranking;

/* All the curves, highest in the shared range first. They last as long as the sweep. */
bool rank_curves(Sweep *sweep, const char *metric, Ranking *ranking, LoomError *error);

/*
 * Reads the stored results. Where the report names no metrics, it gets the first few of the last
 * stage. Fails if all the runs have finished, and none has a metric that it does name.
 */
bool metrics_gather(Sweep *sweep, LoomError *error);

#endif
