/* Whole numbers from a normal distribution, at the price of one look-up each. */
#ifndef AUGMENT_NORMAL_H
#define AUGMENT_NORMAL_H

#include <stdint.h>

enum {
    NORMAL_QUANTILES = 4096 /* the outermost are 3.67 deviations from the mean */
};

typedef struct {
    int32_t quantiles[NORMAL_QUANTILES];
} Normal;

/* Its mean is 0. */
void normal_init(Normal *normal, double deviation);

/* It uses the lowest 12 bits. */
static inline int32_t normal_draw(const Normal *normal, uint64_t bits)
{
    return normal->quantiles[bits % NORMAL_QUANTILES];
}

#endif
