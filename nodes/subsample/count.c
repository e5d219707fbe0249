/* Sums the polarities in each cell of a coarser grid, and makes an event at each step of it. */
#include <evloom/numbers.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/gates.h"
#include "setting.h"

enum {
    MAX_STEP = 1 << 28,
    THRESHOLD_UNIT = 1000000, /* a threshold is read to six decimals */
    /* Under `keep` the step is reviewed after this fraction of the events so far, within limits. */
    REVIEWS_IN_HISTORY = 32,
    SHORTEST_RUN = 64,
    LONGEST_RUN = 1 << 16,
    REMEMBERED_EVENTS = 1 << 22,
};

typedef struct {
    int32_t rest;      /* the signed count, since it was last a multiple of the step */
    int32_t direction; /* +1, -1, or 0 before the first such multiple */
} Cell;

typedef struct {
    int64_t rx, ry;
    double threshold;
    bool scale_back;
    const GateKernels *kernels;
    int32_t step;
    double keep; /* 0 unless the step follows it */
    bool passes_all;

    Cell *cells;
    uint32_t *column_cells, *row_cells; /* a pixel's cell is the sum of one of each */
    bool mutes_returns;
    size_t until_review;
    double seen, kept, level, lean;
    double run_seen, run_kept;
} Count;

static const LoomOption options[] = {
    LOOM_INTEGER(Count, rx, "rx", "", "a cell's width", .min = 1, .max = LOOM_MAX_SIDE),
    LOOM_INTEGER(Count, ry, "ry", "", "a cell's height", .min = 1, .max = LOOM_MAX_SIDE),
    LOOM_NUMBER(Count, threshold, "threshold", "1",
                "the step is the least whole multiple of threshold * rx * ry", .min = 1e-6,
                .max = 1000),
    LOOM_SWITCH(Count, scale_back, "scale_back", "",
                "put events at their cells' top left pixels, instead of on the coarser grid; on "
                "unless rx or ry is given"),
    {0},
};

static bool find_step(Count *self, LoomError *error)
{
    int64_t numerator = llround(self->threshold * THRESHOLD_UNIT) * self->rx * self->ry;
    int64_t divisor = numerator;
    for (int64_t rest = THRESHOLD_UNIT; rest;) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    self->step = (int32_t)MIN(numerator / divisor, MAX_STEP);
    return self->step < MAX_STEP ||
           loom_fail(error, "threshold * rx * ry makes a step of %d events or more", MAX_STEP);
}

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    Count *self = state;
    self->kernels = PICK_KERNELS(gates);
    bool sized = self->rx || self->ry, stepped = loom_given(node, "threshold");
    if (!require_setting(plan, "rx and ry", sized || stepped, error))
        return false;
    if (!stepped && (plan->keep > 0 || !sized)) {
        self->keep = take_keep(plan);
        self->passes_all = self->keep == 1;
        if (!sized && !self->passes_all) /* as published, a cell has about 1 / keep pixels */
            self->rx = self->ry = MAX(2, lround(sqrt(1 / self->keep)));
    }
    if (!sized && !loom_given(node, "scale_back"))
        self->scale_back = true;
    self->rx = MAX(self->rx, 1);
    self->ry = MAX(self->ry, 1);
    if (!self->scale_back) {
        plan->grid.width = (int32_t)DIVIDE_UP(plan->grid.width, self->rx);
        plan->grid.height = (int32_t)DIVIDE_UP(plan->grid.height, self->ry);
        plan->to_input = (LoomMapping){.scale_x = (float)self->rx, .scale_y = (float)self->ry};
    }
    if (self->keep > 0 && !self->passes_all)
        loom_note(node, "keep=%g takes cells of %dx%d, and moves between the nearest steps",
                  self->keep, (int)self->rx, (int)self->ry);
    return find_step(self, error);
}

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    Count *self = state;
    uint32_t rx = (uint32_t)self->rx, ry = (uint32_t)self->ry;
    uint32_t width = (uint32_t)sensor.width, height = (uint32_t)sensor.height;
    uint32_t across = DIVIDE_UP(width, rx);
    self->cells = loom_subsampler_alloc(sizeof(Cell) * across * DIVIDE_UP(height, ry), error);
    self->column_cells = loom_subsampler_alloc(sizeof(uint32_t) * (width + height), error);
    if (!self->cells || !self->column_cells)
        return false;
    self->row_cells = self->column_cells + width;
    for (uint32_t x = 0; x < width; x++)
        self->column_cells[x] = x / rx;
    for (uint32_t y = 0; y < height; y++)
        self->row_cells[y] = y / ry * across;
    self->level = self->keep > 0 ? 0.3 / self->keep : 0;
    self->lean = 1;
    return true;
}

static size_t count_run(const Count *self, const LoomEvents *events, size_t first, size_t end,
                        bool *restrict keep)
{
    Cell *cells = self->cells;
    const uint32_t *columns = self->column_cells, *rows = self->row_cells;
    const uint16_t *x = events->x, *y = events->y;
    const uint8_t *p = events->p;
    const uint32_t step = (uint32_t)self->step;
    const uint32_t least = self->mutes_returns;
    size_t kept = 0;
    for (size_t i = first; i < end; i++) {
        Cell *cell = &cells[columns[x[i]] + rows[y[i]]];
        int32_t sign = 2 * p[i] - 1, rest = cell->rest + sign, before = cell->direction;
        uint32_t size = (uint32_t)abs(rest);
        /* A mask, since a branch here is often mispredicted. A sum that is past a step which has
           shrunk starts anew, and makes no event. */
        int32_t reached = -(size - 1 >= step - 1);
        cell->rest = rest & ~reached;
        cell->direction = before ^ ((before ^ sign) & reached);
        kept += keep[i] = reached & (before + sign != 0) & (size - least <= step - least);
    }
    return kept;
}

/*
 * The share falls about as 1 / step. `level` is the step, not rounded, that would give `keep`; the
 * step taken leans from it to pay back what was kept too much or too little.
 */
static void review_step(Count *self)
{
    self->seen += self->run_seen;
    double expected = self->keep * self->run_seen / self->lean;
    self->kept += self->run_kept;
    self->level *= exp(0.3 * MIN((self->run_kept - expected) / (expected + 8), 2));
    self->level = MAX(0.5, MIN(self->level, 8 / self->keep));
    double excess = (self->kept - self->keep * self->seen) / (self->keep * self->seen + 16);
    self->lean = exp(MAX(-2, MIN(10 * excess, 2)));
    self->step = (int32_t)MAX(1, MIN(self->level * self->lean + 0.5, MAX_STEP));
    /* A sum that returns to where it was emits at any step, and that alone can be too much. */
    self->mutes_returns = excess > 0.05;
    self->until_review =
        (size_t)MAX(SHORTEST_RUN, MIN(self->seen / REVIEWS_IN_HISTORY, LONGEST_RUN));
    self->run_seen = self->run_kept = 0;
    if (self->seen > REMEMBERED_EVENTS) {
        self->seen /= 2;
        self->kept /= 2;
    }
}

static void mark(void *state, const LoomEvents *events, bool *keep)
{
    Count *self = state;
    if (self->passes_all) {
        memset(keep, true, events->count);
        return;
    }
    if (self->keep == 0) {
        count_run(self, events, 0, events->count, keep);
        return;
    }
    for (size_t i = 0, run; i < events->count; i += run) {
        if (self->until_review == 0)
            review_step(self);
        run = MIN(events->count - i, self->until_review);
        self->run_kept += (double)count_run(self, events, i, i + run, keep);
        self->run_seen += (double)run;
        self->until_review -= run;
    }
}

static void move(const void *state, LoomEvents *kept)
{
    const Count *self = state;
    uint32_t rx = (uint32_t)self->rx, ry = (uint32_t)self->ry;
    self->kernels->regrid(kept->x, kept->count, rx, self->scale_back ? rx : 1, 0);
    self->kernels->regrid(kept->y, kept->count, ry, self->scale_back ? ry : 1, 0);
}

LOOM_SUBSAMPLER(subsample_count, Count,
                .about = "Sums the polarities in each cell of a coarser grid, and makes an event "
                         "at every step of the sum.",
                .options = options, .prepare = prepare, .start = start, .mark = mark, .move = move);
