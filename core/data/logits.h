/* Reading a network's raw outputs. */
#ifndef DATA_LOGITS_H
#define DATA_LOGITS_H

#include <math.h>

/* The logistic function. */
static inline float probability(float logit)
{
    return 1 / (1 + expf(-logit));
}

/* A logit below this surely gives less than that probability, and is far quicker to test. */
static inline float least_logit(float least)
{
    return fminf(logf(least / (1 - least)) - 0.01F, 8);
}

/* The place of the largest; of equals, the first. */
static inline int likeliest(const float *logits, int count)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        if (logits[i] > logits[best])
            best = i;
    return best;
}

#endif
