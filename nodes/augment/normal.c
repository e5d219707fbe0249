#include "normal.h"

#include <math.h>

void normal_init(Normal *normal, double deviation)
{
    const int half = NORMAL_QUANTILES / 2;
    double z = 0;
    for (int i = 0; i < half; i++) {
        /* Newton's method, from the quantile before. */
        for (double step = 1; fabs(step) > 1e-5; z += step)
            step = ((i + 0.5) / half - erf(z * M_SQRT1_2)) * sqrt(M_PI / 2) * exp(z * z / 2);
        normal->quantiles[half + i] = (int32_t)lround(z * deviation);
        normal->quantiles[half - 1 - i] = -normal->quantiles[half + i];
    }
}
