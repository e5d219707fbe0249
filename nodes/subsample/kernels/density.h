/*
 * The density of recent events of the same polarity around each event.
 *
 * An event adds exp(age / tau), its age counted from a common base time, so that nothing stored
 * has to decay. The Gaussian is separable: an event is spread along its row when it is written,
 * and a column is summed when it is read. The planes are kept in upright strips, so that such a
 * column lies in a few cache lines and every write is aligned.
 */
#ifndef SUBSAMPLE_KERNELS_DENSITY_H
#define SUBSAMPLE_KERNELS_DENSITY_H

#include <evloom/kernels.h>
#include <evloom/node.h>

enum {
    DENSITY_MAX_SIZE = 31,
    DENSITY_STRIP = 8,   /* columns in a strip */
    DENSITY_PAGE = 1024, /* floats that one flag of `written` covers */
    DENSITY_SPREAD = 40, /* columns in the most strips that one event can touch */
};

typedef struct {
    int size;
    int64_t tau_us;
    float taps[DENSITY_MAX_SIZE];
    _Alignas(32) float spread[DENSITY_STRIP]
                             [DENSITY_SPREAD]; /* the taps, shifted right by the first index */

    float *cells;           /* [strip][polarity][row][DENSITY_STRIP], with a border of zeros */
    int32_t polarity_cells; /* from a cell to that of the other polarity */
    int32_t strip_cells;
    uint8_t *written; /* for each page, whether it may hold more than zeros */
    size_t pages;
    bool begun;
    int64_t base_us;
    int32_t age_us; /* of the latest event, since the base */
} DensityField;

/* How many strips one event is spread over. */
static inline int density_strips(int size)
{
    return (size + 2 * DENSITY_STRIP - 2) / DENSITY_STRIP;
}

typedef struct {
    void (*score)(DensityField *field, const LoomEvents *events, float *scores);
} DensityKernels;

DECLARE_KERNELS(DensityKernels, density);

#endif
