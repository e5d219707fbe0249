#include "nn/convolution.h"

#include <stdlib.h>

#include "nn/fold.h"
#include "nn/winograd.h"

enum {
    /* The weights' gradient is summed in parts: as many as fit in this many floats, and pay. */
    PARTIAL_FLOATS = 1 << 18,
    PART_PIXELS = 512,
    MOST_PARTS = 16,
    FEWEST_BFLOAT16_INPUTS = 8,
};

/* The input's gradient is a convolution too, with the filter turned about and its sides swapped. */
static Geometry turned(const Geometry *geometry)
{
    Geometry other = *geometry;
    other.inputs = geometry->outputs;
    other.outputs = geometry->inputs;
    return other;
}

static float *make_room(const Convolution *self, const Geometry *geometry,
                        PreparedWeights *prepared, LoomError *error)
{
    size_t floats = panels_floats(fan_in(geometry), geometry->outputs);
    prepared->bfloat16 = self->bfloat16 && isa_has_bfloat16() &&
                         geometry->inputs >= FEWEST_BFLOAT16_INPUTS && geometry->inputs % 2 == 0;
    return workspace_reserve(&prepared->panels, floats * sizeof(float), error);
}

/* Takes the packed panels of one direct convolution to the form in which they are used. */
static bool settle_panels(const Geometry *geometry, size_t depth, float *panels,
                          PreparedWeights *prepared, LoomError *error)
{
    if (winograd_suits(geometry))
        return winograd_prepare(geometry, panels, prepared->bfloat16, &prepared->spectrum, error);
    if (prepared->bfloat16)
        PICK_KERNELS(products)->round_panels(depth, geometry->outputs, panels);
    return true;
}

static bool prepare_forward(Convolution *self, const float *weights, LoomError *error)
{
    const Geometry *geometry = &self->geometry;
    float *panels = make_room(self, geometry, &self->forward, error);
    if (!panels)
        return false;
    panels_pack(geometry, packing_forward(geometry), weights, panels);
    return settle_panels(geometry, fan_in(geometry), panels, &self->forward, error);
}

/* In bfloat16 a direct convolution is as fast. */
static bool folds(const Convolution *self)
{
    return fold_suits(&self->geometry) && !(self->bfloat16 && isa_has_bfloat16());
}

/* Each tap belongs to one phase, and the phases' panels follow each other. */
static bool prepare_backward(Convolution *self, const float *weights, LoomError *error)
{
    const Geometry *geometry = &self->geometry;
    if (folds(self))
        return fold_prepare(geometry, weights, &self->backward.panels, error);
    Geometry other = turned(geometry);
    float *panels = make_room(self, &other, &self->backward, error);
    for (int phase = 0; panels && phase < geometry->stride * geometry->stride; phase++) {
        Direct direct = direct_backward(geometry, phase);
        panels_pack(geometry, (Packing){direct.x.taps, direct.y.taps, true}, weights, panels);
        if (!settle_panels(&other, direct_depth(&direct), panels, &self->backward, error))
            return false;
        panels += panels_floats(direct_depth(&direct), direct.columns);
    }
    return panels;
}

bool convolution_prepare(Convolution *convolution, const float *weights, unsigned passes,
                         LoomError *error)
{
    return (!(passes & PASS_FORWARD) || prepare_forward(convolution, weights, error)) &&
           (!(passes & PASS_BACKWARD) || prepare_backward(convolution, weights, error));
}

bool convolution_forward(const Convolution *convolution, size_t samples, const float *input,
                         const Finish *finish, float *output, LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    ConvolutionPass pass = {samples, input,  convolution->forward.panels.data,
                            *finish, output, convolution->forward.bfloat16};
    if (winograd_suits(geometry))
        return winograd_run(geometry, &convolution->forward.spectrum, &pass, error);
    Direct direct = direct_forward(geometry);
    return direct_run(&direct, &pass, error);
}

bool convolution_backward_input(const Convolution *convolution, size_t samples,
                                const float *output_gradient, bool accumulate,
                                float *input_gradient, LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    ConvolutionPass pass = {samples,
                            output_gradient,
                            convolution->backward.panels.data,
                            {.addend = accumulate ? input_gradient : NULL},
                            input_gradient,
                            convolution->backward.bfloat16};
    if (folds(convolution))
        return fold_run(geometry, &pass, error);
    Geometry other = turned(geometry);
    if (winograd_suits(geometry))
        return winograd_run(&other, &convolution->backward.spectrum, &pass, error);
    for (int phase = 0; phase < geometry->stride * geometry->stride; phase++) {
        Direct direct = direct_backward(geometry, phase);
        if ((direct_depth(&direct) || !accumulate) && !direct_run(&direct, &pass, error))
            return false;
        pass.panels += panels_floats(direct_depth(&direct), direct.columns);
    }
    return true;
}

float *convolution_partials(Convolution *convolution, size_t *parts, LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    size_t floats = panels_floats(fan_in(geometry), geometry->outputs);
    size_t most = MIN(DIVIDE_UP(PARTIAL_FLOATS, floats), MOST_PARTS);
    *parts = MAX(MIN(*parts, most), 1);
    return workspace_reserve(&convolution->partials, *parts * floats * sizeof(float), error);
}

bool convolution_backward_weights(Convolution *convolution, size_t samples, const float *input,
                                  const float *output_gradient, float *weight_gradient,
                                  LoomError *error)
{
    const Geometry *geometry = &convolution->geometry;
    size_t rows = samples * geometry->bins * output_height(geometry);
    WeightsPass pass = {samples, MIN(rows * output_width(geometry) / PART_PIXELS, rows), input,
                        .output_gradient = output_gradient,
                        .bfloat16 = convolution->forward.bfloat16};
    Direct direct = direct_forward(geometry);
    if (!rows)
        return true;
    pass.panels = convolution_partials(convolution, &pass.parts, error);
    if (!pass.panels || !(winograd_suits(geometry) ? winograd_correlate(geometry, &pass, error)
                                                   : direct_correlate(&direct, &pass, error)))
        return false;
    panels_add_gradient(geometry, pass.parts, pass.panels, weight_gradient);
    return true;
}

void convolution_free(Convolution *convolution)
{
    free(convolution->forward.panels.data);
    free(convolution->forward.spectrum.data);
    free(convolution->backward.panels.data);
    free(convolution->backward.spectrum.data);
    free(convolution->partials.data);
}
