#include "est_grid.h"

#include <evloom/numbers.h>

#include <math.h>
#include <stdlib.h>

#include "kernels/est.h"

static double shift_of(const Est *est, int bin)
{
    return (double)bin / (est->bins - 1);
}

/* Moves each bin on to its piece just after s, and returns the s at which the first one ends. */
static double fill_stretch(const Est *est, double s, uint16_t *pieces, EstStretch *stretch)
{
    double end = INFINITY;
    *stretch = (EstStretch){0};
    for (int bin = 0; bin < est->bins; bin++) {
        double shift = shift_of(est, bin);
        while (est->kernel.pieces[pieces[bin]].end + shift <= s)
            pieces[bin]++;
        const EstPiece *piece = &est->kernel.pieces[pieces[bin]];
        stretch->pieces[bin] = pieces[bin];
        stretch->slopes[bin] = (float)piece->slope;
        stretch->offsets[bin] = (float)(piece->offset - piece->slope * shift);
        end = MIN(end, piece->end + shift);
    }
    return end < 1 ? end : INFINITY;
}

bool est_prepare(Est *est, const EstWeights *weights, LoomError *error)
{
    est_kernel_set(&est->kernel, weights);
    size_t most = est->kernel.count * (size_t)est->bins;
    EstStretch *room = realloc(est->stretches, most * (sizeof(EstStretch) + sizeof(float)));
    if (!room)
        return loom_fail(error, "out of memory");
    est->stretches = room;
    est->ends = (float *)(est->stretches + most);
    est->count = 0;
    uint16_t pieces[EST_MAX_BINS] = {0};
    for (double s = 0; isfinite(s); est->count++) {
        s = fill_stretch(est, s, pieces, &est->stretches[est->count]);
        est->ends[est->count] = (float)s;
    }
    return true;
}

void est_forward(const Est *est, const LoomEvents *events, int64_t origin, float *grid)
{
    if (events->count)
        PICK_KERNELS(est)->forward(est, events, origin, grid);
}

void est_backward(Est *est, const LoomEvents *events, int64_t origin, const float *gradient)
{
    if (events->count)
        PICK_KERNELS(est)->backward(est, events, origin, gradient);
}

void est_gradient(Est *est, EstWeights *gradient)
{
    for (EstStretch *stretch = est->stretches; stretch < est->stretches + est->count; stretch++)
        for (int bin = 0; bin < est->bins; bin++) {
            EstPiece *piece = &est->kernel.pieces[stretch->pieces[bin]];
            piece->sum += stretch->sums[bin];
            piece->moment += stretch->moments[bin] - shift_of(est, bin) * stretch->sums[bin];
            stretch->sums[bin] = stretch->moments[bin] = 0;
        }
    est_kernel_gradient(&est->kernel, gradient);
}

void est_free(Est *est)
{
    free(est->stretches);
}
