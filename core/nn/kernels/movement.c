#include "nn/kernels/movement.h"

#include "base/numbers.h"
#include "base/vector.h"

enum {
    SHUFFLES = 32 /* that are worked out at once */
};

/* A vector of channels that come from two runs of the source, each a vector long. */
typedef struct {
    int32_t starts[2];
    int channel; /* of the result */
    Ints lanes;  /* counted through both */
    bool found, in_order;
} Shuffle;

static Shuffle shuffle_for(const int32_t *offsets, int count)
{
    Shuffle shuffle = {{INT32_MAX, INT32_MAX}, .found = true, .in_order = true};
    for (int i = 0; i < count; i++)
        shuffle.starts[0] = MIN(shuffle.starts[0], offsets[i]);
    for (int i = 0; i < count; i++)
        if (offsets[i] - shuffle.starts[0] >= LANES)
            shuffle.starts[1] = MIN(shuffle.starts[1], offsets[i]);
    for (int i = 0; i < count; i++) {
        int run = offsets[i] >= shuffle.starts[1];
        shuffle.found &= offsets[i] >= 0 && offsets[i] - shuffle.starts[run] < LANES;
        shuffle.lanes[i] = shuffle.found ? offsets[i] - shuffle.starts[run] + run * LANES : 0;
        shuffle.in_order &= shuffle.lanes[i] == i;
    }
    if (shuffle.starts[1] == INT32_MAX)
        shuffle.starts[1] = shuffle.starts[0];
    return shuffle;
}

INLINE Floats shuffled(Floats first, Floats second, Ints lanes)
{
#if defined(__AVX512F__)
    return _mm512_permutex2var_ps(first, (__m512i)lanes, second);
#elif defined(__AVX2__)
    return choose(lanes < LANES, _mm256_permutevar8x32_ps(first, (__m256i)lanes),
                  _mm256_permutevar8x32_ps(second, (__m256i)lanes));
#else
    Floats result;
    for (int i = 0; i < LANES; i++)
        result[i] = (lanes[i] < LANES ? first : second)[lanes[i] % LANES];
    return result;
#endif
}

INLINE Floats pick(const Shuffle *shuffle, const int32_t *offsets, int count, const float *pixel)
{
    if (shuffle->found && shuffle->in_order)
        return load(pixel + shuffle->starts[0]);
    if (shuffle->found)
        return shuffled(load(pixel + shuffle->starts[0]), load(pixel + shuffle->starts[1]),
                        shuffle->lanes);
    float values[LANES] = {0};
    for (int i = 0; i < count; i++)
        values[i] = offsets[i] < 0 ? 0 : pixel[offsets[i]];
    return load(values);
}

/* Of a grey or a colour picture, whose pixels are too small for vectors. */
static void gather_values(Gathering job, const float *from, float *to)
{
    for (int channel = 0; channel < job.depth; channel++) {
        float *place = to + channel;
        int32_t offset = job.channels[channel];
        for (int y = 0; y < job.height; y++)
            for (int x = 0; x < job.width; x++, place += job.depth)
                *place = (job.rows[y] | job.columns[x] | offset) < 0
                             ? 0
                             : from[(ptrdiff_t)job.rows[y] + job.columns[x] + offset];
    }
}

/* Some vectors of each pixel. Its last overlaps the one before, since a partial store is slow. */
INLINE void gather_vectors(Gathering job, int first, int count, const float *from, float *to)
{
    Shuffle shuffles[SHUFFLES];
    int vectors = MIN(DIVIDE_UP(job.depth - first, LANES), SHUFFLES);
    for (int i = 0; i < vectors; i++) {
        int channel = MIN(first + i * LANES, job.depth - count);
        shuffles[i] = shuffle_for(job.channels + channel, count);
        shuffles[i].channel = channel;
    }
    for (int y = 0; y < job.height; y++)
        for (int x = 0; x < job.width; x++, to += job.depth) {
            const float *pixel =
                (job.rows[y] | job.columns[x]) < 0 ? NULL : from + job.rows[y] + job.columns[x];
            for (const Shuffle *shuffle = shuffles; shuffle < shuffles + vectors; shuffle++)
                store_some(to + shuffle->channel,
                           pixel ? pick(shuffle, job.channels + shuffle->channel, count, pixel)
                                 : splat(0),
                           count);
        }
}

static void gather(const Gathering *job, const float *from, float *to)
{
    if (job->depth <= 3)
        gather_values(*job, from, to);
    else if (job->depth < LANES)
        gather_vectors(*job, 0, job->depth, from, to);
    else
        for (int first = 0; first < job->depth; first += SHUFFLES * LANES)
            gather_vectors(*job, first, LANES, from, to);
}

static void spread(size_t runs, size_t count, const float *from, float *to, size_t pitch)
{
    for (size_t run = 0; run < runs; run++, from += count, to += pitch) {
        if (count < LANES) {
            store_some(to, load(from), (int)count);
            continue;
        }
        for (size_t at = 0; at < count; at += LANES)
            store(to + MIN(at, count - LANES), load(from + MIN(at, count - LANES)));
    }
}

const MovementKernels KERNELS(movement) = {.gather = gather, .spread = spread};
