#include "nn/cpu/general_convolution.h"

#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "nn/kernels/products.h"

enum {
    BAND_PIXELS = 4 * PRODUCT_ROWS
};

/* Groups too slim to fill a vector are merged into bundles, whose matrices have zeros. */
typedef struct {
    const GeneralConvolution *self;
    const Operation *operation;
    Extent from, to;
    size_t taps, bundles, inputs, outputs; /* the last two of a bundle */
    Geometry matrix;                       /* a bundle, as a pointwise convolution of patches */
    const OperationPass *pass;
    const Finish *finish;
    float *result;
} Job;

static Job job_for(const GeneralConvolution *self, const Operation *operation)
{
    const ConvolutionAttributes *own = &operation->convolution;
    Job job = {self, operation, operation->inputs[0]->extent, operation->output->extent,
               .taps = (size_t)own->window.x.size * own->window.y.size};
    int bundles = is_depthwise(operation) ? 1 : own->groups;
    while (bundles > 1 && (own->groups % bundles || job.to.channels / bundles < PANEL_UNIT))
        bundles--;
    job.bundles = (size_t)MAX(bundles, 1);
    job.inputs = job.from.channels / job.bundles;
    job.outputs = job.to.channels / job.bundles;
    job.matrix = (Geometry){.inputs = (int)(job.taps * job.inputs),
                            .outputs = (int)job.outputs,
                            .size = 1,
                            .stride = 1};
    return job;
}

static size_t bundle_floats(const Job *job, bool turned)
{
    return turned ? panels_floats(job->outputs, job->matrix.inputs)
                  : panels_floats((size_t)job->matrix.inputs, job->matrix.outputs);
}

/* Between PyTorch's layout and a bundle's [output][tap][input]. The way back adds. */
static void exchange(const Job *job, size_t bundle, bool back, float *weights, float *matrix)
{
    size_t groups = (size_t)job->operation->convolution.groups;
    size_t inputs = job->from.channels / groups, outputs = job->to.channels / groups;
    float *weight = weights + bundle * job->outputs * inputs * job->taps;
    for (size_t output = 0; output < job->outputs; output++)
        for (size_t input = 0; input < inputs; input++)
            for (size_t tap = 0; tap < job->taps; tap++, weight++) {
                float *entry = matrix + (output * job->taps + tap) * job->inputs +
                               output / outputs * inputs + input;
                if (back)
                    *weight += *entry;
                else
                    *entry = *weight;
            }
}

static bool prepare_depthwise(GeneralConvolution *self, const Job *job, LoomError *error)
{
    const LoomParameter *weight = job->operation->convolution.weight;
    float *taps = workspace_reserve(&self->panels, weight->count * sizeof(float), error);
    for (size_t i = 0; taps && i < weight->count; i++)
        taps[i % job->taps * job->outputs + i / job->taps] = weight->values[i];
    return taps;
}

bool general_prepare(GeneralConvolution *self, const Operation *operation, bool gets_gradients,
                     LoomError *error)
{
    Job job = job_for(self, operation);
    if (is_depthwise(operation))
        return prepare_depthwise(self, &job, error);
    size_t bytes = job.outputs * job.matrix.inputs * sizeof(float);
    float *matrix = memory_new(bytes, error);
    bool going = matrix;
    for (int turned = 0; going && turned <= gets_gradients; turned++) {
        size_t floats = bundle_floats(&job, turned);
        float *panels = workspace_reserve(turned ? &self->turned_panels : &self->panels,
                                          job.bundles * floats * sizeof(float), error);
        going = panels;
        Packing packing = packing_forward(&job.matrix);
        packing.turned = turned;
        for (size_t bundle = 0; going && bundle < job.bundles; bundle++) {
            exchange(&job, bundle, false, operation->convolution.weight->values,
                     memset(matrix, 0, bytes));
            panels_pack(&job.matrix, packing, matrix, panels + bundle * floats);
        }
    }
    free(matrix);
    return going;
}

/* Where the taps of one output pixel lie in the batch's input. */
typedef struct {
    LoomWindow window;
    Extent from;
    ptrdiff_t image;
    int left, top, x, y;
} Patch;

static Patch patch_of(const Job *job, size_t pixel)
{
    LoomWindow window = job->operation->convolution.window;
    size_t row = pixel / job->to.width;
    return (Patch){window, job->from, (ptrdiff_t)(row / job->to.height * extent_floats(job->from)),
                   (int)(pixel % job->to.width) * window.x.stride - window.x.before,
                   .top = (int)(row % job->to.height) * window.y.stride - window.y.before};
}

/* Each call gives the next tap's first float, or -1 if it lies in the padding. */
static inline ptrdiff_t next_tap(Patch *patch)
{
    int x = patch->left + patch->x * patch->window.x.dilation;
    int y = patch->top + patch->y * patch->window.y.dilation;
    if (++patch->x == patch->window.x.size) {
        patch->x = 0;
        patch->y++;
    }
    bool inside = x >= 0 && x < patch->from.width && y >= 0 && y < patch->from.height;
    return inside ? patch->image + ((ptrdiff_t)y * patch->from.width + x) * patch->from.channels
                  : -1;
}

static size_t pixels_of(const Job *job)
{
    return job->pass->samples * extent_pixels(job->to);
}

static size_t band_floats(const Job *job)
{
    return (size_t)BAND_PIXELS * job->matrix.inputs + PANEL_UNIT;
}

static Patches copy_patches(const Job *job, size_t bundle, size_t first, float *scratch)
{
    size_t count = MIN(pixels_of(job) - first, BAND_PIXELS), bytes = job->inputs * sizeof(float);
    const float *input = (const float *)job->pass->inputs[0] + bundle * job->inputs;
    float *to = scratch;
    for (size_t pixel = first; pixel < first + count; pixel++) {
        Patch patch = patch_of(job, pixel);
        for (size_t tap = 0; tap < job->taps; tap++, to += job->inputs) {
            ptrdiff_t at = next_tap(&patch);
            if (at < 0)
                memset(to, 0, bytes);
            else
                memcpy(to, input + at, bytes);
        }
    }
    return plain_patches(scratch, count, job->taps * job->inputs, job->taps * job->inputs);
}

static void forward_band(void *context, size_t chunk, void *scratch)
{
    const Job *job = context;
    size_t bundle = chunk % job->bundles, first = chunk / job->bundles * BAND_PIXELS;
    size_t at = first * job->to.channels + bundle * job->outputs;
    PICK_KERNELS(products)->weigh(&(Weighing){
        .patches = copy_patches(job, bundle, first, scratch),
        .panels = (const float *)job->self->panels.data + bundle * bundle_floats(job, false),
        .columns = job->matrix.outputs,
        .result = job->result + at,
        .spacing.pitch = (size_t)job->to.channels,
        .finish = finish_from(*job->finish, at, (int)(bundle * job->outputs))});
}

static void forward_depthwise_band(void *context, size_t chunk)
{
    const Job *job = context;
    const ElementwiseKernels *kernels = PICK_KERNELS(elementwise);
    size_t first = chunk * BAND_PIXELS, count = MIN(pixels_of(job) - first, BAND_PIXELS);
    size_t channels = job->outputs;
    float *sums = memset(job->result + first * channels, 0, count * channels * sizeof(float));
    for (size_t pixel = 0; pixel < count; pixel++) {
        Patch patch = patch_of(job, first + pixel);
        for (size_t tap = 0; tap < job->taps; tap++) {
            ptrdiff_t at = next_tap(&patch);
            if (at >= 0)
                kernels->add_products(channels, (const float *)job->pass->inputs[0] + at,
                                      (const float *)job->self->panels.data + tap * channels,
                                      sums + pixel * channels);
        }
    }
    PICK_KERNELS(channelwise)
        ->finish((Rows){count, job->to.channels, .pitch = channels}, job->finish, sums, sums);
}

bool general_forward(const GeneralConvolution *self, const Operation *operation,
                     const OperationPass *pass, const Finish *finish, float *result,
                     LoomError *error)
{
    Job job = job_for(self, operation);
    job.pass = pass;
    job.finish = finish;
    job.result = result;
    size_t bands = DIVIDE_UP(pixels_of(&job), BAND_PIXELS);
    if (!is_depthwise(operation))
        return cores_split_with_scratch(bands * job.bundles, band_floats(&job) * sizeof(float),
                                        forward_band, &job, error);
    cores_split(bands, forward_depthwise_band, &job);
    return true;
}

/* The reverse of copy_patches(), for their gradient. */
static void add_patches(const Job *job, size_t bundle, size_t first, Patches patches)
{
    const float *from = patches.values;
    for (size_t pixel = first; pixel < first + patches.rows; pixel++) {
        Patch patch = patch_of(job, pixel);
        for (size_t tap = 0; tap < job->taps; tap++, from += job->inputs) {
            ptrdiff_t at = next_tap(&patch);
            if (at >= 0)
                PICK_KERNELS(channelwise)
                    ->add(job->inputs, from,
                          job->pass->input_gradients[0] + at + bundle * job->inputs);
        }
    }
}

static void backward_bundle(void *context, size_t bundle, void *scratch)
{
    const Job *job = context;
    const ProductKernels *kernels = PICK_KERNELS(products);
    float *weight_gradient = job->operation->convolution.weight->gradient;
    size_t floats = bundle_floats(job, false), pitch = (size_t)job->to.channels;
    float *panels = memset(scratch, 0, 2 * floats * sizeof(float)), *matrix = panels + floats;
    for (size_t first = 0; first < pixels_of(job); first += BAND_PIXELS) {
        const float *gradient = job->pass->output_gradient + first * pitch + bundle * job->outputs;
        Patches patches = copy_patches(job, bundle, first, matrix + floats);
        if (weight_gradient)
            kernels->correlate(&(Correlation){patches,
                                              gradient,
                                              {.pitch = pitch},
                                              job->matrix.outputs,
                                              panels,
                                              .accumulate = true});
        if (!job->pass->input_gradients[0])
            continue;
        kernels->weigh(&(Weighing){
            plain_patches(gradient, patches.rows, pitch, job->outputs),
            (const float *)job->self->turned_panels.data + bundle * bundle_floats(job, true),
            job->matrix.inputs, matrix + floats, .spacing = patches.spacing});
        add_patches(job, bundle, first, patches);
    }
    for (size_t output = 0; weight_gradient && output < job->outputs; output += PANEL) {
        Geometry panel = job->matrix;
        size_t at = output * panel.inputs;
        panel.outputs = panel_columns(job->matrix.outputs, output / PANEL);
        weights_add_matrix(&panel, matrix + at, panels + at,
                           panel_width(job->matrix.outputs, output / PANEL));
    }
    if (weight_gradient)
        exchange(job, bundle, true, weight_gradient, matrix);
}

static void backward_depthwise(void *context, size_t chunk, void *scratch)
{
    (void)chunk;
    const Job *job = context;
    const ElementwiseKernels *kernels = PICK_KERNELS(elementwise);
    const LoomParameter *weight = job->operation->convolution.weight;
    size_t channels = job->outputs;
    float *sums = memset(scratch, 0, weight->count * sizeof(float));
    for (size_t pixel = 0; pixel < pixels_of(job); pixel++) {
        const float *gradient = job->pass->output_gradient + pixel * channels;
        Patch patch = patch_of(job, pixel);
        for (size_t tap = 0; tap < job->taps; tap++) {
            ptrdiff_t at = next_tap(&patch);
            if (at >= 0 && weight->gradient)
                kernels->add_products(channels, gradient, (const float *)job->pass->inputs[0] + at,
                                      sums + tap * channels);
            if (at >= 0 && job->pass->input_gradients[0])
                kernels->add_products(channels, gradient,
                                      (const float *)job->self->panels.data + tap * channels,
                                      job->pass->input_gradients[0] + at);
        }
    }
    for (size_t channel = 0; weight->gradient && channel < channels; channel++)
        for (size_t tap = 0; tap < job->taps; tap++)
            weight->gradient[channel * job->taps + tap] += sums[tap * channels + channel];
}

bool general_backward(const GeneralConvolution *self, const Operation *operation,
                      const OperationPass *pass, LoomError *error)
{
    Job job = job_for(self, operation);
    job.pass = pass;
    if (pass->input_gradients[0] && !pass->accumulate[0])
        memset(pass->input_gradients[0], 0,
               pass->samples * extent_floats(job.from) * sizeof(float));
    if (is_depthwise(operation))
        return cores_split_with_scratch(1, job.taps * job.outputs * sizeof(float),
                                        backward_depthwise, &job, error);
    size_t floats = 2 * bundle_floats(&job, false) + band_floats(&job);
    return cores_split_with_scratch(job.bundles, floats * sizeof(float), backward_bundle, &job,
                                    error);
}

void general_free(GeneralConvolution *self)
{
    free(self->panels.data);
    free(self->turned_panels.data);
}
