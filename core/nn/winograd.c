#include "nn/winograd.h"

#include "base/cores.h"
#include "base/numbers.h"
#include "nn/matrix.h"

enum {
    CHUNK_TILES = 40,
    /* Between the points of a spectrum, or all 36 would compete for one set of the cache. */
    SKEW = 16,
};

typedef struct {
    const Winograd *winograd;
    const WinogradKernels *kernels;
    size_t tiles;
    const float *input;
    const Epilogue *epilogue;
    bool accumulate;
    float *output;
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

static size_t point_pitch(size_t rows, int channels)
{
    return ROUND_UP(rows * channels, SKEW) + SKEW;
}

bool winograd_suits(const Geometry *geometry)
{
    return geometry->size == 3 && geometry->stride == 1 && !geometry->trim &&
           geometry->inputs >= 32 && geometry->outputs >= 32 && tiles_in_sample(geometry) >= 16;
}

bool winograd_prepare(Winograd *winograd, const Geometry *geometry, const float *matrix,
                      LoomError *error)
{
    size_t pitch = point_pitch(geometry->inputs, geometry->outputs);
    winograd->geometry = *geometry;
    if (!workspace_reserve(&winograd->spectrum, SPECTRUM_POINTS * pitch * sizeof(float), error))
        return false;
    PICK_KERNELS(winograd)->from_weights(matrix, (size_t)geometry->inputs * geometry->outputs,
                                         winograd->spectrum.data, pitch);
    return true;
}

static void run_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    const Geometry *geometry = &job->winograd->geometry;
    size_t inputs = (size_t)geometry->inputs;
    size_t outputs = (size_t)geometry->outputs;
    size_t first = chunk * CHUNK_TILES;
    size_t count = MIN(job->tiles - first, CHUNK_TILES);
    /* Each product overwrites the point before its own, which is spent and still in the cache. */
    size_t pitch = point_pitch(count, MAX(geometry->inputs, geometry->outputs));
    float *after = scratch;
    float *before = after + pitch;

    for (size_t tile = 0; tile < count; tile++)
        job->kernels->from_input(geometry, tile_at(geometry, first + tile), job->input,
                                 before + tile * inputs, pitch);
    const float *weights = job->winograd->spectrum.data;
    for (size_t point = 0; point < SPECTRUM_POINTS; point++) {
        matrix_multiply((Product){after + point * pitch, outputs, count, outputs, false},
                        (Matrix){before + point * pitch, inputs, false},
                        (Matrix){weights, outputs, false}, inputs);
        weights += point_pitch(inputs, geometry->outputs);
    }
    for (size_t tile = 0; tile < count; tile++)
        job->kernels->to_output(geometry, tile_at(geometry, first + tile), after + tile * outputs,
                                pitch, job->epilogue, job->accumulate, job->output);
}

bool winograd_run(const Winograd *winograd, size_t samples, const float *input,
                  const Epilogue *epilogue, bool accumulate, float *output, LoomError *error)
{
    const Geometry *geometry = &winograd->geometry;
    Job job = {winograd,
               PICK_KERNELS(winograd),
               samples * tiles_in_sample(geometry),
               input,
               epilogue,
               accumulate,
               output};
    size_t pitch = point_pitch(CHUNK_TILES, MAX(geometry->inputs, geometry->outputs));
    return cores_split_with_scratch(DIVIDE_UP(job.tiles, CHUNK_TILES),
                                    (SPECTRUM_POINTS + 1) * pitch * sizeof(float), run_chunk, &job,
                                    error);
}
