/* Whether a curve beats, ties with or loses to each of the report's baselines. */
#ifndef SWEEP_VERDICT_H
#define SWEEP_VERDICT_H

#include "report/page.h"
#include "sweep/sweep.h"

typedef enum {
    OUTCOME_BEATS,
    OUTCOME_TIES,
    OUTCOME_LOSES,
    OUTCOME_UNKNOWN, /* there is no difference to take, or no interval */
    OUTCOMES,
} Outcome;

/* Of the nAUC of the report's first metric, in the range that all curves share. */
typedef struct {
    const Variant *baseline;
    double difference, margin; /* the 95% interval is their difference to their sum */
    size_t seeds;              /* at which both curves are complete */
    size_t groups;             /* of the test samples' jackknife; 0 without one */
    Outcome outcome;
} Comparison;

typedef struct {
    const Variant *variant;
    Comparison *items; /* one for each baseline */
    size_t count;
    /* "mine beats a and b, and ties with c", without and with the numbers; and what those are. */
    const char *headline, *with_numbers, *method;
} Verdict;

typedef struct {
    Verdict *items;
    size_t count;
} Verdicts;

/* One for each curve that is no baseline, if there is a baseline. They last as long as the sweep.
 */
bool verdicts_reach(Sweep *sweep, Verdicts *verdicts, LoomError *error);

/* "beats", "ties with" and so on. */
const char *outcome_verb(Outcome outcome);

/* The multiple of a standard error that holds 95% of Student's t, from 1 degree of freedom on. */
double student_factor(double degrees);

/* A section of the sweep's page, unless there is no verdict. */
void page_verdicts(Page *page, Verdicts verdicts);

#endif
