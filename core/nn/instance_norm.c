#include "nn/instance_norm.h"

#include <math.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "nn/norm.h"

enum {
    CHUNK_CHANNELS = 64
};

typedef struct {
    InstanceNorm norm;
    const ChannelwiseKernels *kernels;
    float *result;
} Job;

/* Some channels of one sample. */
typedef struct {
    Rows rows;
    const float *x;
    float *result;
    float *scale, *shift, *mean;
} Part;

static Part part_of(const Job *job, size_t chunk)
{
    const InstanceNorm *norm = &job->norm;
    size_t sample = chunk % norm->samples;
    int first = (int)(chunk / norm->samples) * CHUNK_CHANNELS;
    int channels = MIN(CHUNK_CHANNELS, norm->channels - first);
    size_t start = sample * norm->pixels * norm->channels + first;
    float *terms = norm->terms + (sample * norm->channels + first) * INSTANCE_NORM_TERMS;
    return (Part){.rows = {norm->pixels, channels, .pitch = (size_t)norm->channels},
                  .x = norm->x + start,
                  .result = job->result + start,
                  .scale = terms,
                  .shift = terms + channels,
                  .mean = terms + 2 * channels};
}

static void forward_part(void *context, size_t chunk)
{
    const Job *job = context;
    Part part = part_of(job, chunk);
    float moments[2 * CHUNK_CHANNELS];
    job->kernels->measure(part.rows, part.x, moments);
    for (int channel = 0; channel < part.rows.channels; channel++) {
        float variance = moments[part.rows.channels + channel] / (float)part.rows.count;
        part.mean[channel] = moments[channel];
        part.scale[channel] = (float)(1 / sqrt(variance + NORM_EPSILON));
        part.shift[channel] = -part.mean[channel] * part.scale[channel];
    }
    Epilogue epilogue = {part.scale, part.shift, LOOM_RELU};
    job->kernels->activate(part.rows, &epilogue, part.x, part.result);
}

static void backward_part(void *context, size_t chunk)
{
    const Job *job = context;
    Part part = part_of(job, chunk);
    Epilogue epilogue = {part.scale, part.shift, LOOM_RELU};
    float sums[2 * CHUNK_CHANNELS], of_value[CHUNK_CHANNELS], constant[CHUNK_CHANNELS];
    job->kernels->activate_backward(part.rows, &epilogue, part.x, part.mean, part.result, sums);
    for (int channel = 0; channel < part.rows.channels; channel++) {
        float scale = part.scale[channel], share = scale / (float)part.rows.count;
        of_value[channel] = -share * sums[part.rows.channels + channel] * scale * scale;
        constant[channel] = -share * sums[channel] - of_value[channel] * part.mean[channel];
    }
    job->kernels->blend(part.rows, &(Blend){part.scale, of_value, constant}, part.x, part.result,
                        part.result);
}

static void split(InstanceNorm norm, float *result, void (*work)(void *context, size_t chunk))
{
    Job job = {norm, PICK_KERNELS(channelwise), result};
    cores_split(norm.samples * DIVIDE_UP(norm.channels, CHUNK_CHANNELS), work, &job);
}

void instance_norm_forward(InstanceNorm norm, float *y)
{
    split(norm, y, forward_part);
}

void instance_norm_backward(InstanceNorm norm, float *gradient)
{
    split(norm, gradient, backward_part);
}
