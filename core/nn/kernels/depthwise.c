/*
 * One vector of channels runs along the row. For the usual sizes its taps stay in registers, and so
 * does the window that they see, which slides. Without AVX-512 there are too few registers for
 * that, and the forward pass keeps the sums of a block of pixels in them instead.
 */
#include "nn/kernels/depthwise.h"

#include "nn/kernels/activation.h"

/* The taps that some pixels of a row share, from left to right as the source lies. */
typedef struct {
    int across, down; /* taps */
    int stride;       /* the source's pixels from one window to the next */
    bool held;        /* those three are constants, and at most HELD_SIDE */
} Form;

typedef struct {
    ptrdiff_t first_tap, tap_step, tap_row_step; /* counted in the filter */
    const float *source;                         /* what the first tap sees at the first pixel */
    ptrdiff_t right, below;                      /* from there to the next taps */
    size_t first, end, step;                     /* of the pixels' own floats */
} Run;

/* Where a vector of channels has its weights. */
typedef struct {
    int channel, lanes;
    size_t start, pitch;
} Lane;

/* They share one pace, which spares registers. */
typedef struct {
    const float *places[DEPTHWISE_SCOUTS];
    size_t pace, gone;
} Scouts;

enum {
    HELD_SIDE = 5,
    BLOCK_PIXELS = 7,
};

typedef Floats Square[HELD_SIDE][HELD_SIDE];

#define FOR_TAPS(form)                                                                             \
    UNROLLED_BY(5)                                                                                 \
    for (int x = 0; x < (form).across; x++)                                                        \
        UNROLLED_BY(5)                                                                             \
    for (int y = 0; y < (form).down; y++)

INLINE Lane lane_at(const Geometry *geometry, int channel)
{
    size_t panel = (size_t)channel / PANEL;
    return (Lane){channel, geometry->outputs - channel,
                  panel * PANEL * fan_in(geometry) + channel % PANEL,
                  panel_width(geometry->outputs, panel)};
}

INLINE size_t weight_at(Run run, Lane lane, int x, int y)
{
    return lane.start + (run.first_tap + y * run.tap_row_step + x * run.tap_step) * lane.pitch;
}

INLINE Scouts send_scouts(DepthwiseRow row, int pixels)
{
    size_t steps = (size_t)pixels * DIVIDE_UP(row.geometry->outputs, LANES);
    Scouts scouts = {0};
    for (int i = 0; i < DEPTHWISE_SCOUTS; i++) {
        scouts.places[i] = row.next[i].start ? row.next[i].start : row.next[1].start;
        scouts.pace = MAX(scouts.pace, scout_for(row.next[i], steps, NULL).pace);
    }
    return scouts;
}

INLINE void step_scouts(Scouts *scouts, int count)
{
    UNROLLED
    for (int i = 0; i < count; i++)
        scout_step(&(Scout){scouts->places[i] + scouts->gone, 0});
    scouts->gone += scouts->pace;
}

/* Moves a window on by some columns. `source` is the first that it has not seen. */
INLINE void slide(Form form, int columns, Run run, const float **source, Square window)
{
    FOR_TAPS (form) {
        int fresh = x + columns - form.across;
        window[x][y] =
            fresh < 0 ? window[x + columns][y] : load(*source + fresh * run.right + y * run.below);
    }
    *source += columns * run.right;
}

/* Loads the weights, and what the first window does not get by sliding. */
INLINE void hold(Form form, Run run, Lane lane, const float *panels, const float **source,
                 Square weights, Square window)
{
    FOR_TAPS (form) {
        weights[x][y] = load(panels + weight_at(run, lane, x, y));
        window[x][y] = splat(0);
    }
    slide(form, form.across - form.stride, run, source, window);
}

/* A sum for each column, so that no product waits long for another. */
INLINE Floats weigh_window(Form form, Square weights, Square window)
{
    Floats sums[HELD_SIDE];
    FOR_TAPS (form)
        sums[x] = y ? sums[x] + weights[x][y] * window[x][y] : weights[x][y] * window[x][y];
    UNROLLED
    for (int x = 1; x < form.across; x++)
        sums[0] += sums[x];
    return sums[0];
}

INLINE void forward_lane(Form form, Run run, Lane lane, const float *panels, Epilogue epilogue,
                         Scouts *scouts, float *output)
{
    Square weights, window;
    const float *source = run.source + lane.channel;
    if (form.held)
        hold(form, run, lane, panels, &source, weights, window);
    Floats scale = load_or(epilogue.scale, lane.channel, lane.lanes, 1);
    Floats shift = load_or(epilogue.shift, lane.channel, lane.lanes, 0);
    for (size_t at = lane.channel; at < run.end; at += run.step) {
        Floats sum = {0};
        if (form.held) {
            slide(form, form.stride, run, &source, window);
            sum = weigh_window(form, weights, window) * scale + shift;
            sum = hinged(leak_of(epilogue.activation), sum);
        } else {
            FOR_TAPS (form)
                sum += load(source + y * run.below + x * run.right) *
                       load(panels + weight_at(run, lane, x, y));
            sum = hinged(leak_of(epilogue.activation), sum * scale + shift);
            source += form.stride * run.right;
        }
        step_scouts(scouts, form.stride == 1 ? 2 : 3);
        store_some(output + at, sum, lane.lanes);
    }
}

INLINE void forward_block(Form form, Run run, Lane lane, const float *panels, Epilogue epilogue,
                          float *output)
{
    Floats sums[BLOCK_PIXELS] = {0};
    for (int y = 0; y < form.down; y++) {
        const float *source = run.source + lane.channel + y * run.below;
        Floats weights[HELD_SIDE];
        UNROLLED
        for (int x = 0; x < form.across; x++)
            weights[x] = load(panels + weight_at(run, lane, x, y));
        UNROLLED
        for (int column = 0; column < (BLOCK_PIXELS - 1) * form.stride + form.across; column++) {
            Floats value = load(source);
            source += run.right;
            __asm__("" : "+r"(source)); /* or GCC keeps each column's distance, on the stack */
            UNROLLED
            for (int x = column % form.stride; x < form.across; x += form.stride)
                if (x <= column && column - x < BLOCK_PIXELS * form.stride)
                    sums[(column - x) / form.stride] += weights[x] * value;
        }
    }
    Floats scale = load_or(epilogue.scale, lane.channel, lane.lanes, 1);
    Floats shift = load_or(epilogue.shift, lane.channel, lane.lanes, 0);
    UNROLLED
    for (int i = 0; i < BLOCK_PIXELS; i++)
        store_some(output + i * run.step + lane.channel,
                   hinged(leak_of(epilogue.activation), sums[i] * scale + shift), lane.lanes);
}

/* The last block overlaps the one before. */
INLINE void forward_blocks(Form form, DepthwiseRow row, Run run, Epilogue epilogue, float *output)
{
    int width = output_width(row.geometry);
    for (int next = 0; next < width; next += BLOCK_PIXELS) {
        ptrdiff_t first = MIN(next, width - BLOCK_PIXELS);
        run.source = row.padded + first * form.stride * run.right;
        for (int channel = 0; channel < row.geometry->outputs; channel += LANES)
            forward_block(form, run, lane_at(row.geometry, channel), row.panels, epilogue,
                          output + first * run.step);
    }
}

INLINE void forward_run(Form form, DepthwiseRow row, Epilogue epilogue, float *output)
{
    const Geometry *geometry = row.geometry;
    size_t channels = (size_t)geometry->outputs;
    Scouts scouts = send_scouts(row, output_width(geometry));
    Run run = {0,
               1,
               form.across,
               row.padded,
               (ptrdiff_t)channels,
               (ptrdiff_t)row.pitch,
               0,
               output_width(geometry) * channels,
               channels};
    if (LANES < 16 && form.held && output_width(geometry) >= BLOCK_PIXELS) {
        forward_blocks(form, row, run, epilogue, output);
        return;
    }
    for (int channel = 0; channel < geometry->outputs; channel += LANES)
        forward_lane(form, run, lane_at(geometry, channel), row.panels, epilogue, &scouts, output);
}

static void forward(DepthwiseRow row, const Epilogue *epilogue, float *output)
{
    int size = row.geometry->size;
    int stride = row.geometry->stride;
    Epilogue hinge = *epilogue;
    hinge.activation = is_hinge(hinge.activation) ? hinge.activation : LOOM_IDENTITY;
    if (size == 3 && stride == 1)
        forward_run((Form){3, 3, 1, true}, row, hinge, output);
    else if (size == 3 && stride == 2)
        forward_run((Form){3, 3, 2, true}, row, hinge, output);
    else if (size == 5 && stride == 1)
        forward_run((Form){5, 5, 1, true}, row, hinge, output);
    else if (size == 5 && stride == 2)
        forward_run((Form){5, 5, 2, true}, row, hinge, output);
    else
        forward_run((Form){size, size, stride, false}, row, hinge, output);
    if (hinge.activation != epilogue->activation)
        activate_run(epilogue->activation,
                     (ptrdiff_t)output_width(row.geometry) * row.geometry->outputs, output);
}

typedef struct {
    const float *panels, *input;
    bool accumulate;
    float *input_gradient, *panel_gradient;
} Backward;

INLINE void backward_lane(Form form, bool learns, Run run, Lane lane, Backward pass, Scouts *scouts)
{
    Square weights, window, sums;
    const float *source = run.source + lane.channel;
    if (form.held) {
        hold(form, run, lane, pass.panels, &source, weights, window);
        FOR_TAPS (form)
            sums[x][y] = splat(0);
    }
    for (size_t at = run.first + lane.channel; at < run.end; at += run.step) {
        Floats input = learns ? load_some(pass.input + at, lane.lanes) : splat(0);
        Floats sum = {0};
        if (form.held) {
            slide(form, 1, run, &source, window);
            sum = weigh_window(form, weights, window);
            FOR_TAPS (form)
                sums[x][y] += window[x][y] * input;
        } else {
            FOR_TAPS (form) {
                Floats gradient = load(source + y * run.below + x * run.right);
                size_t weight = weight_at(run, lane, x, y);
                sum += gradient * load(pass.panels + weight);
                if (learns)
                    add_to(pass.panel_gradient + weight, gradient * input, LANES);
            }
            source += run.right;
        }
        if (pass.accumulate)
            sum += load_some(pass.input_gradient + at, lane.lanes);
        step_scouts(scouts, DEPTHWISE_SCOUTS);
        store_some(pass.input_gradient + at, sum, lane.lanes);
    }
    if (learns && form.held)
        FOR_TAPS (form)
            add_to(pass.panel_gradient + weight_at(run, lane, x, y), sums[x][y], LANES);
}

INLINE void backward_run(Form form, const Geometry *geometry, Run run, Backward pass,
                         Scouts *scouts)
{
    for (int channel = 0; channel < geometry->outputs; channel += LANES)
        if (pass.input)
            backward_lane(form, true, run, lane_at(geometry, channel), pass, scouts);
        else
            backward_lane(form, false, run, lane_at(geometry, channel), pass, scouts);
}

static void backward(DepthwiseRow row, int y, const float *input, bool accumulate,
                     float *input_gradient, float *panel_gradient)
{
    const Geometry *geometry = row.geometry;
    Backward pass = {row.panels, input, accumulate, input_gradient, panel_gradient};
    size_t channels = (size_t)geometry->outputs;
    int size = geometry->size;
    int stride = geometry->stride;
    Scouts scouts = send_scouts(row, geometry->width);
    int top = (y + padding(geometry)) % stride;
    int down = DIVIDE_UP(size - top, stride);
    for (int x = 0; x < MIN(stride, geometry->width); x++) {
        int left = (x + padding(geometry)) % stride;
        int across = DIVIDE_UP(size - left, stride);
        int column = depthwise_reach(geometry) + (x + padding(geometry)) / stride - (across - 1);
        Run run = {top * size + left + (across - 1) * stride,
                   -stride,
                   (ptrdiff_t)stride * size,
                   row.padded + column * channels,
                   (ptrdiff_t)channels,
                   -(ptrdiff_t)row.pitch,
                   x * channels,
                   geometry->width * channels,
                   stride * channels};
        if (across == 3 && down == 3)
            backward_run((Form){3, 3, 1, true}, geometry, run, pass, &scouts);
        else if (across == 2 && down == 2)
            backward_run((Form){2, 2, 1, true}, geometry, run, pass, &scouts);
        else if (across == 2 && down == 1)
            backward_run((Form){2, 1, 1, true}, geometry, run, pass, &scouts);
        else if (across == 1 && down == 2)
            backward_run((Form){1, 2, 1, true}, geometry, run, pass, &scouts);
        else if (across == 1 && down == 1)
            backward_run((Form){1, 1, 1, true}, geometry, run, pass, &scouts);
        else
            backward_run((Form){across, down, 1, false}, geometry, run, pass, &scouts);
    }
}

const DepthwiseKernels KERNELS(depthwise) = {forward, backward};
