/* One vector of channels runs along the row, with its taps in registers for the usual sizes. */
#include "nn/kernels/depthwise.h"

#include "nn/kernels/activation.h"

/* The taps that some pixels of a row share, and those pixels. */
typedef struct {
    int across, down; /* taps */
    size_t first_tap; /* counted in the filter */
    size_t tap_step, tap_row_step;
    const float *source;     /* what the first tap sees at the first pixel */
    ptrdiff_t right, below;  /* from there to the next taps */
    size_t source_step;      /* to the next pixel */
    size_t first, end, step; /* of the pixels' own floats */
    Scout *scouts;
} Run;

/* Where a vector of channels has its weights. */
typedef struct {
    int channel, lanes;
    size_t start, pitch;
} Lane;

enum {
    HELD_TAPS = 25
};

#define FOR_TAPS(run)                                                                              \
    _Pragma("GCC unroll 5") for (int y = 0; y < (run).down; y++)                                   \
        _Pragma("GCC unroll 5") for (int x = 0; x < (run).across; x++)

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

INLINE void send_scouts(DepthwiseRow row, int pixels, Scout *scouts)
{
    size_t steps = (size_t)pixels * DIVIDE_UP(row.geometry->outputs, LANES);
    for (int i = 0; i < DEPTHWISE_SCOUTS; i++)
        scouts[i] = scout_for(row.next[i], steps, row.panels);
}

INLINE void step_scouts(Scout *scouts)
{
    UNROLLED
    for (int i = 0; i < DEPTHWISE_SCOUTS; i++)
        scout_step(&scouts[i]);
}

INLINE Run with_taps(Run run, int across, int down)
{
    run.across = across;
    run.down = down;
    return run;
}

/* `held` says that the run's taps are constant, and at most HELD_TAPS. */
INLINE void forward_lane(Run run, bool held, Lane lane, const float *panels, Epilogue epilogue,
                         float *output)
{
    Floats weights[HELD_TAPS];
    if (held)
        FOR_TAPS (run)
            weights[y * run.across + x] = load(panels + weight_at(run, lane, x, y));
    Floats scale = load_or(epilogue.scale, lane.channel, lane.lanes, 1);
    Floats shift = load_or(epilogue.shift, lane.channel, lane.lanes, 0);
    const float *source = run.source + lane.channel;
    for (size_t at = lane.channel; at < run.end; at += run.step, source += run.source_step) {
        Floats sum = {0};
        FOR_TAPS (run)
            sum += load(source + y * run.below + x * run.right) *
                   (held ? weights[y * run.across + x] : load(panels + weight_at(run, lane, x, y)));
        sum = sum * scale + shift;
        step_scouts(run.scouts);
        store_some(output + at,
                   held ? hinged(leak_of(epilogue.activation), sum)
                        : activated(epilogue.activation, sum),
                   lane.lanes);
    }
}

static void forward(DepthwiseRow row, const Epilogue *epilogue, float *output)
{
    const Geometry *geometry = row.geometry;
    size_t channels = (size_t)geometry->outputs;
    int size = geometry->size;
    Scout scouts[DEPTHWISE_SCOUTS];
    send_scouts(row, output_width(geometry), scouts);
    Run run = {size,
               size,
               0,
               1,
               (size_t)size,
               row.padded,
               (ptrdiff_t)channels,
               (ptrdiff_t)row.pitch,
               geometry->stride * channels,
               0,
               output_width(geometry) * channels,
               channels,
               scouts};
    for (int channel = 0; channel < geometry->outputs; channel += LANES) {
        Lane lane = lane_at(geometry, channel);
        if (size == 3 && is_hinge(epilogue->activation))
            forward_lane(with_taps(run, 3, 3), true, lane, row.panels, *epilogue, output);
        else if (size == 5 && is_hinge(epilogue->activation))
            forward_lane(with_taps(run, 5, 5), true, lane, row.panels, *epilogue, output);
        else
            forward_lane(run, false, lane, row.panels, *epilogue, output);
    }
}

typedef struct {
    const float *panels, *input;
    bool accumulate;
    float *input_gradient, *panel_gradient;
} Backward;

INLINE void backward_lane(Run run, bool held, bool learns, Lane lane, Backward pass)
{
    Floats weights[HELD_TAPS];
    Floats sums[HELD_TAPS];
    if (held)
        FOR_TAPS (run) {
            weights[y * run.across + x] = load(pass.panels + weight_at(run, lane, x, y));
            sums[y * run.across + x] = splat(0);
        }
    const float *source = run.source + lane.channel;
    for (size_t at = run.first + lane.channel; at < run.end;
         at += run.step, source += run.source_step) {
        Floats input = learns ? load_some(pass.input + at, lane.lanes) : splat(0);
        Floats sum = pass.accumulate ? load_some(pass.input_gradient + at, lane.lanes) : splat(0);
        FOR_TAPS (run) {
            Floats gradient = load(source + y * run.below + x * run.right);
            size_t weight = weight_at(run, lane, x, y);
            sum += gradient * (held ? weights[y * run.across + x] : load(pass.panels + weight));
            if (learns && held)
                sums[y * run.across + x] += gradient * input;
            else if (learns)
                add_to(pass.panel_gradient + weight, gradient * input, LANES);
        }
        step_scouts(run.scouts);
        store_some(pass.input_gradient + at, sum, lane.lanes);
    }
    if (learns && held)
        FOR_TAPS (run)
            add_to(pass.panel_gradient + weight_at(run, lane, x, y), sums[y * run.across + x],
                   LANES);
}

INLINE void backward_run(const Geometry *geometry, Run run, bool held, Backward pass)
{
    for (int channel = 0; channel < geometry->outputs; channel += LANES)
        if (pass.input)
            backward_lane(run, held, true, lane_at(geometry, channel), pass);
        else
            backward_lane(run, held, false, lane_at(geometry, channel), pass);
}

static void backward(DepthwiseRow row, int y, const float *input, bool accumulate,
                     float *input_gradient, float *panel_gradient)
{
    const Geometry *geometry = row.geometry;
    Backward pass = {row.panels, input, accumulate, input_gradient, panel_gradient};
    size_t channels = (size_t)geometry->outputs;
    int size = geometry->size;
    int stride = geometry->stride;
    Scout scouts[DEPTHWISE_SCOUTS];
    send_scouts(row, geometry->width, scouts);
    int top = (y + padding(geometry)) % stride;
    for (int x = 0; x < MIN(stride, geometry->width); x++) {
        int left = (x + padding(geometry)) % stride;
        int column = depthwise_reach(geometry) + (x + padding(geometry)) / stride;
        Run run = {DIVIDE_UP(size - left, stride),
                   DIVIDE_UP(size - top, stride),
                   (size_t)top * size + left,
                   (size_t)stride,
                   (size_t)stride * size,
                   row.padded + column * channels,
                   -(ptrdiff_t)channels,
                   -(ptrdiff_t)row.pitch,
                   channels,
                   x * channels,
                   geometry->width * channels,
                   stride * channels,
                   scouts};
        if (run.across == 3 && run.down == 3)
            backward_run(geometry, with_taps(run, 3, 3), true, pass);
        else if (run.across == 2 && run.down == 2)
            backward_run(geometry, with_taps(run, 2, 2), true, pass);
        else if (run.across == 2 && run.down == 1)
            backward_run(geometry, with_taps(run, 2, 1), true, pass);
        else if (run.across == 1 && run.down == 2)
            backward_run(geometry, with_taps(run, 1, 2), true, pass);
        else if (run.across == 1 && run.down == 1)
            backward_run(geometry, with_taps(run, 1, 1), true, pass);
        else
            backward_run(geometry, run, false, pass);
    }
}

const DepthwiseKernels KERNELS(depthwise) = {forward, backward};
