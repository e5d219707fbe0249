#include "nn/cpu/int8_convolution.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "nn/kernels/products.h"

enum {
    QUAD = 4, /* channels in the place of a float */
    FEWEST_INPUTS = 8,
    MOST_FAN_IN = INT32_MAX / (UINT8_MAX * INT8_MAX),
    /* A band's input stays in cache between its two readings, if that leaves enough pixels. */
    BAND_FLOATS = 6 << 10,
    BAND_PIXELS = 96,
    CHUNK_PRODUCTS = 1 << 23,
    FEWEST_CHUNKS = 4,
};

typedef struct {
    const Int8Convolution *self;
    const OperationPass *pass;
    const Finish *finish;
    LoomWindow window;
    Extent from, to;
    size_t pixel_bytes, row_bytes, depth; /* of the padded bytes; `depth` counts floats */
    int band_rows, chunk_columns;
    size_t sample_bands, parts; /* a chunk is one part of all bands, for some columns */
} Job;

bool int8_suits(const Operation *operation)
{
    const ConvolutionAttributes *own = &operation->convolution;
    return own->groups == 1 && own->window.x.dilation == 1 && own->window.y.dilation == 1 &&
           operation->inputs[0]->extent.channels >= FEWEST_INPUTS &&
           convolution_fan_in(operation) <= MOST_FAN_IN;
}

static Job job_for(const Int8Convolution *self, const Operation *operation)
{
    Job job = {self, .window = operation->convolution.window, operation->inputs[0]->extent,
               operation->output->extent};
    LoomAxis x = job.window.x, y = job.window.y;
    job.pixel_bytes = (size_t)ROUND_UP(job.from.channels, QUAD);
    job.row_bytes = job.pixel_bytes * (x.before + job.from.width + x.after);
    job.depth = job.pixel_bytes / QUAD * x.size * y.size;
    int pixels = MAX(BAND_FLOATS / job.from.channels, BAND_PIXELS);
    int rows = MAX(DIVIDE_UP(pixels, job.to.width), 2 * (y.size - 1));
    job.band_rows = DIVIDE_UP(job.to.height, MAX(job.to.height / rows, 1));
    job.sample_bands = (size_t)DIVIDE_UP(job.to.height, job.band_rows);
    return job;
}

/* The magnitude that becomes 127. It bounds the sum of each pair too; see add_quad_products(). */
static float weight_range(const float *filter, size_t inputs, size_t taps)
{
    float range = 1e-20F;
    for (size_t input = 0; input < inputs; input++)
        for (size_t tap = 0; tap < taps; tap++, filter++) {
            float pair = input % 2 ? *filter + *(filter - taps) : 0;
            range = MAX(range, MAX(fabsf(*filter), fabsf(pair)));
        }
    return range;
}

bool int8_prepare(Int8Convolution *self, const Operation *operation, LoomError *error)
{
    Job job = job_for(self, operation);
    size_t outputs = (size_t)job.to.channels, inputs = (size_t)job.from.channels;
    size_t taps = convolution_fan_in(operation) / inputs,
           bytes = panels_floats(job.depth, job.to.channels) * QUAD;
    int8_t *panels = workspace_reserve(&self->panels, bytes, error);
    float *terms = workspace_reserve(&self->term_room, 3 * outputs * sizeof(float), error);
    if (!panels || !terms)
        return false;
    memset(panels, 0, bytes);
    self->terms = (WeightTerms){terms, terms + outputs, terms + 2 * outputs};
    const float *filter = operation->convolution.weight->values;
    for (size_t output = 0; output < outputs; output++) {
        float unit = weight_range(filter, inputs, taps) / INT8_MAX;
        size_t pitch = panel_width(job.to.channels, output / PANEL) * QUAD;
        int8_t *column = panels + (output / PANEL * PANEL * job.depth + output % PANEL) * QUAD;
        long levels = 0;
        float lost = 0;
        const float *mean = self->calibration ? calibration_means(self->calibration) : NULL;
        for (size_t input = 0; input < inputs; input++)
            for (size_t tap = 0; tap < taps; tap++, filter++) {
                long level = lrintf(*filter / unit);
                column[(tap * job.pixel_bytes + input) / QUAD * pitch + input % QUAD] =
                    (int8_t)level;
                levels += level;
                if (mean)
                    lost += (*filter - (float)level * unit) * *mean++;
            }
        self->terms.units[output] = unit;
        self->terms.levels[output] = (float)levels;
        self->terms.biases[output] = lost;
    }
    return true;
}

static int input_rows(const Job *job, int rows)
{
    return (rows - 1) * job->window.y.stride + job->window.y.size;
}

/* Writes `count` padded rows from the input's row `top` on. */
static Quantiser stage(const Job *job, const float *image, int top, int count, uint8_t *to)
{
    const QuantiseKernels *kernels = PICK_KERNELS(quantise);
    size_t channels = (size_t)job->from.channels, floats = channels * job->from.width;
    int first = MIN(MAX(top, 0), job->from.height),
        end = MAX(MIN(top + count, job->from.height), first);
    Quantiser quantiser = kernels->fit((end - first) * floats, image + first * floats);
    size_t before = job->window.x.before * job->pixel_bytes,
           after = job->window.x.after * job->pixel_bytes;
    size_t run = channels == job->pixel_bytes ? floats : channels;
    for (int y = top; y < top + count; y++, to += job->row_bytes) {
        bool inside = y >= first && y < end;
        memset(to, quantiser.zero, inside ? before : job->row_bytes);
        for (size_t at = 0, place = before; inside && at < floats;
             at += run, place += job->pixel_bytes)
            kernels->quantise(quantiser, run, image + y * floats + at, to + place);
        memset(to + job->row_bytes - after, quantiser.zero, after);
    }
    return quantiser;
}

/* Without VNNI, AVX-512 has no faster products than AVX2's. */
static const ProductKernels *product_kernels(void)
{
#ifdef __x86_64__
    if (loom_isa_best() == ISA_AVX512 && !isa_has_vnni())
        return &products_avx2;
#endif
    return PICK_KERNELS(products);
}

static size_t offsets_room(const Job *job)
{
    return ROUND_UP((size_t)job->band_rows * job->to.width, PANEL_UNIT);
}

static void run_chunk(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    LoomAxis x = job->window.x, y = job->window.y;
    size_t bands = job->pass->samples * job->sample_bands, part = chunk % job->parts;
    int column = (int)(chunk / job->parts) * job->chunk_columns;
    size_t *offsets = scratch;
    float *terms = (float *)(offsets + offsets_room(job)),
          *padded = terms + 2 * (size_t)job->chunk_columns;
    WeightTerms all = job->self->terms;
    WeightTerms own = {all.units + column, all.levels + column, all.biases + column};
    for (size_t row = 0; row < (size_t)job->band_rows; row++)
        for (size_t at = 0; at < (size_t)job->to.width; at++)
            offsets[row * job->to.width + at] =
                (row * y.stride * job->row_bytes + at * x.stride * job->pixel_bytes) / QUAD;
    Weighing product = {{padded,
                         0,
                         {.offsets = offsets},
                         job->depth / y.size,
                         (size_t)y.size,
                         job->row_bytes / QUAD},
                        (const float *)job->self->panels.data + column * job->depth,
                        MIN(job->to.channels - column, job->chunk_columns),
                        .spacing.pitch = (size_t)job->to.channels};
    for (size_t band = bands * part / job->parts; band < bands * (part + 1) / job->parts; band++) {
        size_t sample = band / job->sample_bands;
        int top = (int)(band % job->sample_bands) * job->band_rows,
            rows = MIN(job->to.height - top, job->band_rows);
        const float *image =
            (const float *)job->pass->inputs[0] + sample * extent_floats(job->from);
        Quantiser quantiser =
            stage(job, image, top * y.stride - y.before, input_rows(job, rows), (uint8_t *)padded);
        size_t at = (sample * job->to.height + top) * job->to.width * job->to.channels + column;
        product.patches.rows = (size_t)rows * job->to.width;
        product.result = (float *)job->pass->output + at;
        product.finish = finish_from(*job->finish, at, column);
        PICK_KERNELS(quantise)->fold(quantiser, product.columns, own, &product.finish.epilogue,
                                     terms);
        product_kernels()->weigh_int8(&product);
    }
}

bool int8_forward(Int8Convolution *self, const Operation *operation, const OperationPass *pass,
                  const Finish *finish, LoomError *error)
{
    if (self->calibration && calibration_observe(self->calibration, operation, pass) &&
        !int8_prepare(self, operation, error))
        return false;
    Job job = job_for(self, operation);
    job.pass = pass;
    job.finish = finish;
    size_t products = pass->samples * extent_floats(job.to) * job.depth * QUAD;
    size_t chunks = DIVIDE_UP(products, CHUNK_PRODUCTS), panels = panel_count(job.to.channels);
    job.parts = MIN(chunks, pass->samples * job.sample_bands);
    size_t groups = MIN(DIVIDE_UP(MIN(chunks, FEWEST_CHUNKS), job.parts), panels);
    job.chunk_columns = (int)DIVIDE_UP(panels, groups) * PANEL;
    size_t bytes = offsets_room(&job) * sizeof(size_t) + 2 * sizeof(float) * job.chunk_columns +
                   input_rows(&job, job.band_rows) * job.row_bytes + MEMORY_ALIGNMENT;
    return cores_split_with_scratch(job.parts * DIVIDE_UP(job.to.channels, job.chunk_columns),
                                    bytes, run_chunk, &job, error);
}

void int8_free(Int8Convolution *self)
{
    free(self->panels.data);
    free(self->term_room.data);
}
