#include "runtime/train/averaging.h"

#include <string.h>

bool averaging_start(Parameters *parameters, LoomError *error)
{
    if (!parameters->trained || training_batches(parameters->training) == 1)
        return true;
    for (Parameter *each = parameters->first; each; each = each->next) {
        parameters->sum_count += each->shown.count;
        if (each->shown.gradient)
            continue;
        size_t bytes = each->shown.count * sizeof(float);
        if (!(each->before = arena_alloc(parameters->arena, bytes, error)))
            return false;
        memcpy(each->before, each->shown.values, bytes);
    }
    parameters->sums =
        arena_alloc(parameters->arena, parameters->sum_count * sizeof(double), error);
    return parameters->sums;
}

static float *averaged(const Parameter *parameter)
{
    return parameter->shown.gradient ? parameter->shown.gradient : parameter->shown.values;
}

void averaging_add(Parameters *parameters)
{
    double *sums = parameters->sums;
    for (const Parameter *each = parameters->first; each; each = each->next) {
        float *terms = averaged(each);
        size_t count = each->shown.count;
        for (size_t i = 0; i < count; i++)
            sums[i] += terms[i];
        if (each->before)
            memcpy(terms, each->before, count * sizeof *terms);
        else
            memset(terms, 0, count * sizeof *terms);
        sums += count;
    }
}

void averaging_finish(Parameters *parameters)
{
    int64_t batches = training_batches(parameters->training);
    const double *sums = parameters->sums;
    for (const Parameter *each = parameters->first; each; each = each->next) {
        float *means = averaged(each);
        size_t count = each->shown.count;
        for (size_t i = 0; i < count; i++)
            means[i] = (float)(sums[i] / (double)batches);
        if (each->before)
            memcpy(each->before, means, count * sizeof *means);
        sums += count;
    }
    memset(parameters->sums, 0, parameters->sum_count * sizeof *sums);
}
