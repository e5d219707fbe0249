#include "nn/direct_convolution.h"

#include "base/cores.h"
#include "nn/operand.h"

enum {
    /* A band has enough windows to pay for reading the weights, and few enough for the cache. */
    FEWEST_WINDOWS = 160,
    MOST_WINDOWS = 2048,
    BAND_PRODUCTS = 1 << 22,
    CORRELATED_WINDOWS = 96,
    CHUNK_COLUMNS = 2 * PANEL,
};

static Axis axis_forward(const Geometry *geometry, int length)
{
    int count = output_length(geometry, length);
    return (Axis){length, padding(geometry), geometry->stride, {geometry->size, 0, 1}, count, 0, 1,
                  count};
}

Direct direct_forward(const Geometry *geometry)
{
    return (Direct){axis_forward(geometry, geometry->width),
                    axis_forward(geometry, geometry->height), geometry->bins, geometry->inputs,
                    geometry->outputs};
}

static Axis axis_backward(const Geometry *geometry, int length, int phase)
{
    int stride = geometry->stride;
    int lowest = (phase + padding(geometry)) % stride;
    int taps = DIVIDE_UP(geometry->size - lowest, stride);
    return (Axis){.length = output_length(geometry, length),
                  .before = taps - 1 - (phase + padding(geometry)) / stride,
                  .step = 1,
                  .taps = {taps, lowest + (taps - 1) * stride, -stride},
                  .count = DIVIDE_UP(length - phase, stride),
                  .first = phase,
                  .spacing = stride,
                  .span = length};
}

Direct direct_backward(const Geometry *geometry, int phase)
{
    return (Direct){axis_backward(geometry, geometry->width, phase % geometry->stride),
                    axis_backward(geometry, geometry->height, phase / geometry->stride),
                    geometry->bins, geometry->outputs, geometry->inputs};
}

/* Rows of windows are counted through all images, as are the padded rows that they cover. */
typedef struct {
    const Direct *direct;
    const ProductKernels *kernels;
    Operand source;
    size_t rows, band_rows;
    const ConvolutionPass *pass;
    const WeightsPass *weights;
    bool bfloat16;      /* the padded rows are in bfloat16 */
    size_t pair_floats; /* at the start of a chunk's scratch memory */
} Job;

static int padded_length(const Axis *axis)
{
    return (axis->count - 1) * axis->step + MAX(axis->taps.count, axis->step);
}

static size_t padded_row(const Axis *y, size_t row)
{
    return row / y->count * padded_length(y) + row % y->count * y->step;
}

static size_t row_floats(const Direct *direct)
{
    return (size_t)padded_length(&direct->x) * direct->channels;
}

static size_t offsets_room(const Job *job)
{
    return ROUND_UP(job->band_rows * job->direct->x.count, PANEL_UNIT);
}

static Job job_for(const Direct *direct, size_t samples, const float *source, size_t windows)
{
    size_t rows = samples * direct->bins * direct->y.count;
    size_t bands = DIVIDE_UP(rows, DIVIDE_UP(windows, direct->x.count));
    return (Job){
        direct,
        PICK_KERNELS(products),
        {source, direct->x.length, direct->y.length, direct->bins, .channels = direct->channels},
        rows,
        .band_rows = DIVIDE_UP(rows, bands)};
}

static bool run(Job *job, size_t chunks, void (*work)(void *, size_t, void *), LoomError *error)
{
    const Axis *y = &job->direct->y;
    size_t images = job->band_rows / y->count + 2;
    size_t rows = job->band_rows * y->step + images * y->taps.count;
    size_t floats = job->pair_floats + rows * row_floats(job->direct);
    size_t bytes = 2 * offsets_room(job) * sizeof(size_t) + floats * sizeof(float);
    return cores_split_with_scratch(chunks, bytes, work, job, error);
}

/* Lays out the patches of some rows of windows, and lists where their results lie. */
static Patches stage(const Job *job, size_t first, size_t end, void *scratch, Spacing *targets)
{
    const Direct *direct = job->direct;
    const Axis *x = &direct->x;
    const Axis *y = &direct->y;
    size_t channels = (size_t)direct->channels >> job->bfloat16; /* counted in floats */
    size_t *from = (size_t *)((float *)scratch + job->pair_floats);
    size_t *to = from + offsets_room(job);
    float *padded = (float *)(to + offsets_room(job));
    Patches patches = {padded,
                       (end - first) * x->count,
                       {.offsets = from},
                       (size_t)x->taps.count * channels,
                       (size_t)y->taps.count,
                       row_floats(direct) >> job->bfloat16};
    *targets = (Spacing){.offsets = to};

    size_t top = padded_row(y, first);
    size_t height = (size_t)padded_length(y);
    for (size_t row = top; row < padded_row(y, end - 1) + y->taps.count; row++) {
        float *line = padded + (row - top) * patches.run_pitch;
        operand_row(&job->source, row / height, -x->before, (int)(row % height) - y->before,
                    padded_length(x), line);
        if (job->bfloat16)
            PICK_KERNELS(channelwise)->round_to_bfloat16(row_floats(direct), line, line);
    }
    size_t bins = (size_t)direct->bins;
    for (size_t row = first; row < end; row++) {
        size_t image = row / y->count;
        size_t line = image / bins * y->span + y->first + row % y->count * y->spacing;
        size_t source = (padded_row(y, row) - top) * patches.run_pitch;
        size_t target = ((line * x->span + x->first) * bins + image % bins) * direct->columns;
        for (size_t column = 0; column < (size_t)x->count; column++) {
            *from++ = source + column * x->step * channels;
            *to++ = target + column * x->spacing * bins * direct->columns;
        }
    }
    return patches;
}

static void run_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    const ConvolutionPass *pass = job->pass;
    size_t bands = DIVIDE_UP(job->rows, job->band_rows);
    size_t first = chunk % bands * job->band_rows;
    int column = (int)(chunk / bands) * CHUNK_COLUMNS;
    Weighing product = {.panels =
                            pass->panels + (column * direct_depth(job->direct) >> job->bfloat16),
                        .columns = MIN(job->direct->columns - column, CHUNK_COLUMNS),
                        .result = pass->target + column,
                        .finish = finish_from(pass->finish, (size_t)column, column),
                        .bfloat16 = job->bfloat16};
    product.patches =
        stage(job, first, MIN(first + job->band_rows, job->rows), scratch, &product.spacing);
    job->kernels->weigh(&product);
}

bool direct_run(const Direct *direct, const ConvolutionPass *pass, LoomError *error)
{
    if (direct->x.count <= 0 || direct->y.count <= 0 || !pass->samples)
        return true;
    size_t windows =
        BAND_PRODUCTS / (MAX(direct_depth(direct), 1) * MIN(direct->columns, CHUNK_COLUMNS));
    Job job = job_for(direct, pass->samples, pass->source,
                      MAX(FEWEST_WINDOWS, MIN(windows, MOST_WINDOWS)));
    job.pass = pass;
    job.bfloat16 = pass->bfloat16;
    size_t chunks = DIVIDE_UP(job.rows, job.band_rows) * DIVIDE_UP(direct->columns, CHUNK_COLUMNS);
    return run(&job, chunks, run_chunk, error);
}

/* A chunk is one panel, over one part of the rows. */
static void correlate_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    const WeightsPass *pass = job->weights;
    size_t depth = direct_depth(job->direct);
    int columns = job->direct->columns;
    size_t part = chunk / panel_count(columns);
    size_t panel = chunk % panel_count(columns);
    Correlation product = {.gradient = pass->output_gradient + panel * PANEL,
                           .columns = panel_columns(columns, panel),
                           .panels = pass->panels + part * panels_floats(depth, columns) +
                                     panel * PANEL * depth,
                           .pairs = pass->bfloat16 ? scratch : NULL};
    size_t end = job->rows * (part + 1) / pass->parts;
    for (size_t first = job->rows * part / pass->parts; first < end; first += job->band_rows) {
        product.patches =
            stage(job, first, MIN(first + job->band_rows, end), scratch, &product.spacing);
        job->kernels->correlate(&product);
        product.accumulate = true;
    }
}

bool direct_correlate(const Direct *direct, const WeightsPass *pass, LoomError *error)
{
    Job job = job_for(direct, pass->samples, pass->input, CORRELATED_WINDOWS);
    job.weights = pass;
    size_t windows = job.band_rows * direct->x.count;
    if (pass->bfloat16)
        job.pair_floats = pair_floats(windows, direct_depth(direct)) + pair_floats(windows, PANEL);
    return run(&job, pass->parts * panel_count(direct->columns), correlate_chunk, error);
}
