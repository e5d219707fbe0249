#include "nn/norm.h"

#include <math.h>

#include "base/cores.h"
#include "base/numbers.h"

#define MOMENTUM 0.1

enum {
    SCALE,
    SHIFT,
    MEAN,
    INVERSE_DEVIATION
};
enum {
    CHUNK_FLOATS = 1 << 15
};

typedef struct {
    const ChannelwiseKernels *kernels;
    size_t rows, chunk_rows;
    int channels;
    const float *x, *means;
    float *result, *sums;
    Moments moments;
    Finish finish;
    Blend blend;
} Job;

static Job job_for(size_t rows, int channels, const float *x, float *result)
{
    return (Job){.kernels = PICK_KERNELS(channelwise),
                 .rows = rows,
                 .chunk_rows = DIVIDE_UP(CHUNK_FLOATS, channels),
                 .channels = channels,
                 .x = x,
                 .result = result};
}

static size_t chunks_of(const Job *job)
{
    return DIVIDE_UP(job->rows, job->chunk_rows);
}

static Rows rows_of(const Job *job, size_t chunk)
{
    size_t left = job->rows - chunk * job->chunk_rows;
    return (Rows){MIN(left, job->chunk_rows), job->channels, .pitch = (size_t)job->channels};
}

static size_t start_of(const Job *job, size_t chunk)
{
    return chunk * job->chunk_rows * job->channels;
}

static size_t term(const Norm *norm, int which, int channel)
{
    return (size_t)which * norm->channels + channel;
}

bool norm_declare(Norm *norm, const ParameterSource *source, const char *prefix, LoomError *error)
{
    LoomShape shape = {1, {norm->channels}};
    const LoomParameterSpec specs[] = {
        {"weight", shape, .centre = 1},
        {"bias", shape, .centre = 0},
        {"running_mean", shape, .centre = 0, .statistic = true},
        {"running_var", shape, .centre = 1, .statistic = true},
    };
    LoomParameter **places[] = {&norm->weight, &norm->bias, &norm->running_mean,
                                &norm->running_variance};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        *places[i] = parameter_declare(source, prefix, specs[i], error);
        if (!*places[i])
            return false;
    }
    for (int channel = 0; channel < norm->channels; channel++)
        if (norm->running_variance->values[channel] < 0)
            return loom_fail(error, "the tensor %s.running_var holds a negative variance", prefix);
    return true;
}

static double offset_of(const Norm *norm, int channel)
{
    return norm->offset ? norm->offset->values[channel] : 0;
}

static void set_terms(const Norm *norm, float *terms, int channel, double mean, double variance)
{
    double inverse = norm->weight ? 1 / sqrt(variance + NORM_EPSILON) : 1;
    double scale = norm->weight ? norm->weight->values[channel] * inverse : 1;
    double bias = norm->weight ? norm->bias->values[channel] : 0;
    terms[term(norm, SCALE, channel)] = (float)scale;
    terms[term(norm, SHIFT, channel)] = (float)(bias - mean * scale);
    terms[term(norm, MEAN, channel)] = (float)mean;
    terms[term(norm, INVERSE_DEVIATION, channel)] = (float)inverse;
}

void norm_use_stored(const Norm *norm, float *terms)
{
    for (int channel = 0; channel < norm->channels; channel++) {
        double mean = norm->weight ? norm->running_mean->values[channel] : 0;
        double variance = norm->weight ? norm->running_variance->values[channel] : 1;
        set_terms(norm, terms, channel, mean - offset_of(norm, channel), variance);
    }
}

bool norm_begin_moments(Norm *norm, size_t parts, int bins, Moments *moments, LoomError *error)
{
    size_t floats = 2 * parts * bins * norm->channels;
    float *values = workspace_reserve(&norm->sums, (floats + parts) * sizeof(float), error);
    *moments = (Moments){parts, bins * norm->channels, values, values ? values + floats : NULL};
    return values;
}

void moments_measure(const Moments *moments, size_t part, size_t rows, const float *x,
                     float *rounded)
{
    moments->rows[part] = (float)rows;
    PICK_KERNELS(channelwise)
        ->measure((Rows){rows, moments->width, .pitch = (size_t)moments->width, .rounded = rounded},
                  x, moments->values + 2 * part * moments->width);
}

static void move_towards(float *running, double value)
{
    *running = (float)(*running + MOMENTUM * (value - *running));
}

enum {
    TALLIED = 256
};

/* Other cores have just written the parts, so they are read in order, for many channels at once. */
typedef struct {
    int first, count;
    double sums[TALLIED], others[TALLIED];
} Tally;

static Tally tally_from(const Norm *norm, int first)
{
    return (Tally){first, .count = MIN(norm->channels - first, TALLIED)};
}

/* Returns how many values each channel has. */
static double tally_moments(const Norm *norm, const Moments *moments, Tally *tally)
{
    double count = 0;
    for (size_t part = 0; part < moments->parts; part++)
        for (int at = tally->first; at < moments->width; at += norm->channels) {
            const float *means = moments->values + 2 * part * moments->width + at;
            double rows = moments->rows[part];
            count += rows;
            for (int i = 0; i < tally->count; i++) {
                tally->sums[i] += rows * means[i];
                tally->others[i] += rows * means[i] * means[i] + means[moments->width + i];
            }
        }
    return count;
}

void norm_use_moments(const Norm *norm, const Moments *moments, float *terms)
{
    Tally tally;
    double count = 0;
    for (int channel = 0; channel < norm->channels; channel++) {
        if (channel % TALLIED == 0) {
            tally = tally_from(norm, channel);
            count = tally_moments(norm, moments, &tally);
        }
        double mean = tally.sums[channel % TALLIED] / count;
        double variance = fmax(tally.others[channel % TALLIED] / count - mean * mean, 0);
        set_terms(norm, terms, channel, mean, variance);
        move_towards(&norm->running_mean->values[channel], mean + offset_of(norm, channel));
        move_towards(&norm->running_variance->values[channel],
                     variance * count / fmax(count - 1, 1));
    }
}

static void measure_chunk(void *context, size_t chunk)
{
    const Job *job = context;
    moments_measure(&job->moments, chunk, rows_of(job, chunk).count, job->x + start_of(job, chunk),
                    NULL);
}

bool norm_use_batch(Norm *norm, size_t pixels, int bins, const float *x, float *terms,
                    LoomError *error)
{
    /* A pixel's bins are measured as one long row, which fills the vectors of slim layers. */
    Job job = job_for(pixels, bins * norm->channels, x, NULL);
    if (!norm_begin_moments(norm, chunks_of(&job), bins, &job.moments, error))
        return false;
    cores_split(chunks_of(&job), measure_chunk, &job);
    norm_use_moments(norm, &job.moments, terms);
    return true;
}

Epilogue norm_epilogue(const Norm *norm, const float *terms, LoomActivation activation)
{
    return (Epilogue){terms + term(norm, SCALE, 0), terms + term(norm, SHIFT, 0), activation};
}

const float *norm_means(const Norm *norm, const float *terms)
{
    return terms + term(norm, MEAN, 0);
}

static void finish_chunk(void *context, size_t chunk)
{
    const Job *job = context;
    size_t at = start_of(job, chunk);
    Finish finish = finish_from(job->finish, at, 0);
    job->kernels->finish(rows_of(job, chunk), &finish, job->x + at, job->result + at);
}

void norm_forward(const Norm *norm, const Finish *finish, size_t rows, const float *x, float *y)
{
    Job job = job_for(rows, norm->channels, x, y);
    job.finish = *finish;
    cores_split(chunks_of(&job), finish_chunk, &job);
}

float *norm_gradient_sums(Norm *norm, size_t parts, LoomError *error)
{
    size_t floats = 2 * (parts + 1) * norm->channels; /* the last part holds the Blend */
    return workspace_reserve(&norm->sums, floats * sizeof(float), error);
}

static void add_gradient(LoomParameter *parameter, int channel, double gradient)
{
    if (parameter && parameter->gradient)
        parameter->gradient[channel] += (float)gradient;
}

static Tally tally_gradients(const Norm *norm, size_t parts, int first)
{
    Tally tally = tally_from(norm, first);
    const float *sums = (const float *)norm->sums.data + first;
    for (size_t part = 0; part < parts; part++, sums += 2 * (size_t)norm->channels)
        for (int i = 0; i < tally.count; i++) {
            tally.sums[i] += sums[i];
            tally.others[i] += sums[norm->channels + i];
        }
    return tally;
}

Blend norm_settle_gradient(Norm *norm, const float *terms, bool from_batch, size_t parts,
                           size_t rows)
{
    size_t channels = (size_t)norm->channels;
    float *sums = norm->sums.data;
    float *of_value = sums + 2 * parts * channels;
    float *constant = of_value + channels;
    Tally tally;
    for (int channel = 0; channel < norm->channels; channel++) {
        if (channel % TALLIED == 0)
            tally = tally_gradients(norm, parts, channel);
        double sum = tally.sums[channel % TALLIED];
        double weighted = tally.others[channel % TALLIED];
        double scale = terms[term(norm, SCALE, channel)];
        double inverse = terms[term(norm, INVERSE_DEVIATION, channel)];
        add_gradient(norm->weight, channel, weighted * inverse);
        add_gradient(norm->bias, channel, sum);
        /* The batch's own mean and deviation take up part of any change, and all of the bias. */
        bool centred = from_batch && norm->weight;
        add_gradient(norm->offset, channel, centred ? 0 : sum * scale);
        double share = centred ? scale / (double)rows : 0;
        double slope = -share * weighted * inverse * inverse;
        of_value[channel] = (float)slope;
        constant[channel] = (float)(-share * sum - slope * terms[term(norm, MEAN, channel)]);
    }
    return (Blend){terms + term(norm, SCALE, 0), of_value, constant};
}

static void activate_backward_chunk(void *context, size_t chunk)
{
    const Job *job = context;
    size_t at = start_of(job, chunk);
    job->kernels->activate_backward(rows_of(job, chunk), &job->finish.epilogue, job->x + at,
                                    job->means, job->result + at,
                                    job->sums + 2 * chunk * job->channels);
}

size_t norm_activation_backward(Norm *norm, const float *terms, LoomActivation activation,
                                size_t rows, const float *x, float *gradient, LoomError *error)
{
    Job job = job_for(rows, norm->channels, x, gradient);
    job.finish.epilogue = norm_epilogue(norm, terms, activation);
    job.means = norm_means(norm, terms);
    job.sums = norm_gradient_sums(norm, chunks_of(&job), error);
    if (!job.sums)
        return 0;
    cores_split(chunks_of(&job), activate_backward_chunk, &job);
    return chunks_of(&job);
}

static void blend_chunk(void *context, size_t chunk)
{
    const Job *job = context;
    size_t at = start_of(job, chunk);
    job->kernels->blend(rows_of(job, chunk), &job->blend, job->x + at, job->result + at,
                        job->result + at);
}

void norm_blend(const Norm *norm, const Blend *blend, size_t rows, const float *x, float *gradient)
{
    Job job = job_for(rows, norm->channels, x, gradient);
    job.blend = *blend;
    cores_split(chunks_of(&job), blend_chunk, &job);
}
