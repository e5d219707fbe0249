/*
 * Inference never stores a sum. Training does, but only for one pass at a time: backward works the
 * earlier ones out again from their packed inputs, which are hundreds of times smaller.
 */
#include "nn/spiking.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "data/logits.h"
#include "data/message.h"

enum {
    CHUNK_FLOATS = 1 << 15
};

/* A pass's saved activations are the norm's terms and then, under per_bin, the membranes before it.
 */
struct Spiking {
    SpikingSpec spec;
    LoomParameter *weight, *leak;
    Norm norm;
    SpikeConvolution convolution;
    Convolution
        dense; /* for the input's gradient, which is not sparse, and for other sizes than 3 */
    Workspace membranes, membrane_gradient, sums, gradient, rate_gradients, unpacked;
    size_t membrane_samples;
    bool sums_are_latest; /* no backward has run since the last forward */
    float stored_terms[];
};

typedef struct {
    const NeuronKernels *kernels;
    Neurons neurons;
    size_t chunk_pixels;
    NeuronGradients whole;
    float *membranes, *rate_gradients;
    uint16_t *spikes;
} Job;

static bool declare(Spiking *self, LoomError *error)
{
    const ParameterSource *source = &self->spec.parameters;
    const Geometry *geometry = &self->spec.geometry;
    LoomParameterSpec weight = weight_spec(geometry->outputs, geometry->inputs, geometry->size);
    char convolution[PARAMETER_NAME_BYTES], norm[PARAMETER_NAME_BYTES];
    join_names(convolution, self->spec.name, "conv");
    return (self->weight = parameter_declare(source, convolution, weight, error)) &&
           (geometry->stride > 1 || (self->norm.offset = parameter_declare(
                                         source, convolution, bias_spec(weight), error))) &&
           norm_declare(&self->norm, source, join_names(norm, self->spec.name, "norm"), error) &&
           (self->spec.neuron.model != LOOM_PLIF ||
            (self->leak = parameter_declare(source, self->spec.name,
                                            (LoomParameterSpec){.name = "leak"}, error)));
}

static bool is_sparse(const Spiking *self)
{
    return self->spec.geometry.size == 3;
}

static Neurons neurons_of(const Spiking *self)
{
    LoomNeuron own = self->spec.neuron;
    return (Neurons){.bins = self->spec.geometry.bins,
                     .channels = self->spec.geometry.outputs,
                     .rate = self->leak             ? probability(self->leak->values[0])
                             : own.model == LOOM_IF ? 1
                                                    : 1 / own.tau,
                     .leak = own.model == LOOM_IF ? 0 : 1,
                     .decay = own.model == LOOM_ALIF ? expf(-1 / own.adaptation_tau) : 0,
                     .neuron = own};
}

/* Symmetrically, with each output's largest weight as its limit. */
static void round_weights(Spiking *self)
{
    size_t count = fan_in(&self->spec.geometry);
    float steps = (float)((1 << (self->spec.weight_bits - 1)) - 1);
    for (float *filter = self->weight->values; filter < self->weight->values + self->weight->count;
         filter += count) {
        float unit = 0;
        for (size_t i = 0; i < count; i++)
            unit = fmaxf(unit, fabsf(filter[i]) / steps);
        for (size_t i = 0; unit > 0 && i < count; i++)
            filter[i] = rintf(filter[i] / unit) * unit;
    }
}

Spiking *spiking_new(const SpikingSpec *spec, LoomError *error)
{
    if (spec->geometry.bins > NEURON_MAX_BINS) {
        loom_fail(error, "it takes at most %d bins, not %d", NEURON_MAX_BINS, spec->geometry.bins);
        return NULL;
    }
    if (spec->per_bin && spec->neuron.model == LOOM_ALIF) {
        loom_fail(error, "adaptive neurons step along the bins; they cannot be per_bin");
        return NULL;
    }
    size_t term_bytes = NORM_TERMS * sizeof(float) * spec->geometry.outputs;
    Spiking *self = memory_new(sizeof *self + term_bytes, error);
    if (!self)
        return NULL;
    *self = (Spiking){*spec, .norm.channels = spec->geometry.outputs,
                      .convolution = {spec->geometry, .counts = spec->counts},
                      .dense.geometry = spec->geometry};
    if (declare(self, error))
        return self;
    spiking_free(self);
    return NULL;
}

bool spiking_prepare(Spiking *self, LoomError *error)
{
    const float *weights = self->weight->values;
    norm_use_stored(&self->norm, self->stored_terms);
    float *scale = (float *)norm_epilogue(&self->norm, self->stored_terms, LOOM_IDENTITY).scale;
    if (self->spec.weight_bits)
        round_weights(self);
    Neurons neurons = neurons_of(self);
    if (is_sparse(self) &&
        !(self->spec.int16 && neurons_are_plain(&neurons)
              ? spike_convolution_prepare_int16(&self->convolution, weights, scale, error)
              : spike_convolution_prepare(&self->convolution, weights, error)))
        return false;
    unsigned passes =
        (is_sparse(self) ? 0 : PASS_FORWARD) | (self->spec.gets_gradients ? PASS_BACKWARD : 0);
    if (!convolution_prepare(&self->dense, weights, passes, error))
        return false;
    parameter_release(&self->spec.parameters, self->weight);
    return true;
}

static size_t pixels_of(const Spiking *self, size_t samples)
{
    return samples * output_height(&self->spec.geometry) * output_width(&self->spec.geometry);
}

static size_t neuron_bytes(const Spiking *self, size_t samples)
{
    const Geometry *geometry = &self->spec.geometry;
    return pixels_of(self, samples) * geometry->bins * geometry->outputs * sizeof(float);
}

size_t spiking_saved_bytes(const Spiking *self, size_t samples)
{
    return NORM_TERMS * sizeof(float) * self->norm.channels +
           (self->spec.per_bin ? neuron_bytes(self, samples) : 0);
}

static float *terms_of(Spiking *self, const SpikingPass *pass)
{
    return pass->mode == MODE_LEARN ? pass->saved : self->stored_terms;
}

static float *saved_membranes(const Spiking *self, const SpikingPass *pass)
{
    size_t terms = (size_t)NORM_TERMS * self->norm.channels;
    return self->spec.per_bin ? (float *)pass->saved + terms : NULL;
}

static Job job_for(Spiking *self, const SpikingPass *pass)
{
    const Geometry *geometry = &self->spec.geometry;
    Epilogue affine = norm_epilogue(&self->norm, terms_of(self, pass), LOOM_IDENTITY);
    Neurons neurons = neurons_of(self);
    neurons.scale = affine.scale;
    neurons.shift = affine.shift;
    return (Job){.kernels = PICK_KERNELS(neuron),
                 .neurons = neurons,
                 .chunk_pixels = DIVIDE_UP(CHUNK_FLOATS, geometry->bins * geometry->outputs),
                 .whole = {.pixels = pixels_of(self, pass->samples)}};
}

/* Makes room for a float at each neuron, and clears it if asked. */
static bool reserve(const Spiking *self, const SpikingPass *pass, Workspace *workspace, bool clear,
                    LoomError *error)
{
    size_t bytes = neuron_bytes(self, pass->samples);
    if (!workspace_reserve(workspace, bytes, error))
        return false;
    if (clear)
        memset(workspace->data, 0, bytes);
    return true;
}

/* The input as floats, for the dense convolution. */
static bool unpack(Spiking *self, const SpikingPass *pass, LoomError *error)
{
    const Geometry *geometry = &self->spec.geometry;
    size_t cells = pass->samples * geometry->height * geometry->width * geometry->bins;
    size_t channels = (size_t)geometry->inputs, words = (size_t)spike_words(geometry->inputs);
    float *to = workspace_reserve(&self->unpacked, cells * channels * sizeof(float), error);
    const uint8_t *counts = pass->input;
    const uint16_t *spikes = pass->input;
    for (size_t cell = 0; to && cell < cells; cell++)
        for (size_t i = 0; i < channels; i++)
            *to++ = (float)(self->spec.counts ? counts[cell * channels + i]
                                              : spikes[cell * words + i / 16] >> i % 16 & 1);
    return to;
}

static bool compute_sums(Spiking *self, const SpikingPass *pass, LoomError *error)
{
    if (!reserve(self, pass, &self->sums, false, error))
        return false;
    if (is_sparse(self))
        return spike_convolution_sum(&self->convolution, pass->samples, pass->input,
                                     self->sums.data, error);
    return unpack(self, pass, error) &&
           convolution_forward(&self->dense, pass->samples, self->unpacked.data, &(Finish){0},
                               self->sums.data, error);
}

static void fire_chunk(void *context, size_t chunk)
{
    const Job *job = context;
    size_t first = chunk * job->chunk_pixels;
    size_t cell = first * job->neurons.bins;
    size_t at = cell * job->neurons.channels;
    job->kernels->fire(&job->neurons, MIN(job->whole.pixels - first, job->chunk_pixels),
                       job->whole.sums + at, job->membranes ? job->membranes + at : NULL,
                       job->spikes + cell * spike_words(job->neurons.channels));
}

bool spiking_forward(Spiking *self, const SpikingPass *pass, uint16_t *spikes, LoomError *error)
{
    bool rests = pass->reset || self->membrane_samples != pass->samples;
    if (self->spec.per_bin && !reserve(self, pass, &self->membranes, rests, error))
        return false;
    self->membrane_samples = pass->samples;
    Job job = job_for(self, pass);
    if (pass->mode == MODE_INFER && is_sparse(self))
        return spike_convolution_fire(&self->convolution, pass->samples, pass->input, &job.neurons,
                                      self->membranes.data, spikes, error);

    if (!compute_sums(self, pass, error))
        return false;
    self->sums_are_latest = true;
    if (pass->mode == MODE_LEARN && !norm_use_batch(&self->norm, job.whole.pixels, job.neurons.bins,
                                                    self->sums.data, pass->saved, error))
        return false;
    if (self->spec.per_bin && pass->mode != MODE_INFER)
        memcpy(saved_membranes(self, pass), self->membranes.data,
               neuron_bytes(self, pass->samples));
    job.whole.sums = self->sums.data;
    job.membranes = self->membranes.data;
    job.spikes = spikes;
    cores_split(DIVIDE_UP(job.whole.pixels, job.chunk_pixels), fire_chunk, &job);
    return true;
}

static void backward_chunk(void *context, size_t chunk)
{
    const Job *job = context;
    size_t first = chunk * job->chunk_pixels;
    size_t at = first * job->neurons.bins * job->neurons.channels;
    NeuronGradients part = job->whole;
    part.pixels = MIN(part.pixels - first, job->chunk_pixels);
    part.sums += at;
    part.spike_gradient += at;
    part.gradient += at;
    part.gradient_sums += 2 * chunk * job->neurons.channels;
    if (part.membranes) {
        part.membranes += at;
        part.membrane_gradient += at;
    }
    job->rate_gradients[chunk] = job->kernels->backward(&job->neurons, &part);
}

/* Leaves the currents' gradient in self->gradient, and how to take it through the norm. */
static bool backward_neurons(Spiking *self, const SpikingPass *pass, const float *spike_gradient,
                             Blend *blend, LoomError *error)
{
    Job job = job_for(self, pass);
    size_t chunks = DIVIDE_UP(job.whole.pixels, job.chunk_pixels);
    job.whole = (NeuronGradients){job.whole.pixels,
                                  self->sums.data,
                                  saved_membranes(self, pass),
                                  spike_gradient,
                                  self->membrane_gradient.data,
                                  self->gradient.data,
                                  norm_means(&self->norm, terms_of(self, pass)),
                                  norm_gradient_sums(&self->norm, chunks, error)};
    job.rate_gradients = workspace_reserve(&self->rate_gradients, chunks * sizeof(float), error);
    if (!job.whole.gradient_sums || !job.rate_gradients)
        return false;
    cores_split(chunks, backward_chunk, &job);

    double of_rate = 0;
    for (size_t chunk = 0; chunk < chunks; chunk++)
        of_rate += job.rate_gradients[chunk];
    if (self->leak && self->leak->gradient)
        self->leak->gradient[0] += (float)of_rate * job.neurons.rate * (1 - job.neurons.rate);
    *blend = norm_settle_gradient(&self->norm, terms_of(self, pass), pass->mode == MODE_LEARN,
                                  chunks, job.whole.pixels * job.neurons.bins);
    return true;
}

/* Takes self->gradient back through the norm, and adds to the weights' gradient. */
static bool backward_weights(Spiking *self, const SpikingPass *pass, const Blend *blend,
                             LoomError *error)
{
    if (is_sparse(self))
        return spike_convolution_backward(&self->convolution, pass->samples, pass->input, blend,
                                          self->sums.data, self->gradient.data,
                                          self->weight->gradient, error);
    norm_blend(&self->norm, blend, pixels_of(self, pass->samples) * self->spec.geometry.bins,
               self->sums.data, self->gradient.data);
    return !self->weight->gradient ||
           convolution_backward_weights(&self->dense, pass->samples, self->unpacked.data,
                                        self->gradient.data, self->weight->gradient, error);
}

bool spiking_backward(Spiking *self, const SpikingPass *pass, const float *spike_gradient,
                      float *input_gradient, LoomError *error)
{
    bool latest = self->sums_are_latest;
    bool per_bin = self->spec.per_bin;
    self->sums_are_latest = false;
    Blend blend;
    return (latest || compute_sums(self, pass, error)) &&
           reserve(self, pass, &self->gradient, false, error) &&
           (!per_bin || reserve(self, pass, &self->membrane_gradient, latest, error)) &&
           backward_neurons(self, pass, spike_gradient, &blend, error) &&
           (!per_bin || reserve(self, pass, &self->membrane_gradient, pass->reset, error)) &&
           backward_weights(self, pass, &blend, error) &&
           (!input_gradient ||
            convolution_backward_input(&self->dense, pass->samples, self->gradient.data, false,
                                       input_gradient, error));
}

void spiking_free(Spiking *self)
{
    if (!self)
        return;
    spike_convolution_free(&self->convolution);
    convolution_free(&self->dense);
    const Workspace workspaces[] = {self->norm.sums, self->membranes, self->membrane_gradient,
                                    self->sums,      self->gradient,  self->rate_gradients,
                                    self->unpacked};
    for (size_t i = 0; i < COUNT_OF(workspaces); i++)
        free(workspaces[i].data);
    free(self);
}
