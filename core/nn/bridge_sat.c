#include "nn/bridge_sat.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "data/message.h"
#include "nn/bridge_grid.h"
#include "nn/kernels/bridge_channels.h"

enum {
    READOUT,
    OFFSETS,
    DEFORM,
    ATTENTION,
    STAGES
};

enum {
    BACKWARD_CHUNKS = 64,             /* at most, since each sums gradients of its own */
    CROSSING_PLACES = 16 * SAT_BLOCK, /* in one chunk of the way between planes and a tensor */
};

typedef struct {
    const SatStage *kernels; /* NULL if the variant lacks it */
    void *weights;
} Stage;

struct Sat {
    Arena arena;
    SatGrid grid;
    int channels;
    const BridgeChannelKernels *kernels;
    Stage stages[STAGES];
    size_t forward_work, backward_work; /* bytes for any stage */
    LoomParameter *weight[SAT_CONVOLUTIONS], *bias[SAT_CONVOLUTIONS];
    size_t parameter_count;
    Workspace spikes, merged, spike_gradients, sums;
};

/* One pass over a batch. Planes are numbered sample by sample. */
typedef struct {
    const Sat *sat;
    SatPass pass;
    size_t planes;
    uint16_t *spikes;       /* [sample][word of channels][bin][area] */
    float *merged;          /* [plane][slot], or their gradients */
    float *spike_gradients; /* [plane][bin][place in a padded image], or NULL */
    float *sums;            /* [chunk][parameter_count] */
    float *tensor;          /* what the planes come from or go to */
    const float *count_gradient;
} Job;

/* ---- Setting up --------------------------------------------------------------------------- */

/* No offsets, nearly even attention and no negative weight: a blurred count of the spikes. */
static void start_averaging(int convolution, LoomParameterSpec *weight, LoomParameterSpec *bias)
{
    float mean = weight->spread * weight->spread; /* 1 over the fan-in */
    bias->spread = 0;
    if (convolution == SAT_OFFSET)
        weight->spread = 0;
    else if (convolution == SAT_QUERY || convolution == SAT_KEY)
        weight->spread /= 10;
    else if (convolution == SAT_READOUT)
        weight->centre = weight->spread = 3 * mean;
    else
        weight->centre = weight->spread = convolution == SAT_DEFORM ? mean : 1.5F * mean;
}

static bool declare(Sat *sat, const SatSpec *spec, const ParameterSource *source, LoomError *error)
{
    int bins = spec->bins;
    const struct {
        const char *name;
        int outputs, inputs, size;
        bool needed;
    } convolutions[SAT_CONVOLUTIONS] = {
        [SAT_READOUT] = {"readout", bins, bins, 3, true},
        [SAT_OFFSET] = {"offsets", SAT_OFFSETS, 1, SAT_SIDE, spec->deforms},
        [SAT_DEFORM] = {"deform", bins, 1, SAT_SIDE, true},
        [SAT_QUERY] = {"query", bins, bins, 1, spec->attends},
        [SAT_KEY] = {"key", bins, bins, 1, spec->attends},
        [SAT_VALUE] = {"value", bins, bins, 1, spec->attends},
        [SAT_MERGE] = {"merge", 1, bins, 1, true},
    };
    for (int i = 0; i < SAT_CONVOLUTIONS; i++) {
        if (!convolutions[i].needed)
            continue;
        LoomParameterSpec weight =
            weight_spec(convolutions[i].outputs, convolutions[i].inputs, convolutions[i].size);
        LoomParameterSpec bias = bias_spec(weight);
        if (spec->starts_averaging) {
            start_averaging(i, &weight, &bias);
        } else if (i == SAT_DEFORM) { /* Kaiming's rule for a ReLU */
            weight.spread *= sqrtf(6);
            bias.spread = 0;
        }
        sat->weight[i] = parameter_declare(source, convolutions[i].name, weight, error);
        if (!sat->weight[i] ||
            !(sat->bias[i] = parameter_declare(source, convolutions[i].name, bias, error)))
            return false;
        sat->parameter_count += sat->weight[i]->count + sat->bias[i]->count;
    }
    return true;
}

static bool add_stage(Sat *sat, int which, const SatStage *kernels, LoomError *error)
{
    SatStageBytes bytes = kernels->bytes(&sat->grid);
    sat->forward_work = MAX(sat->forward_work, bytes.forward_work);
    sat->backward_work = MAX(sat->backward_work, bytes.backward_work);
    sat->stages[which] = (Stage){kernels, arena_alloc(&sat->arena, bytes.weights, error)};
    return sat->stages[which].weights;
}

Sat *sat_new(const SatSpec *spec, const ParameterSource *source, LoomError *error)
{
    if (SAT_OFFSETS % spec->bins != 0) {
        loom_fail(error, "its input has %d bins, but needs 1, 2, 5, 10, 25 or 50", spec->bins);
        return NULL;
    }
    Sat *sat = memory_new(sizeof *sat, error);
    if (!sat)
        return NULL;
    *sat = (Sat){.grid = {.width = spec->width, .height = spec->height, .bins = spec->bins},
                 .channels = spec->channels,
                 .kernels = PICK_KERNELS(bridge_channels)};
    const SatStage *deform = spec->bfloat16 && isa_has_bfloat16()
                                 ? PICK_KERNELS(sat_deform_bfloat16)
                                 : PICK_KERNELS(sat_deform);
    if (sat_grid_lay_out(&sat->grid, &sat->arena, error) && declare(sat, spec, source, error) &&
        add_stage(sat, READOUT, PICK_KERNELS(sat_readout), error) &&
        (!spec->deforms || add_stage(sat, OFFSETS, PICK_KERNELS(sat_offsets), error)) &&
        add_stage(sat, DEFORM, deform, error) &&
        add_stage(sat, ATTENTION, PICK_KERNELS(sat_attention), error))
        return sat;
    sat_free(sat);
    return NULL;
}

void sat_prepare(Sat *sat)
{
    SatParameters values = {0};
    for (int i = 0; i < SAT_CONVOLUTIONS; i++)
        if (sat->weight[i]) {
            values.weight[i] = sat->weight[i]->values;
            values.bias[i] = sat->bias[i]->values;
        }
    for (Stage *stage = sat->stages; stage < sat->stages + STAGES; stage++)
        if (stage->kernels)
            stage->kernels->prepare(&sat->grid, &values, stage->weights);
}

void sat_free(Sat *sat)
{
    if (!sat)
        return;
    free(sat->spikes.data);
    free(sat->merged.data);
    free(sat->spike_gradients.data);
    free(sat->sums.data);
    arena_free(&sat->arena);
    free(sat);
}

/* ---- Between channels-last and planes ----------------------------------------------------- */

static size_t pixels_of(const Sat *sat)
{
    return (size_t)sat->grid.width * sat->grid.height;
}

/* The floats of one plane's images, one for each bin, that have `length` floats each. */
static size_t images_of(const Sat *sat, int length)
{
    return (size_t)sat->grid.tens * SAT_TEN * length;
}

/* A chunk is one bin of one sample. */
static void unpack_spikes(void *context, size_t chunk)
{
    const Job *job = context;
    const SatGrid grid = job->sat->grid;
    size_t words = (size_t)spike_words(job->sat->channels), pixel_words = grid.bins * words;
    size_t sample = chunk / grid.bins, bin = chunk % grid.bins;
    for (size_t word = 0; word < words; word++) {
        const uint16_t *from =
            job->pass.spikes + sample * pixels_of(job->sat) * pixel_words + bin * words + word;
        uint16_t *image = job->spikes + ((sample * words + word) * grid.bins + bin) * grid.area;
        memset(image, 0, sizeof *image * grid.area);
        for (int y = 0; y < grid.height; y++)
            for (int x = 0; x < grid.width; x++, from += pixel_words)
                image[grid.origin + y * grid.pitch + x] = *from;
    }
}

static size_t runs_in(const SatOrder *order)
{
    return DIVIDE_UP(order->count, CROSSING_PLACES);
}

/* A chunk is a run of one sample's places. The tensor has `bins` rows of channels to a pixel. */
static Crossing crossing_of(const Job *job, size_t chunk, const SatOrder *order, float *planes,
                            size_t plane_pitch, int bins)
{
    int channels = job->sat->channels;
    size_t sample = chunk / runs_in(order), pixel_pitch = (size_t)bins * channels;
    int first = (int)(chunk % runs_in(order)) * CROSSING_PLACES;
    return (Crossing){.channels = channels,
                      .places = MIN(CROSSING_PLACES, order->count - first),
                      .pixel = order->pixel + first,
                      .planes = planes + sample * channels * plane_pitch + first,
                      .plane_pitch = plane_pitch,
                      .tensor = job->tensor + sample * pixels_of(job->sat) * pixel_pitch,
                      .pixel_pitch = pixel_pitch};
}

static Crossing merged_crossing(const Job *job, size_t chunk)
{
    const SatOrder *slots = &job->sat->grid.slots;
    return crossing_of(job, chunk, slots, job->merged, (size_t)slots->count, 1);
}

static void gather_merged(void *context, size_t chunk)
{
    const Job *job = context;
    job->sat->kernels->to_tensor(merged_crossing(job, chunk), NULL);
}

static void scatter_merged_gradient(void *context, size_t chunk)
{
    const Job *job = context;
    job->sat->kernels->to_planes(merged_crossing(job, chunk));
}

static void gather_spike_gradient(void *context, size_t chunk)
{
    const Job *job = context;
    const Sat *sat = job->sat;
    const SatOrder *padded = &sat->grid.padded;
    Crossing crossing = crossing_of(job, chunk, padded, job->spike_gradients,
                                    images_of(sat, padded->count), sat->grid.bins);
    const float *base = job->count_gradient;
    if (base)
        base += chunk / runs_in(padded) * pixels_of(sat) * sat->channels;
    for (int bin = 0; bin < sat->grid.bins; bin++) {
        sat->kernels->to_tensor(crossing, base);
        crossing.planes += padded->count;
        crossing.tensor += sat->channels;
    }
}

static bool start_job(Job *job, Sat *sat, const SatPass *pass, LoomError *error)
{
    const SatGrid *grid = &sat->grid;
    size_t images = pass->samples * grid->bins;
    size_t words = images * spike_words(sat->channels) * grid->area;
    *job = (Job){.sat = sat, .pass = *pass, .planes = pass->samples * sat->channels};
    job->spikes = workspace_reserve(&sat->spikes, sizeof(uint16_t) * words, error);
    job->merged =
        workspace_reserve(&sat->merged, sizeof(float) * job->planes * grid->slots.count, error);
    if (!job->spikes || !job->merged)
        return false;
    cores_split(images, unpack_spikes, job);
    return true;
}

/* ---- Planes ------------------------------------------------------------------------------- */

/* It saves each plane's deformed images: they cost the most to find again. */
size_t sat_saved_floats(const Sat *sat, size_t samples)
{
    return samples * sat->channels * images_of(sat, sat->grid.slots.count);
}

static size_t offset_floats(const Sat *sat)
{
    return (size_t)SAT_OFFSETS * sat->grid.slots.count;
}

static float *take(float **memory, size_t floats)
{
    *memory += floats;
    return *memory - floats;
}

/* Scratch memory holds what plane_of() takes of it, and then a stage's work. */
static size_t scratch_bytes(const Sat *sat, bool backward)
{
    size_t floats = images_of(sat, (backward ? 2 : 1) * sat->grid.area + sat->grid.slots.count);
    return sizeof(float) * (floats + offset_floats(sat)) +
           (backward ? sat->backward_work : sat->forward_work);
}

static SatPlane plane_of(const Job *job, size_t index, float *scratch, bool backward)
{
    const Sat *sat = job->sat;
    const SatGrid *grid = &sat->grid;
    size_t channel = index % sat->channels;
    size_t word = index / sat->channels * spike_words(sat->channels) + channel / 16;
    SatPlane plane = {.grid = grid,
                      .spikes = job->spikes + word * grid->bins * grid->area,
                      .bit = (int)(channel % 16)};
    SatImages *found = backward ? &plane.gradients : &plane.values;
    found->merged = job->merged + index * grid->slots.count;
    found->deformed = take(&scratch, images_of(sat, grid->slots.count));
    if (job->pass.saved)
        plane.values.deformed = job->pass.saved + index * images_of(sat, grid->slots.count);
    plane.values.offsets = plane.gradients.offsets = take(&scratch, offset_floats(sat));
    plane.values.readout = take(&scratch, images_of(sat, grid->area));
    if (backward)
        plane.gradients.readout = take(&scratch, images_of(sat, grid->area));
    if (job->spike_gradients)
        plane.spike_gradient = job->spike_gradients + index * images_of(sat, grid->padded.count);
    plane.work = scratch;
    return plane;
}

static void run_stages(const Sat *sat, const SatPlane *plane, int count)
{
    for (const Stage *stage = sat->stages; stage < sat->stages + count; stage++)
        if (stage->kernels)
            stage->kernels->forward(stage->weights, plane);
        else /* a plain convolution */
            memset(plane->values.offsets, 0, sizeof(float) * offset_floats(sat));
}

static void forward_plane(void *context, size_t index, void *scratch)
{
    const Job *job = context;
    SatPlane plane = plane_of(job, index, scratch, false);
    run_stages(job->sat, &plane, STAGES);
}

bool sat_forward(Sat *sat, const SatPass *pass, float *merged, LoomError *error)
{
    Job job;
    if (!start_job(&job, sat, pass, error) ||
        !cores_split_with_scratch(job.planes, scratch_bytes(sat, false), forward_plane, &job,
                                  error))
        return false;
    job.tensor = merged;
    cores_split(pass->samples * runs_in(&sat->grid.slots), gather_merged, &job);
    return true;
}

static SatParameters sums_of(const Job *job, size_t chunk)
{
    const Sat *sat = job->sat;
    float *memory = job->sums + chunk * sat->parameter_count;
    SatParameters sums = {0};
    for (int i = 0; i < SAT_CONVOLUTIONS; i++)
        if (sat->weight[i]) {
            sums.weight[i] = take(&memory, sat->weight[i]->count);
            sums.bias[i] = take(&memory, sat->bias[i]->count);
        }
    return sums;
}

static size_t backward_chunks(const Job *job)
{
    return MIN(job->planes, BACKWARD_CHUNKS);
}

static void backward_planes(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    const Sat *sat = job->sat;
    memset(job->sums + chunk * sat->parameter_count, 0, sizeof(float) * sat->parameter_count);
    size_t end = job->planes * (chunk + 1) / backward_chunks(job);
    for (size_t index = job->planes * chunk / backward_chunks(job); index < end; index++) {
        SatPlane plane = plane_of(job, index, scratch, true);
        plane.sums = sums_of(job, chunk);
        run_stages(sat, &plane, DEFORM);
        for (int i = STAGES - 1; i >= 0; i--)
            if (sat->stages[i].kernels)
                sat->stages[i].kernels->backward(sat->stages[i].weights, &plane);
    }
}

static void add_gradient(LoomParameter *parameter, const float *sums)
{
    for (size_t i = 0; parameter && parameter->gradient && i < parameter->count; i++)
        parameter->gradient[i] += sums[i];
}

bool sat_backward(Sat *sat, const SatPass *pass, const float *merged_gradient,
                  const float *count_gradient, float *spike_gradient, LoomError *error)
{
    Job job;
    if (!start_job(&job, sat, pass, error))
        return false;
    size_t chunks = backward_chunks(&job);
    job.sums = workspace_reserve(&sat->sums, sizeof(float) * chunks * sat->parameter_count, error);
    if (spike_gradient) {
        size_t floats = job.planes * images_of(sat, sat->grid.padded.count);
        job.spike_gradients =
            workspace_reserve(&sat->spike_gradients, sizeof(float) * floats, error);
    }
    if (!job.sums || (spike_gradient && !job.spike_gradients))
        return false;

    job.tensor = (float *)merged_gradient;
    cores_split(pass->samples * runs_in(&sat->grid.slots), scatter_merged_gradient, &job);
    if (!cores_split_with_scratch(chunks, scratch_bytes(sat, true), backward_planes, &job, error))
        return false;
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        SatParameters sums = sums_of(&job, chunk);
        for (int i = 0; i < SAT_CONVOLUTIONS; i++) {
            add_gradient(sat->weight[i], sums.weight[i]);
            add_gradient(sat->bias[i], sums.bias[i]);
        }
    }
    job.tensor = spike_gradient;
    job.count_gradient = count_gradient;
    if (spike_gradient)
        cores_split(pass->samples * runs_in(&sat->grid.padded), gather_spike_gradient, &job);
    return true;
}
