#include "nn/winograd.h"

#include "base/cores.h"
#include "nn/kernels/winograd.h"

enum {
    FEWEST_CHANNELS = 16,
    KEPT_FILTERS = 128 * 256,
    /* Tiles in a chunk. Many more share the work of transforming weights that are not kept. */
    KEPT_TILES = 24,
    STREAMED_TILES = 48,
    PASSING_TILES = 132,
    CORRELATED_TILES = 48,
    CHUNK_PANELS = 4,
    CORRELATED_INPUTS = 64,
    CACHED_FILTERS = 64 * 64,
};

typedef struct {
    const Geometry *geometry;
    const WinogradKernels *kernels;
    const ProductKernels *products;
    size_t tiles, chunk_tiles, chunk_panels;
    const float *spectrum; /* of the weights, or NULL */
    const ConvolutionPass *pass;
    const WeightsPass *weights;
} Job;

static size_t tiles_in_sample(const Geometry *geometry)
{
    return (size_t)DIVIDE_UP(geometry->width, TILE_SIDE) * DIVIDE_UP(geometry->height, TILE_SIDE) *
           geometry->bins;
}

static Tile tile_at(const Geometry *geometry, size_t index)
{
    size_t bins = (size_t)geometry->bins;
    size_t across = DIVIDE_UP(geometry->width, TILE_SIDE);
    size_t sample = index / tiles_in_sample(geometry);
    size_t place = index % tiles_in_sample(geometry) / bins;
    return (Tile){.image = sample * geometry->height * geometry->width * bins + index % bins,
                  .x = (int)(place % across) * TILE_SIDE,
                  .y = (int)(place / across) * TILE_SIDE};
}

/* A line more than they need, or all 36 points would compete for one set of the cache. */
static size_t point_pitch(size_t rows, int columns)
{
    return panels_floats(rows, columns) + PANEL_UNIT;
}

static size_t spectrum_floats(size_t rows, int columns)
{
    return SPECTRUM_POINTS * point_pitch(rows, columns);
}

bool winograd_suits(const Geometry *geometry)
{
    return geometry->size == 3 && geometry->stride == 1 && !geometry->trim &&
           MIN(geometry->inputs, geometry->outputs) >= FEWEST_CHANNELS &&
           geometry->width > TILE_SIDE && geometry->height > TILE_SIDE;
}

static void transform_panel(const Geometry *geometry, const float *panels, size_t panel,
                            bool bfloat16, float *spectrum)
{
    size_t inputs = (size_t)geometry->inputs;
    const float *taps = panels + panel * PANEL * fan_in(geometry);
    size_t width = panel_width(geometry->outputs, panel);
    size_t pitch = point_pitch(inputs >> bfloat16, (int)width);
    if (bfloat16)
        PICK_KERNELS(winograd)->from_weights_bfloat16(taps, inputs * width, width, spectrum, pitch);
    else
        PICK_KERNELS(winograd)->from_weights(taps, inputs * width, spectrum, pitch);
}

bool winograd_prepare(const Geometry *geometry, const float *panels, bool bfloat16,
                      Workspace *spectrum, LoomError *error)
{
    if ((size_t)(geometry->inputs >> bfloat16) * geometry->outputs > KEPT_FILTERS)
        return true;
    size_t floats = spectrum_floats(geometry->inputs >> bfloat16, PANEL);
    size_t count = panel_count(geometry->outputs);
    float *values = workspace_reserve(spectrum, count * floats * sizeof(float), error);
    for (size_t panel = 0; values && panel < count; panel++)
        transform_panel(geometry, panels, panel, bfloat16, values + panel * floats);
    return values;
}

/* Successive tiles, with the spectra of their inputs. */
typedef struct {
    size_t first, count;
    Tile tiles[PASSING_TILES];
    float *inputs;
    int channels;
    bool bfloat16;
} Batch;

static size_t tile_floats(const Batch *batch)
{
    return panels_floats(1, batch->channels) >> batch->bfloat16;
}

static size_t input_pitch(const Batch *batch)
{
    return batch->count * tile_floats(batch) + PANEL_UNIT;
}

static void take_inputs(const Job *job, Batch *batch, const float *input)
{
    Slab slab = {job->geometry, (size_t)job->geometry->inputs, batch->channels};
    for (size_t i = 0; i < batch->count; i++) {
        batch->tiles[i] = tile_at(job->geometry, batch->first + i);
        job->kernels->from_input(slab, batch->tiles[i], input, batch->bfloat16,
                                 batch->inputs + i * tile_floats(batch), input_pitch(batch));
    }
}

static Patches inputs_at(const Batch *batch, size_t point)
{
    return plain_patches(batch->inputs + point * input_pitch(batch), batch->count,
                         tile_floats(batch), (size_t)batch->channels >> batch->bfloat16);
}

static void run_panel(const Job *job, const Batch *batch, size_t panel, const float *weights,
                      float *sums)
{
    const Geometry *geometry = job->geometry;
    int columns = panel_columns(geometry->outputs, panel);
    size_t width = panel_width(geometry->outputs, panel);
    size_t pitch = point_pitch(batch->count, columns);
    for (size_t point = 0; point < SPECTRUM_POINTS; point++)
        job->products->weigh(&(Weighing){
            inputs_at(batch, point),
            weights + point * point_pitch(geometry->inputs >> batch->bfloat16, columns), (int)width,
            sums + point * pitch, .spacing.pitch = width, .bfloat16 = batch->bfloat16});
    Finish finish = finish_from(job->pass->finish, panel * PANEL, (int)panel * PANEL);
    for (size_t i = 0; i < batch->count; i++)
        job->kernels->to_output((Slab){geometry, (size_t)geometry->outputs, columns},
                                batch->tiles[i], sums + i * width, pitch, &finish,
                                job->pass->target + panel * PANEL);
}

static void run_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    const Geometry *geometry = job->geometry;
    size_t batches = DIVIDE_UP(job->tiles, job->chunk_tiles);
    Batch batch = {chunk % batches * job->chunk_tiles, .inputs = scratch, geometry->inputs,
                   job->pass->bfloat16};
    batch.count = MIN(job->tiles - batch.first, job->chunk_tiles);
    float *sums = batch.inputs + spectrum_floats(batch.count, batch.channels);
    float *passing = sums + spectrum_floats(batch.count, PANEL);
    take_inputs(job, &batch, job->pass->source);
    size_t first = chunk / batches * job->chunk_panels;
    for (size_t panel = first;
         panel < MIN(first + job->chunk_panels, panel_count(geometry->outputs)); panel++) {
        if (!job->spectrum)
            transform_panel(geometry, job->pass->panels, panel, batch.bfloat16, passing);
        size_t kept = panel * spectrum_floats(geometry->inputs >> batch.bfloat16, PANEL);
        run_panel(job, &batch, panel, job->spectrum ? job->spectrum + kept : passing, sums);
    }
}

static Job job_for(const Geometry *geometry, size_t samples)
{
    return (Job){geometry, PICK_KERNELS(winograd), PICK_KERNELS(products),
                 .tiles = samples * tiles_in_sample(geometry)};
}

bool winograd_run(const Geometry *geometry, const Workspace *spectrum, const ConvolutionPass *pass,
                  LoomError *error)
{
    Job job = job_for(geometry, pass->samples);
    job.spectrum = spectrum->data;
    job.pass = pass;
    size_t most = !job.spectrum                                           ? PASSING_TILES
                  : geometry->inputs * geometry->outputs > CACHED_FILTERS ? STREAMED_TILES
                                                                          : KEPT_TILES;
    size_t batches = MAX(DIVIDE_UP(job.tiles, most), 1);
    job.chunk_tiles = ROUND_UP(MAX(DIVIDE_UP(job.tiles, batches), 1), 6);
    batches = DIVIDE_UP(job.tiles, job.chunk_tiles);
    size_t panels = panel_count(geometry->outputs);
    job.chunk_panels = MAX(MIN(batches * panels / 2, CHUNK_PANELS), 1);
    size_t floats = spectrum_floats(job.chunk_tiles, geometry->inputs) +
                    spectrum_floats(job.chunk_tiles, PANEL) +
                    (job.spectrum ? 0 : spectrum_floats(geometry->inputs, PANEL));
    return cores_split_with_scratch(batches * DIVIDE_UP(panels, job.chunk_panels),
                                    floats * sizeof(float), run_chunk, &job, error);
}

/* A chunk is some inputs and one panel, over one part of the tiles. */
static void correlate_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    const Geometry *geometry = job->geometry;
    const WeightsPass *pass = job->weights;
    size_t blocks = DIVIDE_UP(geometry->inputs, CORRELATED_INPUTS);
    int input = (int)(chunk % blocks) * CORRELATED_INPUTS;
    size_t panel = chunk / blocks % panel_count(geometry->outputs);
    size_t part = chunk / blocks / panel_count(geometry->outputs);
    Slab slab = {geometry, (size_t)geometry->outputs, panel_columns(geometry->outputs, panel)};
    size_t width = panel_width(geometry->outputs, panel);
    Batch batch = {job->tiles * part / pass->parts, .inputs = scratch,
                   MIN(geometry->inputs - input, CORRELATED_INPUTS)};
    float *gradients = batch.inputs + spectrum_floats(CORRELATED_TILES, CORRELATED_INPUTS);
    float *sums = gradients + spectrum_floats(CORRELATED_TILES, PANEL);
    float *pairs = pass->bfloat16 ? sums + spectrum_floats(CORRELATED_INPUTS, PANEL) : NULL;
    size_t sums_pitch = point_pitch(batch.channels, slab.channels);
    size_t end = job->tiles * (part + 1) / pass->parts;
    for (bool begun = false; batch.first < end; batch.first += batch.count, begun = true) {
        batch.count = MIN(end - batch.first, CORRELATED_TILES);
        size_t pitch = point_pitch(batch.count, slab.channels);
        take_inputs(job, &batch, pass->input + input);
        for (size_t i = 0; i < batch.count; i++)
            job->kernels->from_gradient(slab, batch.tiles[i], pass->output_gradient + panel * PANEL,
                                        gradients + i * width, pitch);
        for (size_t point = 0; point < SPECTRUM_POINTS; point++)
            job->products->correlate(&(Correlation){inputs_at(&batch, point),
                                                    gradients + point * pitch,
                                                    {.pitch = width},
                                                    (int)width,
                                                    sums + point * sums_pitch,
                                                    .accumulate = begun,
                                                    .pairs = pairs});
    }
    float *taps = pass->panels + part * panels_floats(fan_in(geometry), geometry->outputs) +
                  panel * PANEL * fan_in(geometry) + input * width;
    job->kernels->to_weights(sums, sums_pitch, batch.channels * width, taps,
                             geometry->inputs * width);
}

bool winograd_correlate(const Geometry *geometry, const WeightsPass *pass, LoomError *error)
{
    Job job = job_for(geometry, pass->samples);
    job.weights = pass;
    size_t floats =
        spectrum_floats(CORRELATED_TILES, CORRELATED_INPUTS) +
        spectrum_floats(CORRELATED_TILES, PANEL) + spectrum_floats(CORRELATED_INPUTS, PANEL) +
        pair_floats(CORRELATED_TILES, CORRELATED_INPUTS) + pair_floats(CORRELATED_TILES, PANEL);
    size_t blocks = DIVIDE_UP(geometry->inputs, CORRELATED_INPUTS) * panel_count(geometry->outputs);
    return cores_split_with_scratch(pass->parts * blocks, floats * sizeof(float), correlate_chunk,
                                    &job, error);
}
